//! Asking a model to grade by a rubric.

use hivewright_core::Score;
use hivewright_core::chat::{Constraint, Message, Request, Speaker};
use hivewright_core::text::{json_in, normalise, one_line};
use serde_json::json;

const INSTRUCTIONS: &str = include_str!("../../prompts/judge.md");
const SCHEMA: &str = include_str!("../../prompts/judge.schema.json");

pub(super) fn request(
    rubric: &str,
    input: &str,
    expected: Option<&str>,
    answer: &str,
    max_output_tokens: u32,
) -> Request {
    let mut material = json!({ "input": input, "answer": answer });
    if let Some(expected) = expected {
        material["reference"] = json!(expected);
    }
    Request {
        messages: vec![
            Message::new(Speaker::System, format!("{INSTRUCTIONS}{rubric}")),
            Message::new(Speaker::User, format!("{material:#}")),
        ],
        constraint: Some(Constraint::Schema(
            serde_json::from_str(SCHEMA).expect("the bundled schema is JSON"),
        )),
        max_output_tokens,
        ..Request::default()
    }
}

/// The score, and what the judge found wrong. A reply with no verdict is neither a pass nor a failure.
pub(super) fn read(reply: &str) -> (Option<Score>, Option<String>) {
    let ruling = json_in(reply).unwrap_or_default();
    let reason = ruling["reason"].as_str().map(|reason| one_line(reason, 300));
    match normalise(ruling["verdict"].as_str().unwrap_or_default()).as_str() {
        "pass" => (Some(Score::ONE), None),
        "partial" => (Some(Score::share(1, 2)), reason),
        "fail" => (Some(Score::ZERO), reason),
        _ => (None, Some(format!("the judge gave no verdict: {:?}", one_line(reply, 100)))),
    }
}
