//! From a batch of texts to their vectors.

use anyhow::{Context, Result, ensure};
use hivewright_model::Encoded;

use super::bert::Bert;
use super::files::{EncoderFiles, Pooling};
use super::tokenizer::Tokenizer;
use crate::rowwise::add;

/// Several times what a token covers in any script, so that cutting a text here seldom loses a token.
const BYTES_PER_TOKEN: usize = 32;

pub(super) struct SentenceModel {
    tokenizer: Tokenizer,
    bert: Bert,
    pooling: Pooling,
    max_bytes: usize,
}

impl SentenceModel {
    pub(super) fn load(files: &EncoderFiles) -> Result<Self> {
        let (bert, tokenizer) =
            rayon::join(|| Bert::load(&files.config, &files.weights), || Tokenizer::load(files));
        Ok(Self {
            bert: bert?,
            tokenizer: tokenizer.with_context(|| format!("cannot use {}", files.tokenizer.display()))?,
            pooling: files.pooling,
            max_bytes: files.max_tokens * BYTES_PER_TOKEN,
        })
    }

    /// As much of a text as is worth tokenising.
    pub(super) fn clip<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(self.max_bytes)]
    }

    pub(super) fn encode(&self, texts: &[String]) -> Result<Encoded> {
        let texts: Vec<Vec<u32>> =
            texts.iter().map(|text| self.tokenizer.encode(text)).collect::<Result<_>>()?;
        let states = self.bert.read(&texts)?;
        let mut rows = states.chunks(self.bert.width());
        let mut vectors = Vec::with_capacity(texts.len());
        for text in &texts {
            let own: Vec<&[f32]> = rows.by_ref().take(text.len()).collect();
            vectors.push(match self.pooling {
                Pooling::Mean => direction(&own)?,
                Pooling::Cls => direction(&own[..1])?,
            });
        }
        Ok(Encoded { vectors, tokens: texts.iter().map(|text| text.len() as u64).sum() })
    }
}

/// The mean of `rows`, scaled to a length of 1.
fn direction(rows: &[&[f32]]) -> Result<Vec<f32>> {
    let mut sum = rows[0].to_vec();
    rows[1..].iter().for_each(|row| add(&mut sum, row));
    let length = sum.iter().map(|x| x * x).sum::<f32>().sqrt();
    ensure!(length.is_normal(), "it gave a vector of length {length}; check its weights");
    sum.iter_mut().for_each(|x| *x /= length);
    Ok(sum)
}
