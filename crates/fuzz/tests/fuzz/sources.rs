//! Other systems' payloads, and the secrets in them.

use fastrand::Rng;
use hivewright_supervisor::sources::{bounded, inspect, redact};
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::{fuzz, mutate};

fn is_read(format: &str, text: &str) -> bool {
    let Ok(events) = inspect(format, text.as_bytes(), Timestamp::constant(1_790_000_000, 0)) else {
        return false;
    };
    for event in &events {
        assert!(event.name.chars().count() <= 256 && event.reason.chars().count() <= 200, "{event:?}");
        assert!(event.detail.chars().count() <= 2000 && !event.detail.contains(['\0', '\x1b']), "{event:?}");
        assert_eq!(bounded(event.clone()), *event);
    }
    !events.is_empty()
}

#[test]
fn a_damaged_payload_gives_events_within_their_limits() {
    let samples: Map<String, Value> = serde_json::from_str(include_str!("payloads.json")).unwrap();
    for (format, documents) in &samples {
        assert!(
            documents.as_array().unwrap().iter().all(|one| is_read(format, &one.to_string())),
            "{format}"
        );
    }
    let make = |rng: &mut Rng| {
        let (format, documents) = rng.choice(&samples).unwrap();
        (format, mutate::json_text(rng, documents.as_array().unwrap()))
    };
    fuzz(1000, make, |(format, text)| is_read(format, text));
}

#[test]
fn damaged_yaml_gives_events_within_their_limits() {
    let pod = "---\nkind: Pod\nmetadata: &a {name: web, namespace: shop}\nspec: *a\nstatus:\n  phase: Running\n  \
               containerStatuses:\n  - state:\n      waiting: {reason: CrashLoopBackOff, message: \"back-off\"}\n";
    fuzz(300, |rng| mutate::text(rng, &[pod]), |text| is_read("kubernetes", text));
}

#[test]
fn a_secret_is_removed_whatever_stands_around_it() {
    const SECRET: &str = "plumPLUM0123456789ab";
    let noise =
        ["password=\"a b\" --token c", "https://u:p@host/?sig=1&key=2", r#"{\"api_key\": \"x\"} [redacted]"#];
    let forms = ["password=", "Authorization: Basic ", "Bearer ", "ghp_", "--api-key "];
    let make = |rng: &mut Rng| {
        let [before, after] = [(); 2].map(|()| mutate::text(rng, &noise));
        format!("{before}\n{}{SECRET}\n{after}", mutate::pick(rng, &forms))
    };
    fuzz(1000, make, |text| {
        let clean = redact(text);
        assert!(!clean.contains(SECRET) && !clean.contains('\x1b'), "{clean:?}");
        true
    });
}
