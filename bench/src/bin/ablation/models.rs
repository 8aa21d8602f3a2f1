//! The models that every arm shares.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use hivewright_core::Digest;
use hivewright_core::chat::{Reply, Request, Usage};
use hivewright_model::{Endpoint, Fault, Model, ModelError, ModelName, Provider};
use serde_json::json;

/// A model whose replies are kept in a file, so that a run can be resumed and arms pay once for what they share.
pub(crate) struct Cached {
    name: String,
    model: Arc<dyn Model>,
    kept: Mutex<(HashMap<Digest, Reply>, File)>,
}

impl Cached {
    pub(crate) fn open(name: &ModelName, file: &Path) -> Result<Self> {
        let variable = |name: Option<&str>| std::env::var(name?).ok();
        let model: Arc<dyn Model> = match name.provider.kind(None)? {
            Provider::Local => Arc::new(hivewright_local::LocalModel::new(&name.model, Default::default())),
            provider => {
                let base_url = variable(provider.base_url_variable());
                let api_key = variable(provider.key_variable());
                let timeout = Duration::from_secs(600);
                hivewright_model::connect(
                    name,
                    Endpoint { base_url, api_key, timeout, ..Endpoint::default() },
                )?
            }
        };
        let log = File::options().create(true).append(true).open(file)?;
        // An interruption may have cut a line short.
        let replies = std::fs::read_to_string(file)?
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        Ok(Self { name: name.to_string(), model, kept: Mutex::new((replies, log)) })
    }
}

#[async_trait]
impl Model for Cached {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let key = Digest::of(json!([self.name, request]).to_string());
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept().0.get(&key).cloned();
        let reply = match known {
            Some(reply) => reply,
            None => {
                let reply = self.model.complete(request).await?;
                let mut kept = kept();
                write!(kept.1, "\n{}", json!([key, reply]))
                    .map_err(|error| ModelError::new(Fault::Setup, error.to_string()))?;
                kept.0.insert(key, reply.clone());
                reply
            }
        };
        // A busy machine must not decide which version is faster.
        Ok(Reply { latency_ms: 0, ..reply })
    }
}

/// Right three times in five, whatever it is told. Each reflection is new, and makes no difference.
pub(crate) struct Noise(pub(crate) u64);

#[async_trait]
impl Model for Noise {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let luck = Digest::of(json!([self.0, request]).to_string());
        let rule = format!("Follow rule {}.", luck.short());
        let text = match (request.temperature > 0.0, &request.constraint) {
            (false, _) => if luck.as_str() < "999a" { "right" } else { "wrong" }.to_owned(),
            (true, None) => rule,
            (true, Some(_)) => {
                let edits = json!([{ "find": "", "replace": rule }]);
                json!({ "explanation": "", "root_cause": "faulty_reasoning", "confidence_percent": 50, "edits": edits }).to_string()
            }
        };
        Ok(Reply { text, usage: Usage { input_tokens: 100, ..Usage::default() }, ..Reply::default() })
    }
}
