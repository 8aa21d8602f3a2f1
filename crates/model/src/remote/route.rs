//! One model at its provider, and what has been learnt about it.

use std::sync::atomic::AtomicBool;

use hivewright_core::{Invalid, chat::Request};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;

use super::dialect::{self, Dialect, prompt::Memory};
use super::failure::{Attempt, Failure};
use super::{endpoint::Endpoint, family, server::Server};
use crate::{ModelError, ModelName};

pub(super) struct Route {
    pub(super) name: ModelName,
    pub(super) server: Server,
    /// Of a request in the provider's own dialect, without a stream.
    pub(super) url: Url,
    pub(super) omits_temperature: bool,
    pub(super) memory: Memory,
    /// The server has turned down the field that carries a schema.
    pub(super) refuses_format: AtomicBool,
    /// The server has turned down a stream.
    pub(super) refuses_stream: AtomicBool,
}

impl Route {
    pub(super) fn new(name: &ModelName, endpoint: &Endpoint) -> Result<Self, Invalid> {
        let server = Server::new(&name.provider, &name.to_string(), endpoint)?;
        Ok(Self {
            name: name.clone(),
            url: server.url(&server.dialect.path(&name.model, false)),
            server,
            omits_temperature: endpoint.omits_temperature,
            memory: Memory { fixed_context: endpoint.context_tokens, ..Memory::default() },
            refuses_format: AtomicBool::new(false),
            refuses_stream: AtomicBool::new(false),
        })
    }

    /// The one in which such a request is sent.
    pub(super) fn dialect(&self, has_tools: bool, reasoning_effort: Option<&str>) -> &'static dyn Dialect {
        let own = self.server.dialect;
        let other = has_tools.then(|| own.for_tools(&self.name.model, reasoning_effort)).flatten();
        other.and_then(dialect::of).unwrap_or(own)
    }

    /// A temperature of our own as it is to be sent, rounded so that 0.7 does not travel as 0.699999988.
    pub(super) fn temperature(&self, wanted: f32) -> Option<f64> {
        let is_sent = !self.omits_temperature && family::takes_temperature(&self.name.model);
        is_sent.then(|| (f64::from(wanted) * 1e4).round() / 1e4)
    }

    /// The body is copied in at once, so its tree need not be kept while the model thinks.
    pub(super) fn post(&self, url: Url, body: &Value) -> RequestBuilder {
        self.server.post(self.server.dialect, url).json(body)
    }

    pub(super) fn explain(&self, failure: Failure, dialect: &dyn Dialect, request: &Request) -> ModelError {
        let url = self.server.url(&dialect.path(&self.name.model, false));
        failure.explain(&Attempt {
            server: &self.server,
            subject: &self.name,
            url: &url,
            request: Some(request),
        })
    }
}
