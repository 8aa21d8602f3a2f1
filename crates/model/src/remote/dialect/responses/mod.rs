//! OpenAI's Responses, where a conversation is a flat list of items.

mod items;
mod reply;
mod request;

use serde_json::{Value, json};

use super::interface::{Dialect, Format, Profile};
use super::json::{merge, object};
use super::native::Parts;
use super::prompt::{Prompt, Refusal};
use super::reply::{Delta, ReplyCalls, ReplyText};
use crate::Provider;
use crate::remote::cause::{Cause, Ending};
use crate::remote::schema::{self, Strictness};

pub(super) struct Responses;

fn text_format(kind: &Value, details: Value) -> Format {
    let mut format = json!({"type": kind});
    merge(&mut format, details);
    Format::enforced("text", object([("format", format)]))
}

impl Dialect for Responses {
    fn profile(&self) -> &'static Profile {
        &Profile {
            kind: Provider::OpenAiResponses,
            errors: &[(Cause::Overflow, "exceeds the context"), (Cause::Filter, "bio_policy")],
            endings: &[
                (Ending::CutShort, &["incomplete"]),
                (Ending::BrokeOff, &["failed", "cancelled", "in_progress", "queued"]),
            ],
            ..Profile::OPENAI
        }
    }

    fn path(&self, _model: &str, _streams: bool) -> String {
        "responses".into()
    }

    fn format(&self, _model: &str, schema: &Value, _has_tools: bool) -> Format {
        text_format(&json!("json_schema"), schema::described(schema, Strictness::OpenAi))
    }

    fn own_format(&self, format: &Value) -> Option<Format> {
        Some(text_format(&format["type"], format["json_schema"].clone()))
    }

    fn request(&self, prompt: &mut Prompt<'_>) -> Result<Value, Refusal> {
        request::body(prompt)
    }

    fn assemble(&self, whole: &mut Value, event: Value) -> Vec<Delta> {
        reply::assemble(whole, event)
    }

    fn read_text<'a>(&self, body: &'a Value) -> Option<ReplyText<'a>> {
        reply::read_text(body)
    }

    fn read_calls(&self, body: &Value) -> ReplyCalls {
        reply::read_calls(body)
    }

    fn parts(&self) -> Option<&'static Parts> {
        Some(&items::ITEMS)
    }
}
