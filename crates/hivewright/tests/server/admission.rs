//! Large and slow bodies.

use serde_json::json;

use crate::harness::{Server, TOKEN};
use crate::mock::{Provider, says_green, user_with};
use crate::protocols::{ALL, CHAT, ask, question};
use crate::support::wait::eventually;
use crate::wire::Wire;

const MIB: usize = 1 << 20;

fn metric(server: &Server<'_>, name: &str) -> f64 {
    let metrics = server.ask(TOKEN, "GET", "/metrics", "");
    let line = metrics.text().lines().find_map(|line| line.strip_prefix(&format!("hivewright_{name}")));
    line.unwrap().rsplit(' ').next().unwrap().parse().unwrap()
}

/// The server's limit is the kernel's, and its peak is read from `/proc`.
#[cfg(target_os = "linux")]
#[test]
fn sixty_four_requests_of_14_mib_at_once_leave_a_server_up_under_a_cap_of_2_gib() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use axum::body::Body;
    use axum::response::IntoResponse;

    use crate::protocols::turns_field;

    const CAP: u64 = 2 << 30;
    let (release, released) = tokio::sync::watch::channel(false);
    // A large request keeps its memory until every other has been taken or refused.
    let provider = Provider::new(move |request| {
        if request.body.len() < MIB {
            return says_green(request);
        }
        let mut released = released.clone();
        let reply = async move {
            let reply =
                json!({ "choices": [{ "message": { "content": "green" }, "finish_reason": "stop" }] });
            released.wait_for(|released| *released).await.map(|_| reply.to_string())
        };
        Body::from_stream(futures::stream::once(reply)).into_response()
    });
    let user = user_with("[budget.task]\ntokens = 100_000_000");
    let server = provider.serve(&user);
    rlimit::prlimit(server.id() as i32, rlimit::Resource::DATA, Some((CAP, CAP)), None).unwrap();

    let turns =
        [("user", "a lime, ".repeat(14 * MIB / 8)), ("assistant", "And?".into()), ("user", "lime".into())];
    let turns = turns.map(|(role, content)| json!({ "role": role, "content": content }));
    let bodies = ALL.map(|path| question(path, json!({ turns_field(path): turns })).to_string());
    let ended = AtomicUsize::new(0);
    let url = &server.url;
    let replies: Vec<(u16, String)> = std::thread::scope(|scope| {
        // If an assertion fails, this lets the threads end.
        let release = release;
        let send = |n: usize| {
            let reply = Wire::send(url, ALL[n % 3], bodies[n % 3].as_bytes(), n % 2 == 1).finish();
            ended.fetch_add(1, Ordering::Relaxed);
            reply
        };
        let threads = Vec::from_iter((0..64).map(|n| scope.spawn(move || send(n))));
        eventually(|| (ended.load(Ordering::Relaxed) + provider.received().len() == 64).then_some(()));
        ask(&server, CHAT, json!({})).json(200);
        assert!(metric(&server, "request_memory_bytes") > (14 * MIB) as f64);
        release.send_replace(true);
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    let (served, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|(status, _)| *status == 200);
    assert!(
        refused.iter().all(|(status, reply)| *status == 429 && reply.contains("retry-after: 1")),
        "{refused:?}"
    );
    assert!(!served.is_empty() && !refused.is_empty());
    assert_eq!(metric(&server, "requests_refused_for_memory_total"), refused.len() as f64);
    assert_eq!(metric(&server, "request_memory_bytes"), 0.0);
    assert_eq!(Wire::post(&server, CHAT, bodies[0].as_bytes()).finish().0, 200);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    let peak = peak.parse::<usize>().unwrap() >> 10;
    println!("{} of 64 were served, with a peak of {peak} MiB", served.len());
    assert!(peak < 1024, "{peak} MiB");
}

#[test]
fn a_body_that_would_take_more_memory_than_there_is_gets_413_on_any_route() {
    let provider = Provider::new(says_green);
    let user = user_with("[server]\nrequest_memory_mb = 16");
    let server = provider.serve(&user);
    let zeros = question(CHAT, json!({ "context": vec![0; 100_000] })).to_string();
    let long = "a".repeat(4 * MIB);
    for (path, body) in [
        (CHAT, &zeros),
        ("/api/v1/tasks", &zeros),
        ("/api/v1/uploads", &long),
        ("/api/v1/skills/colour/cases", &long),
        ("/v1/audio/transcriptions", &long),
    ] {
        for is_chunked in [false, true] {
            let (status, reply) = Wire::send(&server.url, path, body.as_bytes(), is_chunked).finish();
            assert!(status == 413 && reply.contains("request_memory_mb"), "{path}: {reply}");
        }
    }
    // The same bytes in a string are one value.
    ask(&server, CHAT, json!({ "context": "0,".repeat(100_000) })).json(200);
    assert_eq!(metric(&server, "request_memory_bytes"), 0.0);
}

#[test]
fn a_client_that_sends_all_before_it_reads_gets_to_read_its_refusal() {
    let user = user_with("[server]\nrequests_per_minute = 1");
    let server = user.serve(&[]);
    let body = vec![b' '; 20 * MIB];
    assert_eq!([(); 2].map(|()| Wire::post(&server, CHAT, &body).finish().0), [413, 429]);
}

#[test]
fn a_body_that_falls_silent_gets_408_and_gives_its_memory_back() {
    let user = user_with("[server]\nbody_timeout_seconds = 1");
    let server = user.serve(&[]);
    let silent = [CHAT, "/api/v1/tasks", "/api/v1/uploads", "/sign-in"].map(|path| {
        let mut wire = Wire::begin(&server.url, path, "content-length: 1000");
        wire.write(b"{");
        wire
    });
    assert_eq!(silent.map(|wire| wire.finish().0), [408; 4]);
    assert_eq!(metric(&server, "request_memory_bytes"), 0.0);
}
