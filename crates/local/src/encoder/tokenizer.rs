//! From a text to the tokens that BERT reads.
//!
//! The steps of `tokenizer.json` are run one by one, without the one that finds markers such as `[SEP]`. So in a
//! user's text those stay text.

use anyhow::{Context, Error, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokenizers::{Model, Normalizer, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer};

use super::files::EncoderFiles;
use super::unigram::Unigram;

pub(super) struct Tokenizer {
    steps: tokenizers::Tokenizer,
    /// Stands in for the model in `steps`.
    unigram: Option<Unigram>,
    opening: u32,
    closing: u32,
    max_tokens: usize,
    lower_case: bool,
}

#[derive(Deserialize)]
struct TokenizerFile<'a> {
    added_tokens: Vec<AddedToken>,
    normalizer: Value,
    pre_tokenizer: Value,
    post_processor: Value,
    #[serde(borrow)]
    model: &'a RawValue,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct ModelKind {
    /// Only a Unigram model has one, and older files do not name their kind.
    unk_id: Option<u32>,
}

impl Tokenizer {
    pub(super) fn load(files: &EncoderFiles) -> Result<Self> {
        ensure!(files.max_tokens > 2, "a limit of {} tokens leaves no room for text", files.max_tokens);
        let text = std::fs::read_to_string(&files.tokenizer)?;
        let file: TokenizerFile = serde_json::from_str(&text)?;
        if let Some(word) = file.added_tokens.iter().find(|token| !token.special) {
            bail!("it adds the word {:?} to its vocabulary, which is not supported", word.content);
        }
        let markers: Vec<u32> = file.added_tokens.iter().map(|token| token.id).collect();
        let is_unigram = serde_json::from_str::<ModelKind>(file.model.get())?.unk_id.is_some();
        let unigram = is_unigram.then(|| Unigram::read(file.model.get(), &markers)).transpose()?;
        let model = match unigram {
            Some(_) => json!({ "type": "WordLevel", "vocab": {}, "unk_token": "" }),
            None => serde_json::from_str(file.model.get())?,
        };
        let steps = json!({
            "normalizer": file.normalizer,
            "pre_tokenizer": file.pre_tokenizer,
            "post_processor": file.post_processor,
            "model": model,
        });
        // `parse` is not generic, so this crate need not compile the library's parser again.
        let steps: tokenizers::Tokenizer = steps.to_string().parse().map_err(Error::from_boxed)?;
        let empty = steps.encode_fast("", true).map_err(Error::from_boxed)?;
        let [opening, closing] =
            empty.get_ids().try_into().ok().context("it does not put one marker at each end of a text")?;
        Ok(Self {
            steps,
            unigram,
            opening,
            closing,
            max_tokens: files.max_tokens,
            lower_case: files.lower_case,
        })
    }

    /// The tokens of as much of `text` as fits, between the two markers.
    pub(super) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let words = self.split(text.trim()).map_err(Error::from_boxed)?;
        let mut tokens = vec![self.opening];
        for (word, ..) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            match &self.unigram {
                Some(unigram) => tokens.extend(unigram.tokenize(word)),
                None => {
                    let pieces = self.steps.get_model().tokenize(word).map_err(Error::from_boxed)?;
                    tokens.extend(pieces.iter().map(|piece| piece.id));
                }
            }
            if tokens.len() >= self.max_tokens {
                break;
            }
        }
        tokens.truncate(self.max_tokens - 1);
        tokens.push(self.closing);
        Ok(tokens)
    }

    fn split(&self, text: &str) -> tokenizers::Result<PreTokenizedString> {
        let mut words: PreTokenizedString =
            if self.lower_case { text.to_lowercase().into() } else { text.into() };
        if let Some(normalizer) = self.steps.get_normalizer() {
            words.normalize(|text| normalizer.normalize(text))?;
        }
        if let Some(splitter) = self.steps.get_pre_tokenizer() {
            splitter.pre_tokenize(&mut words)?;
        }
        Ok(words)
    }
}
