//! The built-in sentence encoder: when it is loaded, and how a call is shared out among threads.

mod attention;
mod bert;
mod files;
mod model;
mod tokenizer;
mod unigram;
mod workers;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use hivewright_model::{Encoded, Encoder, Fault, ModelError};
use indicatif::MultiProgress;
use parking_lot::Mutex;

use self::model::SentenceModel;
use self::workers::Workers;
use crate::hub;

/// The text in one batch, unless a single text is longer: about a hundred tokens, whose activations stay in the cache.
const BATCH_BYTES: usize = 512;
/// The most batches in a call that counts as small.
const FEW_BATCHES: usize = 2;
/// What the tokens that open and close a text add to it, so that a batch of empty texts is bounded too.
const MARKER_BYTES: usize = 8;

type Loading = Shared<BoxFuture<'static, Result<Arc<Loaded>, ModelError>>>;

/// A BERT sentence encoder that is downloaded and loaded on its first call, and serves many calls at once.
pub struct LocalEncoder {
    name: String,
    bars: MultiProgress,
    loading: Mutex<Option<Loading>>,
}

struct Loaded {
    model: Arc<SentenceModel>,
    /// For small calls, so that they never queue behind a large one.
    quick: Workers,
    bulk: Workers,
}

impl LocalEncoder {
    /// `name` is `all-MiniLM-L6-v2`, `paraphrase-multilingual-MiniLM-L12-v2`, a folder, or a repository on the
    /// Hugging Face hub. Downloads show their progress in `bars`.
    pub fn new(name: &str, bars: MultiProgress) -> Self {
        Self { name: name.to_owned(), bars, loading: Mutex::new(None) }
    }

    /// The load that is done or under way, or a new one if the last failed.
    fn loading(&self) -> Loading {
        let mut loading = self.loading.lock();
        loading.take_if(|last| matches!(last.clone().now_or_never(), Some(Err(_))));
        loading.get_or_insert_with(|| self.start_loading()).clone()
    }

    fn start_loading(&self) -> Loading {
        let name = self.name.clone();
        // In a task of its own, so that it ends even if every caller stops waiting sooner.
        let task = tokio::spawn(Loaded::load(name.clone(), self.bars.clone()));
        let loaded = async { task.await?.map(Arc::new) };
        loaded.map(move |loaded| loaded.map_err(|error| explain(&name, &error))).boxed().shared()
    }
}

#[async_trait]
impl Encoder for LocalEncoder {
    async fn encode(&self, texts: &[String]) -> Result<Encoded, ModelError> {
        self.loading().await?.encode(texts).await.map_err(|error| explain(&self.name, &error))
    }
}

impl Loaded {
    async fn load(name: String, bars: MultiProgress) -> Result<Self> {
        let files = files::locate(&name, &bars).await?;
        let bulk = Workers::new("encoder-bulk")?;
        let model = bulk.run(move || SentenceModel::load(&files)).await?;
        Ok(Self { model: Arc::new(model), quick: Workers::new("encoder")?, bulk })
    }

    async fn encode(&self, texts: &[String]) -> Result<Encoded> {
        let texts: Vec<&str> = texts.iter().map(|text| self.model.clip(text)).collect();
        let batches = batches(&texts);
        let workers = if batches.len() <= FEW_BATCHES { &self.quick } else { &self.bulk };
        let run = |index: usize| {
            let batch: Vec<String> = batches[index].iter().map(|&text| text.to_owned()).collect();
            let model = Arc::clone(&self.model);
            workers.run(move || model.encode(&batch))
        };
        // More are begun than can run, so that one slow batch does not leave the other threads idle.
        let mut results = stream::iter(0..batches.len()).map(run).buffered(4 * workers.threads());
        let mut all = Encoded { vectors: Vec::with_capacity(texts.len()), tokens: 0 };
        while let Some(batch) = results.try_next().await? {
            all.vectors.extend(batch.vectors);
            all.tokens += batch.tokens;
        }
        Ok(all)
    }
}

fn batches<'a>(texts: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let mut bytes = 0;
    let together = |last: &&str, next: &&str| {
        bytes += last.len() + MARKER_BYTES;
        let fits = bytes + next.len() + MARKER_BYTES <= BATCH_BYTES;
        if !fits {
            bytes = 0;
        }
        fits
    };
    texts.chunk_by(together).collect()
}

fn explain(name: &str, error: &anyhow::Error) -> ModelError {
    let fault = if hub::is_transient(error) { Fault::Outage } else { Fault::Setup };
    ModelError::new(fault, format!("local/{name}: {error:#}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_bounded_unless_it_is_one_text() {
        let sizes = |texts: &[&str]| batches(texts).iter().map(|batch| batch.len()).collect::<Vec<_>>();
        let long = "a".repeat(2 * BATCH_BYTES);
        let third = &long[..BATCH_BYTES / 3];
        assert_eq!(sizes(&["a", &long, third, third, third, "a"]), [1, 1, 2, 2]);
        assert_eq!(sizes(&[""; BATCH_BYTES / MARKER_BYTES + 1]), [BATCH_BYTES / MARKER_BYTES, 1]);
        assert!(sizes(&[]).is_empty());
    }
}
