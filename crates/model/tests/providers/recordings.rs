//! One reply in each provider's stream: some thought, "Let me look." and two calls, in 100 and 30 tokens.

use serde_json::{Value, json};

pub(crate) const TRANSLATED: [&str; 4] = ["anthropic/m", "gemini/m", "openai-responses/m", "ollama/m"];
/// Stands for whatever the provider wants back on the next turn.
pub(crate) const SIGNATURE: &str = "c2lnbmVk+/==";

/// The events as they go on the wire.
pub(crate) fn framed(model: &str, events: &[Value]) -> Vec<String> {
    let frame =
        |event| if model.starts_with("ollama") { format!("{event}\n") } else { format!("data: {event}\n\n") };
    events.iter().map(frame).collect()
}

pub(crate) fn events(model: &str) -> Vec<Value> {
    match model.split_once('/').unwrap().0 {
        "anthropic" => anthropic(),
        "gemini" => gemini(),
        "openai-responses" => responses(),
        "ollama" => ollama(),
        _ => chat(),
    }
}

fn anthropic() -> Vec<Value> {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, kind: &str, field: &str, piece: &str| {
        let delta = json!({"type": kind, field: piece});
        json!({"type": "content_block_delta", "index": index, "delta": delta})
    };
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let usage = json!({"input_tokens": 15, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 25});
    vec![
        json!({"type": "message_start", "message": {"content": [], "stop_reason": null, "usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, "thinking_delta", "thinking", "hmm"),
        delta(0, "signature_delta", "signature", SIGNATURE),
        stop(0),
        json!({"type": "ping"}),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, "text_delta", "text", "Let me "),
        delta(1, "text_delta", "text", "look."),
        stop(1),
        start(2, json!({"type": "tool_use", "id": "a", "name": "look", "input": {}})),
        delta(2, "input_json_delta", "partial_json", "{\"at\":"),
        delta(2, "input_json_delta", "partial_json", "\"lime\"}"),
        stop(2),
        start(3, json!({"type": "tool_use", "id": "b", "name": "wait", "input": {}})),
        delta(3, "input_json_delta", "partial_json", ""),
        stop(3),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 30}}),
        json!({"type": "message_stop"}),
    ]
}

fn gemini() -> Vec<Value> {
    let saying = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut last = saying(json!({"text": ""}));
    last["candidates"][0]["finishReason"] = json!("STOP");
    last["usageMetadata"] =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 20});
    vec![
        saying(json!({"text": "hmm", "thought": true})),
        saying(json!({"text": "Let me "})),
        saying(json!({"text": "look."})),
        saying(
            json!({"functionCall": {"name": "look", "args": {"at": "lime"}}, "thoughtSignature": SIGNATURE}),
        ),
        saying(json!({"functionCall": {"name": "wait"}})),
        last,
    ]
}

fn responses() -> Vec<Value> {
    let item =
        |stage: &str, item: &Value| json!({"type": format!("response.output_item.{stage}"), "item": item});
    let delta = |kind: &str, piece: &str| json!({"type": format!("response.{kind}.delta"), "delta": piece});
    let call = |id: &str, name: &str, arguments: &str| {
        let item_id = format!("fc_{id}");
        json!({"type": "function_call", "id": item_id, "call_id": id, "name": name, "arguments": arguments})
    };
    let text = json!([{"type": "output_text", "text": "Let me look."}]);
    let output = [
        json!({"type": "reasoning", "id": "rs", "summary": [{"text": "hmm"}], "encrypted_content": SIGNATURE}),
        json!({"type": "message", "id": "msg", "role": "assistant", "content": text}),
        call("a", "look", r#"{"at":"lime"}"#),
        call("b", "wait", "{}"),
    ];
    let usage = json!({"input_tokens": 100, "output_tokens": 30});
    vec![
        json!({"type": "response.created", "response": {"status": "in_progress", "output": [], "error": null}}),
        item("added", &json!({"type": "reasoning", "id": "rs", "summary": []})),
        delta("reasoning_summary_text", "hmm"),
        item("done", &output[0]),
        item("added", &json!({"type": "message", "id": "msg", "role": "assistant", "content": []})),
        delta("output_text", "Let me "),
        delta("output_text", "look."),
        item("done", &output[1]),
        item("added", &call("a", "look", "")),
        delta("function_call_arguments", "{\"at\":"),
        delta("function_call_arguments", "\"lime\"}"),
        item("done", &output[2]),
        item("added", &call("b", "wait", "")),
        item("done", &output[3]),
        json!({"type": "response.completed", "response": {"status": "completed", "output": output, "usage": usage}}),
    ]
}

fn ollama() -> Vec<Value> {
    let saying = |message| json!({"message": message, "done": false});
    vec![
        saying(json!({"content": "", "thinking": "hmm"})),
        saying(json!({"content": "Let me "})),
        saying(json!({"content": "look."})),
        saying(json!({"tool_calls": [{"function": {"name": "look", "arguments": {"at": "lime"}}}]})),
        saying(json!({"tool_calls": [{"function": {"name": "wait", "arguments": {}}}]})),
        json!({"message": {"content": ""}, "done": true, "prompt_eval_count": 100, "eval_count": 30}),
    ]
}

/// With vLLM's field for reasoning, and Gemini's signature and its one index for every call.
fn chat() -> Vec<Value> {
    let saying =
        |delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null});
    let calling = |call: Value| saying(json!({"tool_calls": [call]}));
    let signed = json!({"google": {"thought_signature": SIGNATURE}});
    vec![
        saying(json!({"role": "assistant", "reasoning": "hmm"})),
        saying(json!({"content": "Let me "})),
        saying(json!({"content": "look."})),
        calling(json!({"index": 0, "id": "a", "function": {"name": "look"}, "extra_content": signed})),
        calling(json!({"index": 0, "function": {"arguments": "{\"at\":"}})),
        calling(json!({"index": 0, "id": "", "function": {"name": "look", "arguments": "\"lime\"}"}})),
        calling(json!({"index": 0, "id": "b", "function": {"name": "wait", "arguments": "{}"}})),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 130}}),
    ]
}
