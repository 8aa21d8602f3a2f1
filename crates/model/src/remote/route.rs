//! Where one model is called.

use std::sync::atomic::AtomicBool;

use hivewright_core::{Invalid, chat::Request};
use reqwest::Url;

use super::{endpoint::Endpoint, failure::Attempt, server::Server};
use crate::{ModelName, Provider};

pub(super) struct Route {
    pub(super) name: ModelName,
    pub(super) server: Server,
    pub(super) url: Url,
    /// The server has turned down the field that carries a schema.
    pub(super) refuses_format: AtomicBool,
}

impl Route {
    pub(super) fn new(name: &ModelName, endpoint: &Endpoint) -> Result<Self, Invalid> {
        let server = Server::new(&name.provider, &name.to_string(), endpoint)?;
        let url = match server.kind {
            Provider::OpenAiResponses => server.url("responses"),
            Provider::Anthropic => server.url("messages"),
            Provider::Gemini => {
                server.url(&format!("models/{}:generateContent", name.model.trim_start_matches("models/")))
            }
            Provider::Ollama => server.url("../api/chat"),
            _ => server.url("chat/completions"),
        };
        Ok(Self { name: name.clone(), server, url, refuses_format: AtomicBool::new(false) })
    }

    pub(super) fn attempt<'a>(&'a self, request: &'a Request) -> Attempt<'a> {
        Attempt { server: &self.server, subject: &self.name, url: &self.url, request: Some(request) }
    }
}
