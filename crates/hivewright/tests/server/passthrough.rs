//! Requests that are for no skill, and go to a provider as they are.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::harness::{Server, TOKEN};
use crate::mock::{self, Provider, Received, says_green};
use crate::protocols::{ALL, CHAT, MESSAGES, ask, question};
use crate::support::user::User;
use crate::wire::Wire;

const OTHER_KEY: &str = "sk-other-7d2e91c4";
const SOUND: &[u8] = b"ID3\x00\xff\xfe";

fn answers(request: &Received) -> Response {
    match request.path.as_str() {
        "/v1/embeddings" => Json(json!({ "data": [], "usage": { "prompt_tokens": 1000 } })).into_response(),
        "/v1/audio/speech" => {
            ([("content-type", "audio/mpeg"), ("set-cookie", "a=b")], SOUND).into_response()
        }
        "/v1/audio/transcriptions" => Json(json!({ "text": "lime" })).into_response(),
        _ => match request.json()["model"].as_str() {
            Some("slow") => mock::events(mock::unfinished("data: first\n\n".into())),
            Some("locked") => (StatusCode::UNAUTHORIZED, OTHER_KEY).into_response(),
            Some("busy") => {
                (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")], Json(json!({ "own": "words" })))
                    .into_response()
            }
            _ => says_green(request),
        },
    }
}

fn user_with(other: &Provider, settings: &str) -> User {
    let user = User::with_skill(|_| Ok("from the skill".into()));
    let url = &other.url;
    let provider =
        format!("[providers.other]\nkind = 'openai-compatible'\nbase_url = '{url}'\nkey_env = 'OTHER_KEY'");
    user.write("hivewright.toml", format!("{settings}\n[gateway]\npassthrough = 'other'\n{provider}"));
    user
}

fn serve(user: &User) -> Server<'_> {
    user.serve(&[("OTHER_KEY", OTHER_KEY)])
}

fn embed(server: &Server<'_>, model: &str) -> crate::harness::Response {
    server.post("/v1/embeddings", json!({ "model": model, "input": "lime" }))
}

fn transcribe(server: &Server<'_>, model: &str) -> (Vec<u8>, crate::harness::Response) {
    let field = |name: &str| format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
    let rest = format!("\r\n{}{model}\r\n--edge--\r\n", field("model"));
    let form = [field("file").as_bytes(), SOUND, rest.as_bytes()].concat();
    let headers = [("x-api-key", TOKEN), ("content-type", "multipart/form-data; boundary=edge")];
    (form.clone(), server.send("POST", "/s/colour/v1/audio/transcriptions", &headers, form))
}

#[test]
fn passthrough_is_off_until_it_is_set_and_a_wrong_provider_is_an_error_at_the_start() {
    let user = User::with_skill(|_| panic!("nothing is passed on"));
    assert!(embed(&user.serve(&[]), "small").json(404).to_string().contains("[gateway] passthrough"));
    user.write("hivewright.toml", "[gateway]\npassthrough = 'nobody'");
    user.refused(&["serve", "--listen", "127.0.0.1:0"], "[gateway] passthrough: there is no provider");
}

