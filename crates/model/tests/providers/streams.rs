//! Replies that come as streams, to a task and to an application.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::{Json, Router};
use futures::{Stream, StreamExt, stream};
use hivewright_core::chat::{Message, Reply, Speaker, ToolCall};
use hivewright_core::openai;
use hivewright_model::{Fault, ModelError, Remainder, connect};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use crate::application::{Application, asking, tools};
use crate::mock::{Call, MODELS, endpoint, pointers, saying, serve};
use crate::recordings::{SIGNATURE, TRANSLATED, events, framed};

const CALLS: [(&str, &str); 2] = [("look", r#"{"at":"lime"}"#), ("wait", "{}")];

fn recorded(model: &str) -> String {
    framed(model, &events(model)).concat()
}

fn named(calls: &[ToolCall]) -> Vec<(&str, &str)> {
    calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

fn streaming() -> Value {
    asking(json!({"stream": true, "stream_options": {"include_usage": true}, "tools": tools()}))
}

/// The text and the calls, as a client pieces them together.
fn pieced(chunks: &[Value]) -> (String, Vec<ToolCall>) {
    let mut text = String::new();
    let mut calls = Vec::new();
    for delta in chunks.iter().map(|chunk| &chunk["choices"][0]["delta"]) {
        text += delta["content"].as_str().unwrap_or_default();
        for piece in delta["tool_calls"].as_array().into_iter().flatten() {
            let index = piece["index"].as_u64().unwrap() as usize;
            calls.resize(calls.len().max(index + 1), ToolCall::default());
            calls[index].id += piece["id"].as_str().unwrap_or_default();
            calls[index].name += piece["function"]["name"].as_str().unwrap_or_default();
            calls[index].arguments += piece["function"]["arguments"].as_str().unwrap_or_default();
        }
    }
    (text, calls)
}

fn second_turn(text: &str, calls: &[ToolCall]) -> Value {
    let mut messages = vec![
        json!({"role": "user", "content": "lime"}),
        json!({"role": "assistant", "content": text, "tool_calls": Value::from_iter(calls.iter().map(openai::call))}),
    ];
    messages.extend(
        calls.iter().map(|call| json!({"role": "tool", "tool_call_id": call.id, "content": "green"})),
    );
    json!({"messages": messages, "tools": tools()})
}

#[tokio::test]
async fn a_task_gets_a_stream_as_one_reply() {
    for model in MODELS {
        let reply = Call::to(model).answered(200, recorded(model)).reply().await;
        assert_eq!((reply.text.as_str(), reply.reasoning.as_str()), ("Let me look.", "hmm"), "{model}");
        assert_eq!(named(&reply.tool_calls), CALLS, "{model}");
        assert_eq!((reply.usage.input_tokens, reply.usage.output_tokens), (100, 30), "{model}");
    }
}

#[tokio::test]
async fn a_task_sends_back_geminis_signature_and_vllms_reasoning_to_a_compatible_server() {
    let model = "openai-compatible/m";
    let reply = Call::to(model).answered(200, recorded(model)).reply().await;
    let mut next = Call::to(model);
    let said = Message::new(Speaker::Assistant, reply.text);
    next.request.messages.push(Message { tool_calls: reply.tool_calls, native: reply.native, ..said });
    let said = next.sent().await.body["messages"][2].take();
    assert_eq!(said["tool_calls"][0]["extra_content"]["google"]["thought_signature"], SIGNATURE);
    assert_eq!((&said["reasoning"], said["tool_calls"][1].get("extra_content")), (&json!("hmm"), None));
}

#[tokio::test]
async fn an_application_gets_chunks_and_the_end_is_held_back() {
    for model in TRANSLATED {
        let (early, held) = Application::answered(model, recorded(model)).await.chunks(&streaming()).await;
        let all = [early.as_slice(), &held].concat();
        let (text, calls) = pieced(&all);
        assert_eq!((text.as_str(), named(&calls)), ("Let me look.", CALLS.into()), "{model}");
        assert_eq!(early[0]["choices"][0]["delta"], json!({"reasoning_content": "hmm", "role": "assistant"}));
        assert_eq!(early[1]["choices"][0]["delta"], json!({"content": "Let me "}), "{model}");
        assert_eq!(named(&pieced(&early).1)[0], CALLS[0], "{model}");
        let [.., end, usage] = held.as_slice() else { panic!("{held:?}") };
        assert_eq!(end["choices"][0]["finish_reason"], "tool_calls", "{model}");
        assert_eq!(usage["usage"]["total_tokens"], 130, "{model}");
        let written = if model == "anthropic/m" { 25 } else { 0 };
        assert_eq!(usage["usage"]["prompt_tokens_details"]["cache_write_tokens"], written);
        assert!(all.iter().all(|chunk| chunk["id"] == "task" && chunk["object"] == "chat.completion.chunk"));
    }
}

#[tokio::test]
async fn a_stream_that_is_passed_through_is_recorded_as_a_tasks_is() {
    let model = "openai-compatible/m";
    let mut events = events(model);
    events.insert(1, json!({"choices": [{"index": 1, "delta": {"content": "Another choice."}}]}));
    let application = Application::answered(model, framed(model, &events).concat()).await;
    let (sink, _chunks) = mpsc::channel(100);
    let reply = application.send(&streaming(), Some(&sink)).await.unwrap().reply;
    assert_eq!((reply.text.as_str(), named(&reply.tool_calls)), ("Let me look.", CALLS.into()));
    assert_eq!((reply.usage.input_tokens, reply.usage.output_tokens), (100, 30));
}

#[tokio::test]
async fn a_stream_that_its_server_gives_up_is_an_outage_for_an_application_too() {
    let model = "openai-compatible/m";
    let aborted = json!({"choices": [{"delta": {}, "finish_reason": "abort"}]});
    let application = Application::answered(model, framed(model, &[aborted]).concat()).await;
    let (sink, _chunks) = mpsc::channel(100);
    assert_eq!(application.send(&streaming(), Some(&sink)).await.err().unwrap().fault, Fault::Outage);
}

#[tokio::test]
async fn a_chunk_is_passed_on_before_the_provider_has_finished() {
    for model in TRANSLATED {
        let go_on = Arc::new(Notify::new());
        let gate = go_on.clone();
        let answer = move || async move {
            let mut frames = framed(model, &events(model));
            let rest = frames.split_off(frames.len() / 2).concat();
            let rest = stream::once(async move { (gate.notified().await, rest).1 });
            Body::from_stream(stream::iter(frames).chain(rest).map(Ok::<_, Infallible>))
        };
        let application = Application::served_by(model, Router::new().fallback(answer)).await;
        let (sink, mut chunks) = mpsc::channel::<Box<Value>>(100);
        let listen = async {
            while chunks.recv().await.unwrap()["choices"][0]["delta"]["content"].is_null() {}
            go_on.notify_one();
        };
        let body = streaming();
        let (relayed, ()) = tokio::join!(application.send(&body, Some(&sink)), listen);
        assert_eq!(relayed.unwrap().reply.text, "Let me look.", "{model}");
    }
}

#[tokio::test]
async fn reasoning_reaches_the_second_turn_through_a_client_that_keeps_only_the_standard_fields() {
    let thinking = json!({"type": "thinking", "thinking": "hmm", "signature": SIGNATURE});
    for (model, pointer, expected) in [
        ("anthropic/m", "/messages/1/content/0", thinking),
        ("gemini/m", "/contents/1/parts/2/thoughtSignature", json!(SIGNATURE)),
        ("openai-responses/m", "/input/2/encrypted_content", json!(SIGNATURE)),
    ] {
        let first = Application::answered(model, recorded(model)).await;
        let (early, held) = first.chunks(&streaming()).await;
        let (_, calls) = pieced(&[early, held].concat());
        let whole = first.send(&asking(json!({"tools": tools()})), None).await.unwrap().reply;
        for calls in [calls, whole.tool_calls] {
            assert!(calls[0].id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)));
            // Another process takes the second turn, and the application has changed the text.
            let turn = second_turn("Looking.", &calls);
            for other in MODELS {
                let sent = Application::of(other).await.sent(turn.clone()).await;
                assert_eq!(sent.pointer(pointer) == Some(&expected), other == model, "{sent}");
                let sent = sent.to_string();
                assert_eq!(sent.contains(SIGNATURE), other == model, "{model} to {other}: {sent}");
                assert!(
                    sent.contains("Looking.") && !sent.contains("look.") && !sent.contains("__"),
                    "{sent}"
                );
            }
        }
    }
}

#[tokio::test]
async fn without_parallel_calls_only_the_first_is_given() {
    let mut body = streaming();
    body["parallel_tool_calls"] = json!(false);
    for model in TRANSLATED {
        let (early, held) = Application::answered(model, recorded(model)).await.chunks(&body).await;
        assert_eq!(named(&pieced(&[early, held].concat()).1), CALLS[..1], "{model}");
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_is_an_outage() {
    for model in MODELS {
        let frames = framed(model, &events(model));
        let error = Call::to(model).answered(200, frames[..4].concat()).error().await;
        assert!(error.fault == Fault::Outage && error.message.contains("cut off"), "{error}");
    }
}

#[tokio::test]
async fn a_bad_line_does_not_hide_the_events_that_came_before_it() {
    let model = "openai/m";
    let reply = Call::to(model).answered(200, recorded(model) + "data: [DONE]\n\n</html>\n").reply().await;
    assert_eq!(named(&reply.tool_calls), CALLS);
    let overloaded = json!({"error": {"type": "overloaded_error", "message": "Overloaded"}});
    let error = Call::to(model).answered(200, format!("data: {overloaded}\n\n</html>\n")).error().await;
    assert_eq!(error.code.as_deref(), Some("overloaded"), "{error}");
}

#[tokio::test]
async fn an_error_in_a_stream_is_retried_only_until_the_application_has_a_chunk() {
    let model = "anthropic/m";
    for (events_before, attempts) in [(1, 2), (3, 1)] {
        let mut events = events(model)[..events_before].to_vec();
        events.push(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}));
        let application = Application::answered(model, framed(model, &events).concat()).await;
        let (sink, _chunks) = mpsc::channel(100);
        let error = application.send(&streaming(), Some(&sink)).await.err().unwrap();
        assert_eq!(error.code.as_deref(), Some("overloaded"), "{error}");
        assert_eq!(application.heard.lock().unwrap().len(), attempts);
    }
}

#[tokio::test]
async fn a_stream_that_nobody_reads_is_abandoned_and_still_charged_for() {
    let application = Application::answered("anthropic/m", recorded("anthropic/m")).await;
    let (sink, chunks) = mpsc::channel(1);
    drop(chunks);
    let relayed = application.send(&streaming(), Some(&sink)).await.unwrap();
    assert!(matches!(relayed.remainder, Remainder::Abandoned));
    assert!(application.last_settlement().used.tokens >= 100);
}

#[tokio::test]
async fn a_value_of_the_wrong_type_in_an_event_is_passed_over_or_an_outage() {
    for model in TRANSLATED.into_iter().chain(["openai/m"]) {
        let sound = json!(events(model));
        let response = Arc::new(Mutex::new(String::new()));
        let next = response.clone();
        let url = serve(Router::new().fallback(move || async move { next.lock().unwrap().clone() })).await;
        let connected = connect(&model.parse().unwrap(), endpoint(Some(url))).unwrap();
        for pointer in &pointers(&sound) {
            let mut damaged = sound.clone();
            *damaged.pointer_mut(pointer).unwrap() = json!([7]);
            *response.lock().unwrap() = framed(model, damaged.as_array().unwrap()).concat();
            let fault = connected.complete(&Call::to(model).request).await.err().map(|error| error.fault);
            assert!(matches!(fault, None | Some(Fault::Outage)), "{model} {pointer}");
        }
    }
}

/// The outcome of a call to Ollama, whose server sends these frames as they come.
async fn streamed<S>(frames: impl FnOnce() -> S + Clone + Send + Sync + 'static) -> Result<Reply, ModelError>
where
    S: Stream<Item = String> + Send + 'static,
{
    let model = "ollama/m";
    let answer = move || async move { Body::from_stream(frames().map(Ok::<_, Infallible>)) };
    let url = serve(Router::new().fallback(answer)).await;
    connect(&model.parse().unwrap(), endpoint(Some(url))).unwrap().complete(&Call::to(model).request).await
}

#[tokio::test]
async fn a_stream_may_take_longer_than_the_timeout() {
    let timeout = endpoint(None).timeout;
    // Before each frame, a little real time passes and the clock jumps by a twentieth of the timeout.
    let slowly = move |frame| async move {
        tokio::time::sleep(Duration::from_millis(5)).await;
        tokio::time::pause();
        tokio::time::advance(timeout / 20).await;
        tokio::time::resume();
        frame
    };
    let mut frames = framed("ollama/m", &events("ollama/m"));
    frames.splice(..0, vec![frames[1].clone(); 40]);
    let began = tokio::time::Instant::now();
    let reply = streamed(move || stream::iter(frames).then(slowly)).await.unwrap();
    assert!(began.elapsed() > 2 * timeout);
    assert!(reply.latency_ms >= 200, "the latency is that of the whole stream");
}

#[tokio::test]
async fn a_stream_that_falls_silent_times_out() {
    let first = framed("ollama/m", &events("ollama/m")).remove(0);
    // With nothing more to come, the paused clock jumps to the deadline.
    let silence = || async {
        tokio::time::sleep(Duration::from_millis(5)).await;
        tokio::time::pause();
        std::future::pending().await
    };
    let outcome = streamed(move || stream::iter([first]).chain(stream::once(silence()))).await;
    assert!(outcome.unwrap_err().timed_out);
}

#[tokio::test]
async fn a_server_that_refuses_streams_is_asked_for_one_only_once() {
    let model = "openai-compatible/m";
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let answer = move |Json(body): Json<Value>| async move {
        let streams = body["stream"] == true || body.get("stream_options").is_some();
        log.lock().unwrap().push(streams);
        match streams {
            true => (StatusCode::BAD_REQUEST, Json(json!({"error": "Streaming is not supported"}))),
            false => (StatusCode::OK, Json(saying(model, "ok"))),
        }
    };
    let url = serve(Router::new().fallback(answer)).await;
    let connected = connect(&model.parse().unwrap(), endpoint(Some(url))).unwrap();
    for _ in 0..2 {
        assert_eq!(connected.complete(&Call::to(model).request).await.unwrap().text, "ok");
    }
    assert_eq!(*asked.lock().unwrap(), [true, false, false]);
    // This is about something else, so it is not asked again.
    Call::to(model).answered(400, json!({"error": "the upstream does not support it"})).error().await;
}
