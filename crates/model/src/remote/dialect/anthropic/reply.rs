//! A reply, whole or in events.

use hivewright_core::chat::Usage;
use serde_json::{Value, json};

use super::blocks::{BLOCKS, is_call};
use crate::remote::dialect::call;
use crate::remote::dialect::json::{
    append, as_str, count, elements, field, lines, list, merge, taken, texts,
};
use crate::remote::dialect::reply::{Delta, ReplyCalls, ReplyText, extend};

pub(super) fn read_text(body: &Value) -> Option<ReplyText<'_>> {
    let blocks = body["content"].as_array()?;
    let tokens = |kind: &str| count(&body["usage"][kind]);
    let cached_input_tokens = tokens("cache_read_input_tokens");
    let cache_write_tokens = tokens("cache_creation_input_tokens");
    // Anthropic's input count leaves out what was read from a cache or written to one.
    let input_tokens =
        tokens("input_tokens").saturating_add(cache_write_tokens).saturating_add(cached_input_tokens);
    Some(ReplyText {
        text: texts(blocks, "text"),
        reasoning: lines(blocks.iter().map(|block| &block["thinking"])),
        stop: as_str(&body["stop_reason"]),
        stop_detail: as_str(&body["stop_details"]["explanation"]),
        usage: Usage {
            input_tokens,
            cached_input_tokens,
            cache_write_tokens,
            output_tokens: tokens("output_tokens"),
        },
        ..ReplyText::default()
    })
}

pub(super) fn read_calls(body: &Value) -> ReplyCalls {
    let blocks = elements(&body["content"]);
    let read = |block: &Value| call::read(&block["id"], &block["name"], &block["input"]);
    ReplyCalls {
        calls: blocks.iter().filter(|block| is_call(block)).map(read).collect(),
        native: BLOCKS.keep(blocks.iter()),
    }
}

pub(super) fn assemble(whole: &mut Value, mut event: Value) -> Vec<Delta> {
    let kind = taken(&mut event, "type");
    let blocks = list(field(whole, "content"));
    match as_str(&kind) {
        "message_start" => merge(whole, taken(&mut event, "message")),
        "message_delta" => {
            merge(whole, taken(&mut event, "delta"));
            merge(field(whole, "usage"), taken(&mut event, "usage"));
        }
        "content_block_start" => return start(blocks, taken(&mut event, "content_block")),
        "content_block_delta" => return add(blocks, &event),
        "content_block_stop" => {
            // A call without arguments has had no piece of them.
            let place = place(blocks, &event);
            if let Some(call) =
                blocks.get_mut(place).filter(|block| is_call(block) && block["input"].is_null())
            {
                return extend(&mut call["input"], &json!("{}"), Delta::Arguments);
            }
        }
        _ => {}
    }
    Vec::new()
}

/// Of the block that an event is about. Servers that imitate Anthropic's may skip an index.
fn place(blocks: &[Value], event: &Value) -> usize {
    (count(&event["index"]) as usize).min(blocks.len().saturating_sub(1))
}

fn start(blocks: &mut Vec<Value>, mut block: Value) -> Vec<Delta> {
    let delta = if is_call(&block) {
        // The arguments follow as text, and stay text, so that the caller sees if they were cut off.
        if block["input"] == json!({}) {
            block["input"] = Value::Null;
        }
        Some(Delta::Call)
    } else {
        block["text"].as_str().filter(|text| !text.is_empty()).map(|text| Delta::Text(text.to_owned()))
    };
    blocks.push(block);
    Vec::from_iter(delta)
}

fn add(blocks: &mut [Value], event: &Value) -> Vec<Delta> {
    let Some(block) = blocks.get_mut(place(blocks, event)) else { return Vec::new() };
    let delta = &event["delta"];
    match as_str(&delta["type"]) {
        "text_delta" => extend(field(block, "text"), &delta["text"], Delta::Text),
        "thinking_delta" => extend(field(block, "thinking"), &delta["thinking"], Delta::Reasoning),
        "input_json_delta" => extend(field(block, "input"), &delta["partial_json"], Delta::Arguments),
        "signature_delta" => {
            append(field(block, "signature"), as_str(&delta["signature"]));
            Vec::new()
        }
        _ => Vec::new(),
    }
}
