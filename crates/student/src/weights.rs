//! A fitted student, and its file.

use std::collections::BTreeMap;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use hivewright_core::input::Input;
use hivewright_core::student::PassedOn;
use hivewright_core::{Digest, Invalid, invalid, retrieval};
use serde::{Deserialize, Serialize};

use crate::answers::Answers;
use crate::guess::{Choice, Guess};
use crate::kernel::Kernel;
use crate::terms::Postings;
use crate::wording::Wording;

const SIGNATURE: &[u8] = b"hivewright student 1\n";
/// Inputs that are compared with the rows at once.
const BATCH: usize = 256;

/// What follows the signature, in postcard's encoding. It is a released format, and holds no input's text.
#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    pub(crate) head: Head,
    pub(crate) dimensions: usize,
    pub(crate) embeddings: Vec<i8>,
    pub(crate) postings: Postings,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) answers: Answers,
    pub(crate) wording: Wording,
    /// For each row, one for each class.
    pub(crate) coefficients: Vec<f32>,
    /// By each row's [`key`], what a student fitted without its group would say.
    pub(crate) out_of_fold: BTreeMap<u64, Choice>,
}

pub struct Weights {
    head: Head,
    kernel: Kernel,
}

pub(crate) fn key(input: &Input) -> u64 {
    Digest::of(retrieval::key(input)).number()
}

impl File {
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, Invalid> {
        postcard::to_extend(self, SIGNATURE.to_vec()).map_err(|error| invalid!("{error}"))
    }

    fn is_sound(&self) -> bool {
        let rows = self.embeddings.len().checked_div(self.dimensions).unwrap_or_default();
        let classes: usize = self.head.answers.sizes().sum();
        rows > 0
            && classes > 0
            && self.head.coefficients.len() == rows * classes
            && self.postings.values().flatten().all(|&row| usize::from(row) < rows)
    }
}

impl Weights {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let file = bytes.strip_prefix(SIGNATURE).and_then(|rest| postcard::from_bytes(rest).ok());
        let File { head, dimensions, embeddings, postings } = file.filter(File::is_sound).ok_or_else(|| {
            invalid!("the student's weights are damaged, or from a newer release; fit it again with `hivewright distill`")
        })?;
        Ok(Self { head, kernel: Kernel::new(&embeddings, dimensions, postings) })
    }

    pub fn answers(&self) -> &Answers {
        &self.head.answers
    }

    /// The text to encode for `input`, unless the student leaves it to the model whatever it says.
    pub fn text(&self, input: &Input) -> Result<String, PassedOn> {
        self.head.wording.admits(input).map(|()| self.head.wording.text(input))
    }

    /// For an input that it was fitted on, its guess had it seen neither that nor the rest of its group.
    pub fn out_of_fold(&self, input: &Input) -> Option<Guess> {
        Some(self.head.out_of_fold.get(&key(input))?.guess(self.answers()))
    }

    /// A guess for each of the [`Self::text`]s, from its vector.
    pub fn guess(&self, texts: &[String], vectors: &[impl AsRef<[f32]>]) -> Result<Vec<Guess>, Invalid> {
        let dimensions = self.kernel.dimensions();
        if let Some(other) =
            vectors.iter().map(|vector| vector.as_ref().len()).find(|&size| size != dimensions)
        {
            return Err(invalid!(
                "the student was fitted on vectors of {dimensions} numbers, and its encoder now gives {other}"
            ));
        }
        let rows = self.kernel.rows();
        let classes = self.head.coefficients.len() / rows;
        let coefficients = MatRef::from_column_major_slice(&self.head.coefficients, classes, rows);
        let mut guesses = Vec::new();
        for (texts, vectors) in texts.chunks(BATCH).zip(vectors.chunks(BATCH)) {
            let mut values = Mat::zeros(rows, texts.len());
            let similarities = self.kernel.fill(values.as_mut(), texts, vectors, |_, _| false);
            let mut scores = Mat::zeros(classes, texts.len());
            matmul(scores.as_mut(), Accum::Replace, coefficients, &values, 1.0, Par::Seq);
            for (scores, similarity) in scores.col_iter().zip(similarities) {
                guesses.push(
                    Choice::of(self.answers(), scores.iter().copied(), similarity).guess(self.answers()),
                );
            }
        }
        Ok(guesses)
    }
}
