//! Keeping secrets out of events, and checking the secret that a webhook comes with.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hivewright_supervisor::sources::{redact, verify};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use crate::read;

#[test]
fn secrets_are_removed_and_the_words_around_them_stay() {
    let token = format!("ghp_{}", "a1".repeat(18));
    let cases = [
        ("postgres://app:p@ss@db:5432/shop", "postgres://app:[redacted]@db:5432/shop"),
        ("DB_PASSWORD=plum retry=3", "DB_PASSWORD=[redacted] retry=3"),
        (r#"{"apiKey": "two \"words", "n": 1}"#, r#"{"apiKey": [redacted], "n": 1}"#),
        (r#"{\"client_secret\":\"two words\"}"#, r#"{\"client_secret\":[redacted]}"#),
        ("curl -H 'Authorization: Basic cGx1bQ==' x", "curl -H 'Authorization: [redacted]' x"),
        ("login --password plum --user me", "login --password [redacted] --user me"),
        ("GET /blob?sv=1&sig=plum&x=2", "GET /blob?sv=1&sig=[redacted]&x=2"),
        ("pass\u{1b}[0;31mword: plum\r\n", "password: [redacted]\n"),
        (&format!("使用{token} failed"), "使用[redacted] failed"),
        ("a -----BEGIN RSA PRIVATE KEY-----\nplum\n-----END RSA PRIVATE KEY----- b", "a [redacted] b"),
        ("cut off -----BEGIN PRIVATE KEY-----\nplum", "cut off [redacted]"),
    ];
    for (text, expected) in cases {
        assert_eq!(redact(text), expected);
        assert_eq!(redact(expected), expected);
    }
}

#[test]
fn ordinary_log_text_is_left_alone() {
    for text in [
        "secret \"tls\" not found",
        "max_tokens=100 at https://example.com:8443/a@b",
        "default/pod/sk-learn-trainer-5fddcf7688-djjfc",
        "commit 3484a3fb816e0859fd6e1cea078d76385ff50625",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn no_field_of_an_event_keeps_a_secret() {
    let alert = json!({"labels": {"alertname": "Down", "target": "https://u:plum@db", "api_key": "plum"},
        "annotations": {"summary": "token=plum", "description": "password: plum"}});
    let events = read("alertmanager", &[json!({"status": "firing", "alerts": [alert]})]);
    assert_eq!(events[0].labels["target"].split(' ').next(), Some("https://u:[redacted]@db"));
    assert!(!format!("{events:?}").contains("plum"));
}

fn passes(format: &str, secret: &str, headers: &[(&str, &str)], body: &str) -> bool {
    let header =
        |name: &str| headers.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
    verify(format, secret, &header, body.as_bytes()).is_ok()
}

/// The example in GitHub's "Validating webhook deliveries".
#[test]
fn githubs_published_signature_passes_only_with_its_body_and_secret() {
    let secret = "It's a Secret to Everybody";
    let signed =
        [("x-hub-signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")];
    assert!(passes("github", secret, &signed, "Hello, World!"));
    assert!(!passes("github", secret, &signed, "Hello, World?"));
    assert!(!passes("github", "another", &signed, "Hello, World!"));
    assert!(!passes("github", secret, &[("authorization", &format!("Bearer {secret}"))], "Hello, World!"));
}

#[test]
fn a_token_must_match_whole_and_an_empty_secret_matches_nothing() {
    for (format, name, scheme) in [("gitlab", "x-gitlab-token", ""), ("dbt", "authorization", "bearer ")] {
        let given =
            |secret: &str, token: &str| passes(format, secret, &[(name, &format!("{scheme}{token}"))], "");
        assert!(given("plum", "plum"));
        assert!(!given("plum", "plu") && !given("plum", "plums") && !given("", ""));
        assert!(!passes(format, "plum", &[], ""));
    }
}

#[test]
fn gitlabs_signature_must_be_recent_and_cover_the_body() {
    let delivered = |age: i64, body: &str| {
        let time = (jiff::Timestamp::now().as_second() - age).to_string();
        let mac =
            Hmac::<sha2::Sha256>::new_from_slice(b"plum").unwrap().chain_update(format!("id.{time}.{{}}"));
        let signatures = format!("v1,b2xk v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
        let headers =
            [("webhook-id", "id"), ("webhook-timestamp", &time), ("webhook-signature", &signatures)];
        passes("gitlab", "whsec_cGx1bQ==", &headers, body)
    };
    assert!(delivered(0, "{}"));
    assert!(!delivered(0, "[]") && !delivered(3600, "{}"));
}
