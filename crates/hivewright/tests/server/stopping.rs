//! A stop that finds requests still under way when the grace period is over.

use axum::response::IntoResponse;
use serde_json::json;

use crate::mock::{self, Provider, chunk, unfinished, user_with};
use crate::protocols::{ALL, CHAT, MESSAGES, RESPONSES, question};
use crate::support::script::{builder, text};
use crate::support::wait::eventually;
use crate::wire::Wire;

const NO_GRACE: &str = "[server]\ngrace_seconds = 0";

fn never_finishes() -> Provider {
    Provider::new(|request| match request.json()["stream"] == true {
        true => mock::events(unfinished(chunk(&json!({ "content": "greeni" })))),
        false => unfinished("{".into()).into_response(),
    })
}

fn task_in(response: &str) -> &str {
    let from = &response[response.rfind("(task_").unwrap() + 1..];
    from.split_once(')').unwrap().0
}

#[test]
fn each_request_gets_its_protocols_error_and_leaves_a_task_that_takes_feedback() {
    let provider = never_finishes();
    let user = user_with(NO_GRACE);
    let mut server = provider.serve(&user);
    let send = |path, more| Wire::post(&server, path, question(path, more).to_string().as_bytes());
    let whole = ALL.map(|path| send(path, json!({})));
    let mut streams = ALL.map(|path| send(path, json!({ "stream": true })));
    streams.iter_mut().for_each(|stream| stream.read_until("greeni"));
    eventually(|| (provider.received().len() == 6).then_some(()));
    assert!(server.stop());

    let server = provider.serve(&user);
    let errors = [r#""type":"server_error""#, r#""code":"server_error""#, r#""type":"overloaded_error""#];
    for (wires, status) in [(whole, 503), (streams, 200)] {
        for ((wire, path), error) in wires.into_iter().zip(ALL).zip(errors) {
            let (got, response) = wire.finish();
            assert!(
                got == status && response.contains(error) && response.contains("the server stopped"),
                "{response}"
            );
            assert_eq!(response.contains("event: error"), status == 200 && path != CHAT, "{response}");
            assert_eq!(
                response.contains("response.failed"),
                status == 200 && path == RESPONSES,
                "{response}"
            );
            let address = format!("/api/v1/tasks/{}", task_in(&response));
            let task = server.get(&address);
            // It is not the version's doing, so no canary holds it against that.
            assert_eq!(json!([task["status"], task["failure"]]), json!(["failed", null]));
            let rated = server.post(&format!("{address}/feedback"), json!({ "expected": "green" })).json(200);
            assert_eq!(rated["case"]["input"], "lime");
        }
    }
}

#[test]
fn a_request_that_waits_for_a_worker_is_told_that_its_task_goes_on() {
    let provider = never_finishes();
    let user = builder("write_file", |_| panic!("the wrong provider was asked"));
    user.write("hivewright.toml", NO_GRACE);
    let mut server = provider.serve(&user);
    let waiting =
        Wire::post(&server, CHAT, question(CHAT, json!({ "model": "build" })).to_string().as_bytes());
    eventually(|| provider.received().pop());
    assert!(server.stop());
    let (_, response) = waiting.finish();
    assert!(response.contains("goes on") && response.contains("x-should-retry: false"), "{response}");
    assert_eq!(text(&user.ok(&["task", "show", task_in(&response)])["status"]), "running");
}

#[test]
fn a_stream_that_is_passed_through_ends_with_an_error_event() {
    let provider = never_finishes();
    let user = user_with(&format!("{NO_GRACE}\n[gateway]\npassthrough = 'openai-compatible'"));
    let mut server = provider.serve(&user);
    let request = question(MESSAGES, json!({ "model": "other", "stream": true }));
    let mut stream = Wire::post(&server, MESSAGES, request.to_string().as_bytes());
    stream.read_until("greeni");
    assert!(server.stop());
    assert!(stream.finish().1.contains("event: error\ndata: {\"type\":\"error\""));
}
