//! A reply, whole or in pieces that each have the form of a whole one.

use serde_json::Value;

use super::parts::{PARTS, is_call, is_signed, is_thought};
use crate::remote::dialect::call;
use crate::remote::dialect::json::{
    append, as_str, count, elements, field, first, into_elements, lines, list, merge, taken,
};
use crate::remote::dialect::reply::{Delta, ReplyCalls, ReplyText, usage};

fn parts(body: &Value) -> &[Value] {
    elements(&body["candidates"][0]["content"]["parts"])
}

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let candidate = &body["candidates"][0];
    let counts = &body["usageMetadata"];
    let texts = |thought| {
        parts(body).iter().filter(move |part| is_thought(part) == thought).map(|part| &part["text"])
    };
    let output = count(&counts["candidatesTokenCount"]).saturating_add(count(&counts["thoughtsTokenCount"]));
    let mut usage = usage(&counts["promptTokenCount"], output, &counts["totalTokenCount"]);
    usage.cached_input_tokens = count(&counts["cachedContentTokenCount"]);
    ReplyText::refusal(&body["promptFeedback"]["blockReason"]).or_else(|| {
        candidate.is_object().then(|| ReplyText {
            text: texts(false).map(as_str).collect(),
            reasoning: lines(texts(true)),
            stop: as_str(&candidate["finishReason"]),
            stop_detail: as_str(&candidate["finishMessage"]),
            usage,
            ..ReplyText::default()
        })
    })
}

pub(super) fn read_calls(body: &Value) -> ReplyCalls {
    let read = |part: &Value| {
        let asked = &part["functionCall"];
        // A call without arguments has no such field.
        call::read(&asked["id"], &asked["name"], asked.get("args").unwrap_or(&"{}".into()))
    };
    ReplyCalls {
        calls: parts(body).iter().filter(|part| is_call(part)).map(read).collect(),
        native: PARTS.keep(parts(body).iter()),
    }
}

pub(super) fn assemble(whole: &mut Value, mut event: Value) -> Vec<Delta> {
    let update = into_elements(taken(&mut event, "candidates")).into_iter().next();
    merge(whole, event);
    let Some(mut update) = update else { return Vec::new() };
    let pieces = into_elements(taken(&mut taken(&mut update, "content"), "parts"));
    let candidate = first(field(whole, "candidates"));
    merge(candidate, update);
    let parts = list(field(field(candidate, "content"), "parts"));
    pieces.into_iter().filter_map(|piece| add(parts, piece)).collect()
}

fn add(parts: &mut Vec<Value>, piece: Value) -> Option<Delta> {
    // A signature must go back in the very part that it came in.
    let is_loose = |part: &Value| part["text"].is_string() && !is_signed(part);
    let text = as_str(&piece["text"]);
    let delta = match (is_call(&piece), is_thought(&piece)) {
        (true, _) => Some(Delta::Call),
        _ if text.is_empty() => None,
        (_, true) => Some(Delta::Reasoning(text.to_owned())),
        (_, false) => Some(Delta::Text(text.to_owned())),
    };
    match parts.last_mut() {
        _ if is_loose(&piece) && text.is_empty() => {}
        Some(last) if is_loose(last) && is_loose(&piece) && is_thought(last) == is_thought(&piece) => {
            append(&mut last["text"], text);
        }
        _ => parts.push(piece),
    }
    delta
}
