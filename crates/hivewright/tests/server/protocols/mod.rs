//! Chat Completions, Responses and Messages.

mod across;
mod addresses;
mod errors;
mod replies;
mod requests;

use serde_json::{Value, json};

use crate::harness::{Response, Server};

pub(crate) const CHAT: &str = "/v1/chat/completions";
pub(crate) const RESPONSES: &str = "/v1/responses";
pub(crate) const MESSAGES: &str = "/v1/messages";
pub(crate) const ALL: [&str; 3] = [CHAT, RESPONSES, MESSAGES];

pub(crate) fn turns_field(path: &str) -> &'static str {
    if path.ends_with(RESPONSES) { "input" } else { "messages" }
}

/// A question for the skill `colour` in the protocol at `path`, with `more` fields or others.
pub(crate) fn question(path: &str, mut more: Value) -> Value {
    let mut body =
        json!({ "model": "skill/colour", turns_field(path): [{ "role": "user", "content": "lime" }] });
    body.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    body
}

pub(crate) fn ask(server: &Server<'_>, path: &str, more: Value) -> Response {
    server.post(path, question(path, more))
}

pub(crate) fn events(response: &Response) -> Vec<Value> {
    response.fields("data").iter().filter_map(|data| serde_json::from_str(data).ok()).collect()
}

/// The id in the first event of a stream.
pub(crate) fn id_in(event: &Value) -> &str {
    ["/id", "/response/id", "/message/id"].iter().find_map(|at| event.pointer(at)?.as_str()).unwrap()
}
