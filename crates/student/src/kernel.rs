//! How alike an input is to each of the rows that a student was fitted on.
//!
//! The kernel is `exp(γ (c − 1))`, where `c` mixes the cosine of the embeddings with that of the terms. Its constants
//! are part of the weights' format.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, Par};

use crate::terms::{Postings, TermIndex};

const GAMMA: f32 = 2.0;
const TERMS_SHARE: f32 = 0.25;
/// A similarity is the mean cosine with this many of the nearest rows, so that one chance match is not enough.
const NEIGHBOURS: usize = 3;

pub(crate) struct Kernel {
    /// A column for each row, of length 1.
    embeddings: Mat<f32>,
    pub(crate) terms: TermIndex,
}

/// A vector's direction in a byte for each number.
pub(crate) fn quantised(vector: &[f32]) -> impl Iterator<Item = i8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    vector.iter().map(move |value| (value / largest * 127.0).round() as i8)
}

fn similarity(cosines: impl Iterator<Item = f32>) -> f32 {
    let mut nearest = [0.0_f32; NEIGHBOURS];
    for cosine in cosines {
        if cosine > nearest[0] {
            nearest[0] = cosine;
            nearest.sort_by(f32::total_cmp);
        }
    }
    nearest.iter().sum::<f32>() / NEIGHBOURS as f32
}

impl Kernel {
    /// `embeddings` are [`quantised`], one row after another.
    pub(crate) fn new(embeddings: &[i8], dimensions: usize, postings: Postings) -> Self {
        let rows = embeddings.len() / dimensions;
        let mut embeddings =
            Mat::from_fn(dimensions, rows, |i, row| f32::from(embeddings[row * dimensions + i]));
        for row in 0..rows {
            let vector = embeddings.col_as_slice_mut(row);
            let length = vector.iter().map(|value| value * value).sum::<f32>().max(1.0).sqrt();
            vector.iter_mut().for_each(|value| *value /= length);
        }
        Self { embeddings, terms: TermIndex::new(postings, rows) }
    }

    pub(crate) fn rows(&self) -> usize {
        self.embeddings.ncols()
    }

    pub(crate) fn dimensions(&self) -> usize {
        self.embeddings.nrows()
    }

    pub(crate) fn embedding(&self, row: usize) -> &[f32] {
        self.embeddings.col_as_slice(row)
    }

    /// Fills a column of `values` for each input, and returns the inputs' similarities. Those leave out each row for
    /// which `is_related` holds of the input's position and the row's.
    pub(crate) fn fill(
        &self,
        mut values: MatMut<'_, f32>,
        texts: &[String],
        vectors: &[impl AsRef<[f32]>],
        is_related: impl Fn(usize, usize) -> bool,
    ) -> Vec<f32> {
        let inputs = Mat::from_fn(self.dimensions(), vectors.len(), |i, input| vectors[input].as_ref()[i]);
        matmul(values.as_mut(), Accum::Replace, self.embeddings.transpose(), &inputs, 1.0, Par::Seq);
        let mut similarities = Vec::new();
        for (input, (column, text)) in values.col_iter_mut().zip(texts).enumerate() {
            let unrelated = column.as_ref().iter().enumerate().filter(|(row, _)| !is_related(input, *row));
            similarities.push(similarity(unrelated.map(|(_, cosine)| *cosine)));
            for (value, terms) in column.iter_mut().zip(self.terms.cosines(text)) {
                *value = (GAMMA * ((1.0 - TERMS_SHARE) * *value + TERMS_SHARE * terms - 1.0)).exp();
            }
        }
        similarities
    }
}
