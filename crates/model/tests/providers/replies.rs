//! How successful replies are read.

use hivewright_core::{
    chat::{Constraint, Usage},
    text::estimate_tokens,
};
use serde_json::json;

use crate::mock::{Call, MODELS, SYSTEM, USER, reply_with, saying};

#[tokio::test]
async fn text_comes_back_untrimmed_and_without_the_reasoning() {
    for model in MODELS {
        let reply = Call::to(model).answered(200, saying(model, "    indented\n")).reply().await;
        assert_eq!((reply.text.as_str(), reply.truncated), ("    indented\n", false), "{model}");
    }
}

#[tokio::test]
async fn a_label_is_unwrapped_and_any_other_text_is_left_alone() {
    for model in MODELS {
        for (said, expected) in [
            ("{ \"label\": \"billing\" }", "billing"),
            (" Billing.\n", " Billing.\n"),
            ("7", "7"),
            ("{\"la", "{\"la"),
        ] {
            let call = Call::to(model).constrained(Constraint::Labels(vec!["billing".into(), "7".into()]));
            assert_eq!(call.answered(200, saying(model, said)).reply().await.text, expected, "{model}");
        }
    }
}

#[tokio::test]
async fn an_array_is_wrapped_for_openai_and_comes_back_bare() {
    let schema = json!({"type": "array", "items": {"type": "integer"}});
    let call = Call::to("openai/m").constrained(Constraint::Schema(schema.clone()));
    let exchange = call.answered(200, saying("openai/m", r#"{"value": [1, 2]}"#)).run().await;
    assert_eq!(
        exchange.sent[0].body["response_format"]["json_schema"]["schema"]["properties"]["value"],
        schema
    );
    assert_eq!(exchange.outcome.unwrap().text, "[1,2]");
}

#[tokio::test]
async fn cached_and_reasoning_tokens_are_counted_once() {
    let openai = json!({"usage": {
        "prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 130,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 25},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }});
    let responses = json!({"usage": {
        "input_tokens": 100, "output_tokens": 30, "total_tokens": 130,
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 25},
        "output_tokens_details": {"reasoning_tokens": 20},
    }});
    let anthropic = json!({"usage": {
        "input_tokens": 15, "cache_creation_input_tokens": 25, "cache_read_input_tokens": 60, "output_tokens": 30,
    }});
    let gemini = json!({"usageMetadata": {
        "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 10,
        "thoughtsTokenCount": 20, "totalTokenCount": 130,
    }});
    let gemini_only_thinking = json!({"usageMetadata": {
        "promptTokenCount": 100, "cachedContentTokenCount": 60, "thoughtsTokenCount": 30, "totalTokenCount": 130,
    }});
    let deepseek =
        json!({"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 60, "completion_tokens": 30}});
    let ollama = json!({"prompt_eval_count": 100, "prompt_eval_cached_count": 60, "eval_count": 30});
    for (model, fields) in [
        ("openai/m", openai),
        ("openai-responses/m", responses),
        ("anthropic/m", anthropic),
        ("gemini/m", gemini),
        ("gemini/m", gemini_only_thinking),
        ("deepseek/m", deepseek),
        ("ollama/m", ollama),
    ] {
        let reply = Call::to(model).answered(200, reply_with(model, fields)).reply().await;
        let cache_write_tokens = if model.starts_with("openai") || model == "anthropic/m" { 25 } else { 0 };
        assert_eq!(
            reply.usage,
            Usage { input_tokens: 100, cached_input_tokens: 60, cache_write_tokens, output_tokens: 30 },
            "{model}"
        );
    }
}

#[tokio::test]
async fn usage_that_is_not_reported_is_estimated() {
    let input_tokens = (estimate_tokens(SYSTEM) + estimate_tokens(USER)) as u64;
    for model in MODELS {
        let reply = Call::to(model).answered(200, saying(model, "twelve chars")).reply().await;
        assert_eq!(reply.usage, Usage { input_tokens, output_tokens: 3, ..Usage::default() }, "{model}");
    }
}

#[tokio::test]
async fn a_reply_cut_by_the_limit_is_marked() {
    for (model, fields) in [
        ("openai/m", json!({"choices": [{"finish_reason": "length", "message": {"content": null}}]})),
        (
            "openai-responses/m",
            json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}),
        ),
        (
            "openai-responses/m",
            json!({"status": "completed", "usage": {"input_tokens": 9, "output_tokens": 100}}),
        ),
        ("anthropic/m", json!({"stop_reason": "max_tokens"})),
        ("gemini/m", json!({"candidates": [{"finishReason": "MAX_TOKENS", "content": {"role": "model"}}]})),
        ("anthropic/m", json!({"stop_reason": "model_context_window_exceeded"})),
        ("gemini/m", json!({"candidates": [{"finishReason": "CONTINUATION"}]})),
        ("ollama/m", json!({"done_reason": "length"})),
    ] {
        assert!(Call::to(model).answered(200, reply_with(model, fields)).reply().await.truncated, "{model}");
    }
}

#[tokio::test]
async fn only_the_answer_is_taken_from_a_reply_in_parts() {
    let message = |phase: &str, text: &str| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let parts = json!([{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "4"}, {"type": "text", "text": "2"}]);
    for (model, fields) in [
        (
            "openai-responses/m",
            json!({"output": [message("commentary", "Adding."), message("final_answer", "42")]}),
        ),
        ("openai-responses/m", json!({"output": [message("commentary", "42")]})),
        ("openai-compatible/m", json!({"choices": [{"message": {"content": parts}}]})),
    ] {
        assert_eq!(
            Call::to(model).answered(200, reply_with(model, fields)).reply().await.text,
            "42",
            "{model}"
        );
    }
}

#[tokio::test]
async fn the_empty_lines_that_keep_a_connection_open_are_skipped() {
    let mut call = Call::to("deepseek/m").answered(200, format!("\n\n\n{}", saying("deepseek/m", "ok")));
    call.headers.push(("content-type", "text/plain".into()));
    assert_eq!(call.reply().await.text, "ok");
}

#[tokio::test]
async fn reasoning_in_a_providers_own_fields_is_kept_apart() {
    for model in MODELS {
        let reply = Call::to(model).reply().await;
        assert_eq!((reply.text.as_str(), reply.reasoning.as_str()), ("ok", "hmm"), "{model}");
    }
}
