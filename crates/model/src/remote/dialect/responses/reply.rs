//! A reply, whole or in events.

use hivewright_core::chat::Usage;
use serde_json::Value;

use super::items::{ITEMS, is_call, is_reasoning};
use crate::remote::dialect::call;
use crate::remote::dialect::json::{as_str, count, elements, field, first, lines, list, merge, taken, texts};
use crate::remote::dialect::reply::{Delta, ReplyCalls, ReplyText, extend, usage};

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let items = body["output"].as_array()?;
    let counts = &body["usage"];
    // What a model says of its progress is no part of its answer, once there is one.
    let has_answer = items.iter().any(|item| item["phase"] == "final_answer");
    let is_spoken =
        |item: &&Value| item["type"] == "message" && !(has_answer && item["phase"] == "commentary");
    let parts = || items.iter().filter(is_spoken).flat_map(|message| elements(&message["content"]));
    let is_filtered = body["incomplete_details"]["reason"] == "content_filter";
    let summaries = items.iter().flat_map(|item| elements(&item["summary"]));
    parts().find_map(|part| ReplyText::refusal(&part["refusal"])).or_else(|| {
        Some(ReplyText {
            text: texts(parts(), "output_text"),
            reasoning: lines(summaries.map(|summary| &summary["text"])),
            stop: if is_filtered { "content_filter" } else { as_str(&body["status"]) },
            stop_detail: "",
            // llama.cpp's does.
            may_hide_a_cut: true,
            usage: Usage {
                cached_input_tokens: count(&counts["input_tokens_details"]["cached_tokens"]),
                cache_write_tokens: count(&counts["input_tokens_details"]["cache_write_tokens"]),
                ..usage(&counts["input_tokens"], count(&counts["output_tokens"]), &counts["total_tokens"])
            },
        })
    })
}

pub(super) fn read_calls(body: &Value) -> ReplyCalls {
    let items = elements(&body["output"]);
    let read = |item: &Value| call::read(&item["call_id"], &item["name"], &item["arguments"]);
    // A reasoning item with nothing in it is a reference to the store, which is off.
    let stands_alone = |item: &&Value| {
        !is_reasoning(item)
            || item["encrypted_content"].as_str().is_some_and(|content| !content.is_empty())
            || !elements(&item["content"]).is_empty()
    };
    ReplyCalls {
        calls: items.iter().filter(|item| is_call(item)).map(read).collect(),
        native: ITEMS.keep(items.iter().filter(stands_alone)),
    }
}

pub(super) fn assemble(whole: &mut Value, mut event: Value) -> Vec<Delta> {
    let kind = taken(&mut event, "type");
    let items = list(field(whole, "output"));
    match as_str(&kind) {
        "response.output_item.added" => {
            items.push(taken(&mut event, "item"));
            return Vec::from_iter(items.last().is_some_and(is_call).then_some(Delta::Call));
        }
        "response.output_item.done" => {
            let done = taken(&mut event, "item");
            let is_same =
                |item: &&mut Value| ["type", "id", "call_id"].iter().all(|name| item[name] == done[name]);
            if let Some(item) = items.iter_mut().rfind(is_same) {
                *item = done;
            }
        }
        "response.completed" | "response.incomplete" | "response.failed" => {
            let mut response = taken(&mut event, "response");
            // Some servers do not repeat the items here.
            if elements(&response["output"]).is_empty() {
                taken(&mut response, "output");
            }
            merge(whole, response);
        }
        kind => return items.last_mut().map(|item| add(item, kind, &event["delta"])).unwrap_or_default(),
    }
    Vec::new()
}

fn add(item: &mut Value, kind: &str, piece: &Value) -> Vec<Delta> {
    match kind {
        "response.output_text.delta" => {
            let part = first(field(item, "content"));
            *field(part, "type") = "output_text".into();
            let deltas = extend(field(part, "text"), piece, Delta::Text);
            // Whether commentary is part of the reply is known only at the end.
            if item["phase"] == "commentary" { Vec::new() } else { deltas }
        }
        "response.function_call_arguments.delta" => extend(field(item, "arguments"), piece, Delta::Arguments),
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
            vec![Delta::Reasoning(as_str(piece).to_owned())]
        }
        _ => Vec::new(),
    }
}
