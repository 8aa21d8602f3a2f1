//! Marks for Anthropic's cache.

use hivewright_core::budget::Usd;
use hivewright_core::skill::Example;
use serde_json::{Value, json};

use crate::application::{Application, tools};
use crate::mock::{pointers, saying};

/// Where a body has marks, as JSON pointers.
fn marks(body: &Value) -> Vec<String> {
    let marked = |pointer: &String| Some(pointer.strip_suffix("/cache_control")?.to_owned());
    let mut all = Vec::from_iter(pointers(body).iter().filter_map(marked));
    all.sort();
    all
}

async fn with_long_prompt(model: &str) -> Application {
    let mut application = Application::of(model).await;
    application.skill.instructions = "Name the colour. ".repeat(300);
    application
}

#[tokio::test]
async fn the_instructions_and_the_examples_that_recur_are_marked() {
    let mut application = with_long_prompt("anthropic/m").await;
    let example = |input: &str| Example { input: input.into(), output: "red".into() };
    application.skill.examples = vec![example("fixed"), example("near one")];
    assert_eq!(marks(&application.sent(json!({})).await), ["/system/0"]);
    application.skill.examples[1] = example("near another");
    assert_eq!(marks(&application.sent(json!({})).await), ["/messages/1/content/0", "/system/0"]);
}

#[tokio::test]
async fn a_conversation_that_goes_on_is_marked_at_its_end() {
    let application = with_long_prompt("anthropic/m").await;
    assert_eq!(
        marks(&application.sent(json!({"tools": tools()})).await),
        ["/messages/0/content/0", "/system/0"]
    );
    let messages = ["user", "assistant", "user"].map(|role| json!({"role": role, "content": "so"}));
    assert_eq!(
        marks(&application.sent(json!({"messages": messages})).await),
        ["/messages/2/content/0", "/system/0"]
    );
}

#[tokio::test]
async fn an_applications_own_marks_stand_alone_and_do_not_reach_openai() {
    let mark = json!({"type": "ephemeral", "ttl": "1h"});
    let text = |text: &str| json!({"type": "text", "text": text, "cache_control": mark});
    let call = json!({"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let fields = json!({
        "tools": [{"type": "function", "function": {"name": "look"}, "cache_control": mark}],
        "messages": [
            {"role": "system", "content": [text("Be brief.")]},
            {"role": "user", "content": [text("A long report."), {"type": "text", "text": "Which colour?"}]},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "green", "cache_control": mark},
            {"role": "user", "content": "Sure?"},
        ],
    });
    let sent = with_long_prompt("anthropic/m").await.sent(fields.clone()).await;
    assert_eq!(marks(&sent), ["/messages/0/content/0", "/messages/2/content/0", "/system/0", "/tools/0"]);
    assert_eq!(sent["system"][0]["cache_control"], mark);
    for model in ["openai/m", "deepseek/m", "openai-responses/m", "gemini/m", "ollama/m"] {
        assert_eq!(marks(&with_long_prompt(model).await.sent(fields.clone()).await), [""; 0], "{model}");
    }
    assert_eq!(marks(&with_long_prompt("openai-compatible/m").await.sent(fields).await).len(), 3);
}

#[tokio::test]
async fn writing_to_a_cache_for_an_hour_costs_twice_the_price_of_input() {
    let anthropic = json!({"cache_creation_input_tokens": 100});
    let chat = json!({"prompt_tokens": 100, "prompt_tokens_details": {"cache_write_tokens": 100}});
    for (model, usage, ttl, millionths) in [
        ("anthropic/m", &anthropic, "5m", 125),
        ("anthropic/m", &anthropic, "1h", 200),
        ("openai-compatible/m", &chat, "1h", 200),
        ("openai/m", &chat, "1h", 125),
    ] {
        let mut reply = saying(model, "ok");
        reply["usage"] = usage.clone();
        let application = Application::answered(model, reply.to_string()).await;
        let part =
            json!({"type": "text", "text": "lime", "cache_control": {"type": "ephemeral", "ttl": ttl}});
        application.sent(json!({"messages": [{"role": "user", "content": [part]}]})).await;
        assert_eq!(application.last_settlement().used.usd, Usd(millionths * 1000), "{model} {ttl}");
    }
}
