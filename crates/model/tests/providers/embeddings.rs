//! Each provider's embeddings as an encoder.

use std::time::Duration;

use axum::Router;
use hivewright_model::{Encoded, Endpoint, Fault, ModelError, connect_encoder};
use serde_json::{Value, json};

use crate::mock::{KEY, Sent, canned, endpoint, serve};

async fn encode(
    model: &str,
    texts: &[&str],
    status: u16,
    body: Value,
) -> (Sent, Result<Encoded, ModelError>) {
    let (url, sent) = canned(status, vec![("retry-after", "7".into())], body.to_string()).await;
    let encoder = connect_encoder(&model.parse().unwrap(), endpoint(Some(url))).unwrap();
    let outcome = encoder.encode(&Vec::from_iter(texts.iter().map(|&text| text.to_owned()))).await;
    let mut sent = sent.lock().unwrap().clone();
    assert_eq!(sent.len(), 1, "an encoder makes one attempt");
    (sent.remove(0), outcome)
}

fn openai(embeddings: &[(u64, Value)]) -> Value {
    let data = embeddings.iter().map(|(index, values)| json!({"index": index, "embedding": values}));
    json!({"data": Value::from_iter(data), "usage": {"prompt_tokens": 9}})
}

#[tokio::test]
async fn each_provider_is_asked_in_its_own_format_and_gives_unit_vectors_in_order() {
    let asked = json!({"model": "m", "input": ["a", "b"], "encoding_format": "float"});
    let shuffled = openai(&[(1, json!([0, -2])), (0, json!([3.0, 4.0]))]);
    let part = |text| json!({"model": "models/m", "content": {"parts": [{"text": text}]}});
    for (model, path, header, request, reply) in [
        ("openai/m", "/embeddings", "authorization", asked.clone(), shuffled.clone()),
        ("openai-responses/m", "/embeddings", "authorization", asked.clone(), shuffled),
        (
            "openai-compatible/m",
            "/embeddings",
            "authorization",
            asked,
            json!({"data": [{"embedding": [3, 4]}, {"embedding": [0, -2]}], "usage": {"total_tokens": 9}}),
        ),
        (
            "gemini/models/m",
            "/v1beta/models/m:batchEmbedContents",
            "x-goog-api-key",
            json!({"requests": [part("a"), part("b")]}),
            json!({"embeddings": [{"values": [3, 4]}, {"values": [0, -2]}], "usageMetadata": {"promptTokenCount": 9}}),
        ),
        (
            "ollama/m",
            "/api/embed",
            "authorization",
            json!({"model": "m", "input": ["a", "b"], "truncate": true}),
            json!({"embeddings": [[3, 4], [0, -2]], "prompt_eval_count": 9}),
        ),
    ] {
        let (sent, outcome) = encode(model, &["a", "b"], 200, reply).await;
        assert_eq!((sent.path.as_str(), &sent.body), (path, &request));
        assert!(sent.headers[header].to_str().unwrap().ends_with(KEY), "{model}");
        assert_eq!(outcome.unwrap(), Encoded { vectors: vec![vec![0.6, 0.8], vec![0.0, -1.0]], tokens: 9 });
    }
}

#[tokio::test]
async fn long_texts_are_clipped_and_blank_ones_replaced() {
    let long = "語".repeat(100_000);
    let reply = openai(&[0, 1, 2].map(|index| (index, json!([1]))));
    for (model, characters) in [("openai/m", 1000), ("openai-compatible/m", 333)] {
        let (sent, _) = encode(model, &["", " \n", &long], 200, reply.clone()).await;
        assert_eq!(sent.body["input"], json!([".", ".", "語".repeat(characters)]));
    }
}

#[tokio::test]
async fn tokens_are_estimated_where_the_provider_gives_none() {
    let (_, outcome) =
        encode("gemini/m", &["nine byte"], 200, json!({"embeddings": [{"values": [1]}]})).await;
    assert_eq!(outcome.unwrap().tokens, 3);
}

#[tokio::test]
async fn no_texts_need_no_request() {
    let (url, sent) = canned(500, vec![], String::new()).await;
    let encoder = connect_encoder(&"openai/m".parse().unwrap(), endpoint(Some(url))).unwrap();
    assert_eq!(encoder.encode(&[]).await.unwrap(), Encoded { vectors: vec![], tokens: 0 });
    assert!(sent.lock().unwrap().is_empty());
}

#[tokio::test]
async fn unusable_embeddings_are_an_error_that_says_why() {
    let second = |index, values| openai(&[(0, json!([1, 0])), (index, values)]);
    for (reply, reason) in [
        (openai(&[(0, json!([1]))]), "1 embeddings for 2 texts"),
        (second(0, json!([1, 0])), "each text's index once"),
        (second(2, json!([1, 0])), "each text's index once"),
        (second(1, json!([1, 0, 0])), "differ in size, 2 and 3"),
        (second(1, json!([1, null])), "not a finite number"),
        (second(1, json!([1, 1e300])), "not a finite number"),
        (second(1, json!([0, 0])), "all zeros"),
        (json!({"data": [], "error": {"message": "no model is loaded"}}), "no model is loaded"),
        (json!(["a"]), "without a valid reply"),
    ] {
        let error = encode("openai/m", &["a", "b"], 200, reply).await.1.unwrap_err();
        assert!(
            error.fault == Fault::Outage && error.maybe_billed && error.message.contains(reason),
            "{error}"
        );
    }
}

#[tokio::test]
async fn failures_are_sorted_as_a_models_are_and_never_show_the_key() {
    for (status, message, fault) in [
        (401, "Incorrect API key", Fault::Setup),
        (404, "no such model", Fault::Setup),
        (429, "slow down", Fault::Outage),
        (400, "This model's maximum context length is 512 tokens", Fault::Prompt),
        (500, "input is too large to process. increase the physical batch size", Fault::Prompt),
    ] {
        let body = json!({"error": {"message": format!("{message}: {KEY}")}});
        let error = encode("openai-compatible/m", &["a"], status, body).await.1.unwrap_err();
        assert_eq!((error.fault, error.retry_after), (fault, Some(Duration::from_secs(7))), "{error}");
        assert!(error.message.contains(message) && !error.message.contains(KEY), "{error}");
    }
}

#[tokio::test]
async fn a_silent_provider_times_out() {
    let url = serve(Router::new().fallback(std::future::pending::<()>)).await;
    let impatient = Endpoint { timeout: Duration::from_millis(50), ..endpoint(Some(url)) };
    let encoder = connect_encoder(&"ollama/m".parse().unwrap(), impatient).unwrap();
    assert!(encoder.encode(&["a".into()]).await.unwrap_err().timed_out);
}

#[test]
fn a_provider_with_no_embeddings_is_refused_before_its_key_is_missed() {
    for (model, reason) in [
        ("anthropic/m", "anthropic has no embeddings"),
        ("deepseek/m", "deepseek has no embeddings"),
        ("local/m", "runs in this process"),
        ("openai/m", "set OPENAI_API_KEY"),
    ] {
        let error = connect_encoder(&model.parse().unwrap(), Endpoint::default()).err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
