//! A provider's transcriptions as a model, whose request is one sound and whose reply is what is said in it.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use hivewright_core::chat::{Reply, Request, Usage};
use hivewright_core::{Invalid, invalid};
use reqwest::Url;
use reqwest::multipart::{Form, Part};

use super::dialect::prompt::unsendable;
use super::endpoint::Endpoint;
use super::failure::{Attempt, Failure};
use super::server::Server;
use super::wire;
use crate::{Model, ModelError, ModelName, Provider, size};

/// Checks the endpoint and returns the model behind it. Nothing is sent until the first call.
pub fn connect_transcriber(name: &ModelName, endpoint: Endpoint) -> Result<Arc<dyn Model>, Invalid> {
    let kind = name.provider.kind(endpoint.kind)?;
    if !matches!(kind, Provider::OpenAi | Provider::OpenAiResponses | Provider::OpenAiCompatible) {
        return Err(invalid!(
            "{name} cannot be the transcriber, as {kind} has no transcriptions; use openai or openai-compatible"
        ));
    }
    let server = Server::new(&name.provider, &name.to_string(), &endpoint)?;
    Ok(Arc::new(Transcriber { name: name.clone(), url: server.url("audio/transcriptions"), server }))
}

struct Transcriber {
    name: ModelName,
    server: Server,
    url: Url,
}

#[async_trait]
impl Model for Transcriber {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let attempt = Attempt { server: &self.server, subject: &self.name, url: &self.url, request: None };
        self.transcribe(request).await.map_err(|failure| failure.explain(&attempt))
    }

    fn address(&self) -> &str {
        self.url.as_str()
    }
}

impl Transcriber {
    async fn transcribe(&self, request: &Request) -> Result<Reply, Failure> {
        let started = Instant::now();
        let sound = request.messages.iter().find_map(|message| message.media.first());
        let sound = sound.and_then(|it| Some((it.format, BASE64_STANDARD.decode(&*it.base64).ok()?)));
        let (format, bytes) = sound.map_or_else(|| unsendable("anything but a sound"), Ok)?;
        // Providers tell the format by the name.
        let file = Part::bytes(bytes).file_name(format!("sound.{}", format.extension));
        let file = file.mime_str(format.media_type).map_err(Failure::Transport)?;
        let form = Form::new().text("model", self.name.model.clone()).part("file", file);
        let post = self.server.post(self.server.dialect, self.url.clone()).multipart(form);
        let body = wire::json_after(Vec::new(), wire::send(post).await?).await?;
        let text = body["text"].as_str().ok_or_else(|| Failure::NotAReply(body.to_string()))?;
        let count = |name: &str| body["usage"][name].as_f64().map(|count| count.ceil() as u64);
        let usage = Usage {
            // A model that is billed by time has a token for each second.
            input_tokens: count("input_tokens").or(count("seconds")).unwrap_or_default(),
            output_tokens: count("output_tokens").unwrap_or_default(),
            ..Usage::default()
        };
        let latency_ms = started.elapsed().as_millis() as u64;
        let mut reply = Reply { text: text.trim().to_owned(), usage, latency_ms, ..Reply::default() };
        size::estimate_missing_usage(&mut reply, || size::likely_seconds(request));
        Ok(reply)
    }
}
