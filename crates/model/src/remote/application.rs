//! An application's Chat Completions request, with a skill's prompt to be put into it, and what it gets back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hivewright_core::chat::{Reply, Request, Usage};
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use super::dialect::json::elements;
use super::route::Route;
use crate::size;

/// An application that takes no chunk for this long has gone.
const READER_PATIENCE: Duration = Duration::from_secs(60);

/// Takes chunks to the application. They are boxed, because a channel has room for 32 from the start.
pub type Sink = Sender<Box<Value>>;

/// An application's request, and what is to be added to it.
pub struct Passthrough<'a> {
    /// The reply's `id`.
    pub id: &'a str,
    pub body: &'a Value,
    /// The version's request for the input that `body` holds.
    pub request: &'a Request,
    /// The skill has a limit on its replies, which is sent if the application sets none.
    pub is_limited: bool,
    /// Where chunks go as they come, if they can be passed on.
    pub sink: Option<&'a Sink>,
    /// A chunk has been passed on, so no other model can take over.
    pub has_begun: AtomicBool,
}

pub struct Relayed {
    pub reply: Reply,
    pub remainder: Remainder,
}

/// What the application has not been given yet. The end is held back until the task is stored, so that feedback on a
/// reply always finds it.
pub enum Remainder {
    Completion(Value),
    Chunks(Vec<Value>),
    /// It stopped listening.
    Abandoned,
}

pub(super) fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

impl Passthrough<'_> {
    pub(super) fn own_limit(&self) -> Option<u64> {
        // Some clients write every number with a point.
        let limit = self.body["max_completion_tokens"].as_f64().or(self.body["max_tokens"].as_f64());
        limit.map(|limit| limit as u64)
    }

    pub(super) fn choices(&self) -> u64 {
        self.body["n"].as_u64().unwrap_or(1).max(1)
    }

    pub(super) fn has_tools(&self) -> bool {
        !elements(&self.body["tools"]).is_empty()
    }

    pub(super) fn wants_usage(&self) -> bool {
        self.body["stream_options"]["include_usage"] == true
    }

    /// The skill's constraint gives way to the application's own tools or format.
    pub(super) fn has_own_shape(&self) -> bool {
        self.has_tools()
            || !elements(&self.body["functions"]).is_empty()
            || self.body["response_format"].is_object()
    }

    /// Only a repair asks for a temperature. Otherwise the application's stands.
    pub(super) fn repair_temperature(&self, route: &Route) -> Option<f64> {
        (self.request.temperature > 0.0).then(|| route.temperature(self.request.temperature)).flatten()
    }

    /// Its messages, by the positions that the request gives for them.
    pub(super) fn turns(&self) -> Vec<&Value> {
        elements(&self.body["messages"]).iter().filter(|message| !is_system(message)).collect()
    }

    pub(crate) fn most_usage(&self) -> Usage {
        let usual = size::most_usage(self.request);
        // The request repeats the text of the body's messages.
        let system = elements(&self.body["messages"])
            .iter()
            .filter(|message| is_system(message))
            .map(size::most_tokens);
        let turns = self.request.messages.iter().filter_map(|message| Some(message.original?.length as u64));
        Usage {
            input_tokens: usual.input_tokens
                + size::most_tokens(self.body).saturating_sub(system.chain(turns).sum()),
            output_tokens: self.own_limit().unwrap_or(usual.output_tokens).saturating_mul(self.choices()),
            ..usual
        }
    }

    /// False if the application has stopped listening.
    pub(super) async fn pass_on(&self, sink: &Sink, chunk: Value) -> bool {
        let is_taken = sink.send_timeout(Box::new(chunk), READER_PATIENCE).await.is_ok();
        self.has_begun.fetch_or(is_taken, Ordering::Relaxed);
        is_taken
    }
}
