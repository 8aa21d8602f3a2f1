//! Fitting a student.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use faer::Mat;
use hivewright_core::case::Case;
use hivewright_core::grouping::by_group;
use hivewright_core::{Invalid, invalid};

use crate::answers::{Answers, Classes};
use crate::guess::Choice;
use crate::kernel::{Kernel, quantised};
use crate::ridge::{self, Solution};
use crate::terms::{postings, terms};
use crate::thresholds::least_similarity;
use crate::weights::{File, Head, Weights, key};
use crate::wording::{Wording, is_suitable};

/// The fit needs four bytes for each pair of rows, and its time grows with their cube.
pub const MAX_ROWS: usize = 12_000;
/// With its settings, a student must fit in a skill's folder.
const MAX_BYTES: usize = 24 << 20;
const MOST_OF_A_GROUP: usize = 500;
/// Ridge regression favours common answers, so each class's scores are scaled by its count to this power.
const BALANCE: f32 = -0.15;

/// The rows that a student is to be fitted on, a group at a time.
pub struct Training {
    answers: Answers,
    wording: Wording,
    texts: Vec<String>,
    keys: Vec<u64>,
    classes: Vec<Classes>,
    groups: Vec<Range<usize>>,
}

pub struct Fit {
    /// The weights' file.
    pub bytes: Vec<u8>,
    pub weights: Weights,
    pub rows: usize,
    /// Below this, an input is unlike those rows.
    pub least_similarity: f64,
}

/// Counts each key, and says how many had it before.
fn counter<K: Hash + Eq>() -> impl FnMut(K) -> usize {
    let mut counts = HashMap::new();
    move |key| *counts.entry(key).and_modify(|count| *count += 1).or_insert(0)
}

impl Training {
    /// Where there are too many `cases`, it takes those that people remarked on, and then the first of each answer in
    /// turn. `dimensions` is the size of the encoder's vectors.
    pub fn new<'a>(
        answers: Answers,
        cases: impl IntoIterator<Item = &'a Case>,
        dimensions: usize,
    ) -> Result<Self, Invalid> {
        let suitable = cases.into_iter().filter(|case| is_suitable(&case.input));
        let mut in_group = counter();
        let mut with_answer = counter();
        let mut ranked = Vec::new();
        for case in suitable.filter(|case| in_group(case.group_id()) < MOST_OF_A_GROUP) {
            let Some(classes) = case.expected.as_deref().map(|answer| answers.classes(answer)) else {
                continue;
            };
            ranked.push(((case.note.is_none(), with_answer(classes.clone())), case, classes));
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        ranked.truncate(MAX_ROWS);
        let wording = Wording::of(&Vec::from_iter(ranked.iter().map(|(_, case, _)| &case.input)));

        let fixed_bytes = 64 + dimensions + 6 * answers.sizes().sum::<usize>();
        let mut bytes = 0;
        let rows = ranked.into_iter().map(|(_, case, classes)| (case, wording.text(&case.input), classes));
        let rows = rows.take_while(|(_, text, _)| {
            bytes += fixed_bytes + 4 * terms(text).len();
            bytes <= MAX_BYTES
        });
        let grouped = by_group(rows, |(case, ..)| case.group_id());
        if grouped.is_empty() {
            return Err(invalid!("every row has tools, files or images, which a student cannot read"));
        }
        let mut training = Self {
            answers,
            wording,
            texts: Vec::new(),
            keys: Vec::new(),
            classes: Vec::new(),
            groups: Vec::new(),
        };
        for group in grouped {
            training.groups.push(training.texts.len()..training.texts.len() + group.len());
            for (case, text, classes) in group {
                training.texts.push(text);
                training.keys.push(key(&case.input));
                training.classes.push(classes);
            }
        }
        Ok(training)
    }

    /// What to encode.
    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// `vectors` are those of [`Self::texts`], and `unrelated` those of [`unrelated_texts`](crate::unrelated_texts).
    pub fn fit(self, vectors: &[impl AsRef<[f32]>], unrelated: &[impl AsRef<[f32]>]) -> Result<Fit, Invalid> {
        let rows = self.texts.len();
        let dimensions = vectors.first().map_or(0, |vector| vector.as_ref().len());
        if dimensions == 0
            || vectors.len() != rows
            || vectors.iter().any(|it| it.as_ref().len() != dimensions)
        {
            return Err(invalid!("the encoder did not give one vector of one size for each text"));
        }
        let embeddings = Vec::from_iter(vectors.iter().flat_map(|vector| quantised(vector.as_ref())));
        let kernel = Kernel::new(&embeddings, dimensions, postings(&self.texts));
        let group_of =
            Vec::from_iter(self.groups.iter().flat_map(|group| group.clone().map(|_| group.start)));
        let mut matrix = Mat::zeros(rows, rows);
        // The vectors as they are kept, or the matrix would not be symmetric.
        let kept = Vec::from_iter((0..rows).map(|row| kernel.embedding(row)));
        let similarities =
            kernel.fill(matrix.as_mut(), &self.texts, &kept, |a, b| group_of[a] == group_of[b]);
        let Solution { coefficients, out_of_fold } = ridge::fit(matrix, &self.targets(), &self.groups)?;

        let choice = |(row, &similarity): (usize, &f32)| {
            (self.keys[row], Choice::of(&self.answers, out_of_fold.row(row).iter().copied(), similarity))
        };
        let head = Head {
            out_of_fold: similarities.iter().enumerate().map(choice).collect(),
            coefficients: coefficients.row_iter().flat_map(|row| row.iter().copied()).collect(),
            answers: self.answers,
            wording: self.wording,
        };
        let bytes = File { head, dimensions, embeddings, postings: kernel.terms.postings }.to_bytes()?;
        let weights = Weights::read(&bytes)?;
        let unrelated = weights.guess(&vec![String::new(); unrelated.len()], unrelated)?;
        let least_similarity = least_similarity(
            similarities.into_iter().map(f64::from).collect(),
            unrelated.into_iter().map(|guess| guess.similarity).collect(),
        );
        Ok(Fit { bytes, weights, rows, least_similarity })
    }

    /// A column for each class of each field. A row's own classes have a score near 1, and the others 0.
    fn targets(&self) -> Mat<f32> {
        let mut targets = Mat::zeros(self.texts.len(), self.answers.sizes().sum());
        let mut first = 0;
        for (field, size) in self.answers.sizes().enumerate() {
            let classes = || self.classes.iter().map(|classes| usize::from(classes[field]));
            let mut counts = vec![0_usize; size];
            classes().for_each(|class| counts[class] += 1);
            let mean = self.texts.len() as f32 / counts.iter().filter(|&&count| count > 0).count() as f32;
            for (row, class) in classes().enumerate() {
                targets[(row, first + class)] = (counts[class] as f32 / mean).powf(BALANCE);
            }
            first += size;
        }
        targets
    }
}