#[test]
fn another_models_request_goes_on_unchanged_with_the_providers_key_and_never_ours() {
    let other = Provider::new(answers);
    let user = user_with(&other, "");
    let server = serve(&user);
    let bearer = format!("Bearer {TOKEN}");
    let headers =
        [("authorization", &*bearer), ("x-api-key", TOKEN), ("x-copy", TOKEN), ("anthropic-beta", "a")];
    for path in ALL {
        let body = question(path, json!({ "model": "gpt-4o", "previous_response_id": "resp_1" })).to_string();
        assert_eq!(server.send("POST", path, &headers, body.clone()).json(200)["model"], "m");
        let received = other.received().pop().unwrap();
        assert_eq!((received.path.as_str(), &received.body[..]), (path, body.as_bytes()));
        assert_eq!(received.headers["authorization"], format!("Bearer {OTHER_KEY}"));
        assert!(
            received.headers["anthropic-beta"] == "a" && !format!("{:?}", received.headers).contains(TOKEN)
        );
    }
    for (path, model) in [(CHAT, "colour"), (CHAT, "skill/colour"), ("/s/colour/v1/messages", "gpt-4o")] {
        assert!(ask(&server, path, json!({ "model": model })).text().contains("from the skill"));
    }
    assert_eq!(ask(&server, CHAT, json!({ "model": "skill/none" })).status, 404);
    assert_eq!(server.ask("wrong", "POST", "/v1/embeddings", r#"{"model": "small"}"#).status, 401);
    assert_eq!(server.post("/v1/audio/..%2F..%2Fkeys", json!({ "model": "a" })).status, 400);
    assert_eq!(other.received().len(), 3);
    assert_eq!(server.get("/api/v1/tasks")["items"].as_array().unwrap().len(), 3);
}

#[test]
fn sounds_forms_streams_and_errors_pass_through() {
    let other = Provider::new(answers);
    let user = user_with(&other, "");
    let server = serve(&user);
    let speech = server.post("/v1/audio/speech", json!({ "model": "voice", "input": "lime" }));
    assert!(speech.bytes == SOUND && speech.headers["content-type"] == "audio/mpeg");
    assert!(!speech.headers.contains_key("set-cookie"));
    let (form, transcribed) = transcribe(&server, "ear");
    assert_eq!(transcribed.json(200)["text"], "lime");
    assert_eq!(other.received().pop().unwrap().body, form);

    // It never ends, so this returns only if pieces are passed on as they come.
    Wire::post(&server, CHAT, question(CHAT, json!({ "model": "slow" })).to_string().as_bytes())
        .read_until("first");

    let busy = ask(&server, MESSAGES, json!({ "model": "busy" }));
    assert!(busy.json(429) == json!({ "own": "words" }) && busy.headers["retry-after"] == "7");
    let locked = ask(&server, CHAT, json!({ "model": "locked" })).json(502).to_string();
    assert!(locked.contains("this server's key") && !locked.contains(OTHER_KEY), "{locked}");
}

#[test]
fn the_days_budget_counts_what_the_provider_reports_and_stops_more() {
    let other = Provider::new(answers);
    let prices = "[prices]\n'other/small' = { input = 2, output = 0 }\n'other/ear' = { input = 0, output = 0 }\n\
                  'other/big' = { input = 0, output = 1000 }\n'openai-compatible/scripted' = { input = 0, output = 0 }";
    let user = user_with(&other, &format!("[budget.day]\ncalls = 3\nusd = 10\n{prices}"));
    let server = serve(&user);
    for unpriced in [embed(&server, "large"), transcribe(&server, "large").1] {
        assert!(unpriced.json(400).to_string().contains("unless other/large has a price"));
    }
    embed(&server, "small").json(200);
    transcribe(&server, "ear").1.json(200);
    assert_eq!(ask(&server, CHAT, json!({ "model": "big", "stream": true })).status, 200);
    let today: Value = server.get("/api/v1/usage")["days"][0].take();
    assert_eq!(json!([today["calls"], today["tokens"], today["usd"]]), json!([3, 1107, 0.009]));
    assert_eq!(embed(&server, "small").status, 429);
    assert_eq!(other.received().len(), 3);
}

#[test]
fn a_write_to_the_cache_is_charged_by_how_long_it_is_kept() {
    let other = Provider::new(|_| {
        Json(json!({ "usage": { "input_tokens": 0, "cache_creation_input_tokens": 1_000_000 } }))
            .into_response()
    });
    let user = user_with(&other, "[prices]\n'other/big' = { input = 4, output = 0 }");
    user.write("hivewright.toml", user.read("hivewright.toml").replace("openai-compatible", "anthropic"));
    let server = serve(&user);
    let spent_after = |mark: Value| {
        let system = json!([{ "type": "text", "cache_control": mark, "text": "1h" }]);
        ask(&server, MESSAGES, json!({ "model": "big", "system": system })).json(200);
        server.get("/api/v1/usage")["days"][0]["usd"].take()
    };
    assert_eq!(spent_after(json!({ "type": "ephemeral" })), 5.0);
    assert_eq!(spent_after(json!({ "type": "ephemeral", "ttl": "1h" })), 5.0 + 8.0);
}
