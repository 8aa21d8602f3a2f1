use axum::extract::RawQuery;
use hivewright_core::Invalid;
use hivewright_supervisor::event::Event;
use hivewright_supervisor::sources::prometheus::{Settings, query};
use serde_json::{Value, json};

use crate::{now, rows};

async fn ask(reply: Value, token_env: Option<&str>) -> Result<Vec<Event>, Invalid> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let url = format!("http://{}/", listener.local_addr().expect("an address"));
    let answer = |RawQuery(query): RawQuery| async move {
        assert_eq!(query.as_deref(), Some("query=a%2Bb"));
        reply.to_string()
    };
    let routes = axum::Router::new().route("/api/v1/query", axum::routing::get(answer));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let settings = json!({"name": "disk", "url": url, "query": "a+b", "above": 0.9, "below": 0.1, "token_env": token_env});
    let settings: Settings = serde_json::from_value(settings).expect("settings");
    query(&reqwest::Client::builder().no_proxy().build().expect("a client"), &settings, now()).await
}

fn result(kind: &str, result: Value) -> Value {
    json!({"status": "success", "data": {"resultType": kind, "result": result}})
}

fn vector(values: &[&str]) -> Value {
    let series =
        values.iter().enumerate().map(|(n, value)| json!({"metric": {"n": n}, "value": [1.5, value]}));
    result("vector", series.collect())
}

#[tokio::test]
async fn each_series_is_judged_against_the_limits() {
    let events = ask(vector(&["0.5", "0.95", "0", "NaN", "+Inf"]), None).await.unwrap();
    assert_eq!(
        rows(&events),
        [
            "disk{n=0} running healthy",
            "disk{n=1} running degraded 0.95 is above 0.9",
            "disk{n=2} running degraded 0 is below 0.1",
            "disk{n=3} running progressing the value is not a number",
            "disk{n=4} running degraded inf is above 0.9"
        ]
    );
    assert_eq!((events[0].metrics["value"], events[3].metrics.len()), (0.5, 0));
    assert_eq!(
        rows(&ask(result("scalar", json!([1.5, "0.5"])), None).await.unwrap()),
        ["disk running healthy"]
    );
}

#[tokio::test]
async fn a_reply_that_cannot_be_used_is_refused_with_the_cause() {
    let cases = [
        (json!({"status": "error", "error": "parse error at char 2"}), None, "parse error at char 2"),
        (json!("a sign-in page"), None, "not a query result"),
        (result("matrix", json!([])), None, "is a matrix"),
        (
            result("vector", json!([{"metric": {}, "histogram": [1.5, {"count": "3"}]}])),
            None,
            "holds histograms",
        ),
        (vector(&["1"; 1001]), None, "1001 series"),
        (json!("x".repeat(3 << 20)), None, "larger than 2 MiB"),
        (vector(&[]), Some("HIVEWRIGHT_TEST_UNSET"), "HIVEWRIGHT_TEST_UNSET is not set"),
    ];
    for (reply, token_env, cause) in cases {
        let error = ask(reply, token_env).await.unwrap_err().0;
        assert!(error.contains(cause) && error.contains("\"disk\""), "{error}");
    }
}
