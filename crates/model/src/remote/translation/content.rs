//! Reading an application's messages.

use std::borrow::Cow;

use hivewright_core::chat::{Message, Original, Speaker};
use serde_json::Value;

use crate::remote::application::{Passthrough, is_system};
use crate::remote::dialect::json::{as_str, elements};
use crate::remote::dialect::prompt::{Content, Part, Refusal, Source, Turn, unsendable};

/// The request's `messages`, with what the application sent in place of each that came from it. The request has only
/// their text, and not always the whole of that.
pub(super) fn turns<'a>(call: &Passthrough<'a>, messages: &'a [Message]) -> Result<Vec<Turn<'a>>, Refusal> {
    let all = elements(&call.body["messages"]);
    let (system, sent): (Vec<&Value>, Vec<&Value>) = all.iter().partition(|message| is_system(message));
    let mut system_mark = None;
    for message in system {
        system_mark = only_text(message, "a system message")?.or(system_mark);
    }
    let turn = |message: &'a Message| match message.original {
        // A request without a user's message has a stand-in for one, which the application did not send.
        Some(Original { position, length }) => {
            Some(own_turn(sent.get(position)?, message, &message.content[length..]))
        }
        None => {
            let cache = system_mark.filter(|_| message.role == Speaker::System);
            Some(Ok(Turn { cache, ..Turn::of(message) }))
        }
    };
    messages.iter().filter_map(turn).collect()
}

fn mark(holder: &Value) -> Option<&Value> {
    holder.get("cache_control").filter(|mark| mark.is_object())
}

/// Refuses media in a message that no provider takes any in, and returns its last mark for a cache.
fn only_text<'a>(message: &'a Value, place: &str) -> Result<Option<&'a Value>, Refusal> {
    let parts = elements(&message["content"]);
    if let Some(media) = parts.iter().find(|part| part["type"] != "text" && part["type"] != "refusal") {
        return unsendable(format!("a part of the type {} in {place}", media["type"]));
    }
    Ok(parts.iter().chain(elements(&message["tool_calls"])).chain([message]).filter_map(mark).next_back())
}

/// `addition` is what a repair adds to it.
fn own_turn<'a>(sent: &'a Value, message: &'a Message, addition: &'a str) -> Result<Turn<'a>, Refusal> {
    if let Some(field) = ["audio", "function_call"].into_iter().find(|field| !sent[field].is_null()) {
        return unsendable(format!("a message's {field}"));
    }
    if let Some(other) = elements(&sent["tool_calls"]).iter().find(|call| !call["function"].is_object()) {
        return unsendable(format!("a tool call of the type {}", other["type"]));
    }
    let mut parts = elements(&sent["content"]).iter().map(part).collect::<Result<Vec<_>, _>>()?;
    let texts = parts.iter().filter_map(|part| match part.content {
        Content::Text(text) => Some(text),
        _ => None,
    });
    let texts = Vec::from_iter(texts.chain(sent["content"].as_str()).chain(sent["refusal"].as_str()));
    let content = texts.join("\n") + addition;
    let is_plain = |part: &Part<'_>| matches!(part.content, Content::Text(_)) && part.cache.is_none();
    let is_reply = message.role == Speaker::Assistant;
    let cache = if is_reply { only_text(sent, "an assistant's message")? } else { mark(sent) };
    if is_reply || parts.iter().all(is_plain) {
        parts.clear();
    } else {
        parts.push(Part { content: Content::Text(addition), cache: None });
        // Providers refuse an empty part, which clients put beside an image.
        parts.retain(|part| !matches!(part.content, Content::Text("")));
    }
    let message = if content == message.content {
        Cow::Borrowed(message)
    } else {
        Cow::Owned(Message { content, ..message.clone() })
    };
    Ok(Turn { message, parts, cache })
}

fn part(sent: &Value) -> Result<Part<'_>, Refusal> {
    let content = match as_str(&sent["type"]) {
        "text" => Content::Text(as_str(&sent["text"])),
        "refusal" => Content::Text(as_str(&sent["refusal"])),
        "image_url" => {
            let image = &sent["image_url"];
            let Some(url) = image.as_str().or(image["url"].as_str()) else {
                return unsendable("an image_url without a url");
            };
            Content::Image {
                source: inline(url)?.unwrap_or(Source::Url(url)),
                detail: image["detail"].as_str(),
            }
        }
        "input_audio" => {
            let sound = &sent["input_audio"];
            Content::Sound { format: as_str(&sound["format"]), data: as_str(&sound["data"]) }
        }
        "file" => Content::File { source: file(&sent["file"])?, name: sent["file"]["filename"].as_str() },
        _ => return unsendable(format!("a part of the type {}", sent["type"])),
    };
    Ok(Part { content, cache: mark(sent) })
}

/// `None` unless it is a data URL.
fn inline(url: &str) -> Result<Option<Source<'_>>, Refusal> {
    let Some(rest) = url.strip_prefix("data:") else { return Ok(None) };
    let Some((head, data)) = rest.split_once(";base64,") else {
        return unsendable("a data URL that is not in base64");
    };
    Ok(Some(Source::Inline { media_type: head.split(';').next().unwrap_or(head), data }))
}

fn file(file: &Value) -> Result<Source<'_>, Refusal> {
    if let Some(data) = file["file_data"].as_str() {
        // A PDF is the only kind of file that Chat Completions takes.
        return Ok(inline(data)?.unwrap_or(Source::Inline { media_type: "application/pdf", data }));
    }
    let elsewhere = file["file_id"].as_str().map(Source::Id).or(file["file_url"].as_str().map(Source::Url));
    elsewhere.map_or_else(|| unsendable("a file without file_data or file_id"), Ok)
}
