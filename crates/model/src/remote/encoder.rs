//! A provider's embeddings as an encoder.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::{Invalid, invalid};
use reqwest::Url;
use serde_json::Value;

use super::dialect::embeddings::{Embedding, EmbeddingApi};
use super::endpoint::Endpoint;
use super::failure::{Attempt, Failure};
use super::server::Server;
use super::wire;
use crate::{Encoded, Encoder, ModelError, ModelName, Provider, size};

/// Is sent in place of a blank text, which providers refuse.
const BLANK: &str = ".";

/// Checks the endpoint and returns the encoder behind it. Nothing is sent until the first call.
/// A call is one request, and so should have at most 100 texts, which is Gemini's limit.
pub fn connect_encoder(name: &ModelName, endpoint: Endpoint) -> Result<Arc<dyn Encoder>, Invalid> {
    // This comes first, so that nobody is asked for a key that would not help.
    let kind = name.provider.kind(endpoint.kind)?;
    let api = EmbeddingApi::of(kind).ok_or_else(|| match kind {
        Provider::Local => invalid!("{name} runs in this process and has no endpoint to connect to"),
        _ => invalid!(
            "{name} cannot be an encoder, as {kind} has no embeddings; use local, openai, gemini, ollama or \
             openai-compatible"
        ),
    })?;
    let server = Server::new(&name.provider, &name.to_string(), &endpoint)?;
    Ok(Arc::new(RemoteEncoder { name: name.clone(), url: server.url(&api.path(&name.model)), server, api }))
}

struct RemoteEncoder {
    name: ModelName,
    server: Server,
    api: EmbeddingApi,
    url: Url,
}

#[async_trait]
impl Encoder for RemoteEncoder {
    async fn encode(&self, texts: &[String]) -> Result<Encoded, ModelError> {
        if texts.is_empty() {
            return Ok(Encoded { vectors: Vec::new(), tokens: 0 });
        }
        let texts: Vec<&str> = texts.iter().map(|text| sendable(text, self.api.most_bytes())).collect();
        let attempt = Attempt { server: &self.server, subject: &self.name, url: &self.url, request: None };
        self.ask(&texts).await.map_err(|failure| failure.explain(&attempt))
    }
}

impl RemoteEncoder {
    async fn ask(&self, texts: &[&str]) -> Result<Encoded, Failure> {
        let request = self.server.post(self.server.dialect, self.url.clone());
        let request = request.json(&self.api.request(&self.name.model, texts));
        let body = wire::json_after(Vec::new(), wire::send(request).await?).await?;
        let embeddings = self.api.read(&body).filter(|_| body["error"].is_null());
        let embeddings = embeddings.ok_or_else(|| Failure::NotAReply(body.to_string()))?;
        let likely_tokens =
            || texts.iter().map(|text| (text.len() as u64).div_ceil(size::BYTES_A_TOKEN)).sum();
        Ok(Encoded {
            vectors: vectors(&embeddings, texts.len()).map_err(Failure::NotAReply)?,
            tokens: self.api.tokens(&body).filter(|&tokens| tokens > 0).unwrap_or_else(likely_tokens),
        })
    }
}

fn sendable(text: &str, most_bytes: usize) -> &str {
    let text = text.trim_start();
    if text.is_empty() { BLANK } else { &text[..text.floor_char_boundary(most_bytes)] }
}

/// One unit vector for each text in their order, or what is wrong with the embeddings.
fn vectors(embeddings: &[Embedding], texts: usize) -> Result<Vec<Vec<f32>>, String> {
    if embeddings.len() != texts {
        return Err(format!("it has {} embeddings for {texts} texts", embeddings.len()));
    }
    let mut ordered: Vec<(u64, &[Value])> = (embeddings.iter().zip(0..))
        .map(|(embedding, position)| (embedding.index.unwrap_or(position), embedding.values))
        .collect();
    ordered.sort_by_key(|&(index, _)| index);
    if !ordered.iter().map(|&(index, _)| index).eq(0..texts as u64) {
        return Err("its embeddings do not have each text's index once".into());
    }
    if let Some([a, b]) = embeddings.array_windows().find(|[a, b]| a.values.len() != b.values.len()) {
        return Err(format!("its embeddings differ in size, {} and {}", a.values.len(), b.values.len()));
    }
    ordered.into_iter().map(|(_, values)| unit_vector(values)).collect()
}

fn unit_vector(values: &[Value]) -> Result<Vec<f32>, String> {
    // Servers write `null` for a value that is not finite.
    let numbers: Vec<f64> = values.iter().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect();
    let length = numbers.iter().map(|x| x * x).sum::<f64>().sqrt();
    if !length.is_finite() {
        return Err("an embedding has a value that is not a finite number".into());
    }
    if length == 0.0 {
        return Err("an embedding is empty or all zeros".into());
    }
    Ok(numbers.iter().map(|x| (x / length) as f32).collect())
}
