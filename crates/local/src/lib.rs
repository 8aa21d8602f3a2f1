//! The built-in models: a Llama-architecture model and a BERT sentence encoder on the CPU, with no key and no server.

mod attention;
mod checkpoint;
mod config;
mod encoder;
mod engine;
mod files;
mod hub;
mod linear;
mod llama;
mod prefix;
mod product;
mod rowwise;
mod simd;
mod source;
mod vocabulary;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use hivewright_core::chat::{Reply, Request};
use hivewright_model::{Fault, Model, ModelError};
use indicatif::MultiProgress;
use tokio::sync::{OnceCell, oneshot};

pub use crate::encoder::LocalEncoder;
use crate::engine::Engine;

/// A model that is downloaded and loaded on its first call, and answers one request at a time.
pub struct LocalModel {
    name: String,
    bars: MultiProgress,
    engine: OnceCell<Arc<Mutex<Engine>>>,
}

impl LocalModel {
    /// `name` is a SmolLM2 size (`360M`, `1.7B`), a folder, or a repository on the Hugging Face hub.
    /// Downloads show their progress in `bars`.
    pub fn new(name: &str, bars: MultiProgress) -> Self {
        Self { name: name.to_owned(), bars, engine: OnceCell::new() }
    }

    async fn load(&self) -> anyhow::Result<Arc<Mutex<Engine>>> {
        let files = files::locate(&self.name, &self.bars).await?;
        let engine = tokio::task::spawn_blocking(move || Engine::load(&files)).await??;
        Ok(Arc::new(Mutex::new(engine)))
    }

    fn broken(&self, cause: impl std::fmt::Display) -> ModelError {
        ModelError::new(Fault::Setup, format!("local/{}: {cause:#}", self.name))
    }
}

#[async_trait]
impl Model for LocalModel {
    fn answers_at_once(&self) -> bool {
        files::smollm2_repository(&self.name).is_some()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        // A failure is not kept, so that a server recovers once the hub or the files are back.
        let loaded = self.engine.get_or_try_init(|| self.load()).await;
        let engine = Arc::clone(loaded.map_err(|error| self.broken(error))?);
        let request = request.clone();
        let (sender, receiver) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let Ok(mut engine) = engine.lock() else { return };
            // Working inside rayon's pool saves a thread hand-over at every matrix product.
            let engine = &mut *engine;
            let reply = rayon::scope(|_| engine.generate(&request, &|| sender.is_closed()));
            drop(sender.send(reply));
        });
        let reply = receiver.await.map_err(|_| self.broken("the model crashed"))?;
        reply.map_err(|error| error.downcast().unwrap_or_else(|error| self.broken(error)))
    }
}
