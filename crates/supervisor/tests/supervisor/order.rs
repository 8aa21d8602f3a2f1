//! Duplicate, late and out-of-order events.

use serde_json::{Value, json};

use crate::*;

/// Few distinct times, so that many events tie.
fn any_event(random: &mut fastrand::Rng, start: Timestamp) -> Event {
    let state = random.choice([State::Waiting, State::Running, State::Complete, State::Failed]).unwrap();
    let at = start - minutes(random.i64(0..12));
    let mut word = |words: [&str; 3]| random.choice(words).unwrap().to_owned();
    let run = word(["1", "2", "3"]);
    let reason = word(["", "a", "b"]);
    let detail = word(["", "x", "y"]);
    let event =
        labelled(Event::new("test", "", run, at, state), &[("branch", &word(["main", "next", "old"]))]);
    Event {
        reason,
        detail,
        attempt: random.u32(1..3),
        health: random.choice([event.health, Health::Healthy, Health::Degraded]).unwrap(),
        started_at: random.bool().then(|| at - minutes(random.i64(0..5))),
        progress: random.bool().then(|| random.f64()),
        risk: random.choice([None, Some(Risk::Low), Some(Risk::High)]).unwrap(),
        metrics: random
            .bool()
            .then(|| ("rows".to_owned(), 5.0 + f64::from(random.u8(0..2))))
            .into_iter()
            .collect(),
        deleted: random.u8(0..40) == 0,
        ..event
    }
}

async fn state(rig: &Rig, name: &str) -> Value {
    let detail = rig.detail(name).await.unwrap();
    let open = detail.incidents.iter().filter(|incident| incident.resolved_at.is_none());
    let mut open: Vec<_> =
        open.map(|one| (one.kind, one.summary.replacen(name, "", 1), &one.evidence)).collect();
    open.sort();
    let status = &detail.status;
    json!([
        detail.runs,
        detail.labels,
        detail.metrics,
        open,
        status.state,
        status.health,
        status.reason,
        status.is_gone
    ])
}

#[tokio::test]
async fn any_order_with_any_repeats_gives_the_same_state() {
    let rig = Rig::new("").await;
    for seed in 0..25 {
        let mut random = fastrand::Rng::with_seed(seed);
        let events: Vec<Event> =
            (0..random.usize(1..20)).map(|_| any_event(&mut random, rig.now())).collect();
        let whole = format!("whole-{seed}");
        let piecemeal = format!("piecemeal-{seed}");
        rig.ingest(events.iter().map(|event| Event { name: whole.clone(), ..event.clone() }).collect())
            .await
            .unwrap();
        let mut jumbled: Vec<&Event> = events.iter().chain(events.iter().filter(|_| random.bool())).collect();
        random.shuffle(&mut jumbled);
        for event in jumbled {
            rig.send(Event { name: piecemeal.clone(), ..event.clone() }).await;
        }
        assert_eq!(state(&rig, &whole).await, state(&rig, &piecemeal).await, "seed {seed}");
    }
}

#[tokio::test]
async fn old_runs_become_a_summary_that_a_replay_does_not_change() {
    let rig = Rig::new("").await;
    let mut events = Vec::new();
    for run in 0..50 {
        rig.wait(10);
        events.push(rig.event("load", run, if run == 3 { State::Failed } else { State::Complete }));
    }
    rig.ingest(events.clone()).await.unwrap();
    rig.ingest(events).await.unwrap();
    let detail = rig.detail("load").await.unwrap();
    let earlier = detail.earlier.unwrap();
    assert_eq!((detail.runs.len(), earlier.runs, earlier.failed), (20, 30, 1));
}

#[tokio::test]
async fn an_old_failure_that_arrives_late_opens_nothing() {
    let rig = Rig::new("").await;
    let late = rig.event("load", 1, State::Failed);
    rig.wait(5);
    rig.tell("load", 2, State::Complete).await;
    rig.send(late).await;
    assert_eq!(rig.kinds().await, []);
}

#[tokio::test]
async fn events_that_name_no_run_are_paired_by_time() {
    let rig = Rig::new("").await;
    for state in [State::Running, State::Failed, State::Running, State::Running, State::Complete] {
        rig.wait(1);
        rig.tell("load", "", state).await;
        rig.tell("load", "", state).await;
    }
    let runs = rig.detail("load").await.unwrap().runs;
    assert_eq!(runs.iter().map(|run| run.duration().unwrap()).collect::<Vec<_>>(), [minutes(1), minutes(2)]);
}

#[tokio::test]
async fn an_event_from_the_future_is_refused_with_its_whole_batch() {
    let rig = Rig::new("").await;
    let ahead = Event { at: rig.now() + minutes(120), ..rig.event("b", 1, State::Complete) };
    let error = rig.ingest(vec![rig.event("a", 1, State::Complete), ahead]).await.unwrap_err();
    assert!(error.to_string().contains("clock"), "{error}");
    assert!(rig.workflows(None, 10).await.unwrap().is_empty());
}
