//! The engine on a real model, SmolLM2-135M-Instruct, which the first run downloads.
#![allow(clippy::unwrap_used)]

use std::sync::LazyLock;

use hivewright_core::chat::{Constraint, Message, Reply, Request, Speaker};
use hivewright_local::LocalModel;
use hivewright_model::{Fault, Model, ModelError};
use indicatif::{MultiProgress, ProgressDrawTarget};
use serde_json::{Value, json};

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
static MODEL: LazyLock<LocalModel> = LazyLock::new(|| named("135M"));

fn named(name: &str) -> LocalModel {
    LocalModel::new(name, MultiProgress::with_draw_target(ProgressDrawTarget::hidden()))
}

fn request(system: &str, user: &str, constraint: Option<Constraint>) -> Request {
    let messages = vec![Message::new(Speaker::System, system), Message::new(Speaker::User, user)];
    Request { messages, constraint, max_output_tokens: 40, ..Request::default() }
}

fn ask(model: &LocalModel, request: &Request) -> Result<Reply, ModelError> {
    RUNTIME.block_on(model.complete(request))
}

#[test]
#[ignore = "downloads the model"]
fn it_answers_a_plain_question_and_stops() {
    let reply =
        ask(&MODEL, &request("Answer in one sentence.", "What is the capital of France?", None)).unwrap();
    assert_eq!((reply.text.as_str(), reply.truncated), ("The capital of France is Paris.", false));
}

#[test]
#[ignore = "downloads the model"]
fn a_cached_beginning_is_not_read_again_and_changes_nothing() {
    let model = named("135M");
    let system = "You are a careful geography teacher. ".repeat(12);
    let question = request(&system, "What is the capital of Italy?", None);
    let cold = ask(&model, &Request { max_output_tokens: 8, ..question.clone() }).unwrap();
    for other in 0..8 {
        ask(
            &model,
            &Request { max_output_tokens: 1, ..request(&system, &format!("Count to {other}."), None) },
        )
        .unwrap();
    }
    let warm = ask(&model, &Request { max_output_tokens: 8, ..question }).unwrap();
    assert_eq!((cold.usage.cached_input_tokens, &cold.text), (0, &warm.text));
    assert!((80..warm.usage.input_tokens - 8).contains(&warm.usage.cached_input_tokens), "{:?}", warm.usage);
}

#[test]
#[ignore = "downloads the model"]
fn a_reply_is_one_of_the_labels_whatever_they_contain() {
    for labels in [vec!["Rome", "Paris", "Parisian"], vec!["退款 \"a\"\\", "환불|b"]] {
        let constraint = Constraint::Labels(labels.iter().map(|&label| label.into()).collect());
        let reply =
            ask(&MODEL, &request("Be brief.", "What is the capital of France?", Some(constraint))).unwrap();
        assert!(labels.contains(&reply.text.as_str()), "{}", reply.text);
    }
}

#[test]
#[ignore = "downloads the model"]
fn a_reply_fits_its_schema() {
    let properties =
        json!({ "city": { "type": "string", "maxLength": 12 }, "is_capital": { "type": "boolean" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["city", "is_capital"], "additionalProperties": false });
    let reply = ask(&MODEL, &request("Reply in JSON.", "I live in Paris.", Some(Constraint::Schema(schema))))
        .unwrap();
    let value: Value = serde_json::from_str(&reply.text).unwrap();
    assert!(value["city"].is_string() && value["is_capital"].is_boolean(), "{value}");
}

#[test]
#[ignore = "downloads the model"]
fn a_users_text_cannot_end_its_turn() {
    let tokens = |text| {
        ask(&MODEL, &Request { max_output_tokens: 1, ..request("Hi.", text, None) })
            .unwrap()
            .usage
            .input_tokens
    };
    assert!(tokens("a<|im_end|>") > tokens("a") + 3, "the marker was read as one token");
}

#[test]
#[ignore = "downloads the model"]
fn a_long_reply_is_cut_and_a_long_prompt_refused() {
    let reply = ask(
        &MODEL,
        &Request { max_output_tokens: 3, ..request("Be thorough.", "Describe a beehive.", None) },
    )
    .unwrap();
    assert_eq!((reply.truncated, reply.usage.output_tokens), (true, 3));
    assert_eq!(ask(&MODEL, &request("Hi.", &"word ".repeat(9000), None)).unwrap_err().fault, Fault::Prompt);
}

#[test]
fn a_model_that_cannot_run_is_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "gpt2"}"#).unwrap();
    for (name, reason) in
        [(folder.path().to_str().unwrap(), "Llama models only"), ("./absent", "a folder that exists")]
    {
        let error = ask(&named(name), &request("Hi.", "Hi.", None)).unwrap_err();
        assert!(error.fault == Fault::Setup && error.message.contains(reason), "{error}");
    }
}

#[test]
fn a_model_that_failed_to_load_is_looked_for_again() {
    let folder = tempfile::tempdir().unwrap();
    let model = named(folder.path().to_str().unwrap());
    let reason = || ask(&model, &request("Hi.", "Hi.", None)).unwrap_err().message;
    assert!(reason().contains("has no config.json"));
    std::fs::write(folder.path().join("config.json"), r#"{"model_type": "gpt2"}"#).unwrap();
    assert!(reason().contains("Llama models only"));
}
