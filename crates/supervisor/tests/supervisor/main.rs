//! The Supervisor on a store of its own, by a clock that the test moves.
#![allow(clippy::unwrap_used)]

mod actions;
mod bounds;
mod explaining;
mod incidents;
mod kubernetes;
mod order;
mod own_skills;
mod runbooks;
mod running;
mod time;
mod together;
mod truth;
mod vanished;

use std::sync::{Arc, Mutex};

use hivewright_store::{Actor, Store};
use hivewright_supervisor::event::{Event, Health, Risk, State};
use hivewright_supervisor::{ActionRun, Advice, Error, Incident, Kind, Phase, Supervisor};
use jiff::{SignedDuration, Timestamp};

struct Rig {
    supervisor: Supervisor,
    store: Store,
    clock: Arc<Mutex<Timestamp>>,
    folder: tempfile::TempDir,
}

impl std::ops::Deref for Rig {
    type Target = Supervisor;

    fn deref(&self) -> &Supervisor {
        &self.supervisor
    }
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

fn person() -> Actor {
    Actor::Person("tester".into())
}

/// In the settings, `DIR` stands for the rig's folder.
fn supervisor(
    store: &Store,
    clock: &Arc<Mutex<Timestamp>>,
    folder: &tempfile::TempDir,
    settings: &str,
) -> Result<Supervisor, Error> {
    let clock = clock.clone();
    let settings = settings.replace("DIR", folder.path().to_str().unwrap());
    Ok(Supervisor::new(store.clone(), toml::from_str(&settings).unwrap())?
        .with_clock(move || *clock.lock().unwrap()))
}

impl Rig {
    async fn new(settings: &str) -> Self {
        Self::at("2026-03-02T00:00:00Z", settings).await
    }

    async fn at(now: &str, settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let clock = Arc::new(Mutex::new(time(now)));
        let store = Store::sqlite(&folder.path().join("state.db")).await.unwrap();
        Self { supervisor: supervisor(&store, &clock, &folder, settings).unwrap(), store, clock, folder }
    }

    /// Another process on the same store.
    fn another(&self, settings: &str) -> Result<Supervisor, Error> {
        supervisor(&self.store, &self.clock, &self.folder, settings)
    }

    fn now(&self) -> Timestamp {
        *self.clock.lock().unwrap()
    }

    fn wait(&self, count: i64) {
        *self.clock.lock().unwrap() += minutes(count);
    }

    fn set(&self, now: &str) {
        *self.clock.lock().unwrap() = time(now);
    }

    fn event(&self, name: &str, run: impl ToString, state: State) -> Event {
        Event::new("test", name, run.to_string(), self.now(), state)
    }

    async fn send(&self, event: Event) {
        self.ingest(vec![event]).await.unwrap();
    }

    async fn tell(&self, name: &str, run: impl ToString, state: State) {
        self.send(self.event(name, run, state)).await;
    }

    /// A whole run, which takes this many minutes.
    async fn run_for(&self, name: &str, count: i64, end: State) {
        let run = self.now();
        self.tell(name, run, State::Running).await;
        self.wait(count);
        self.tell(name, run, end).await;
    }

    /// The open incidents after a tick.
    async fn open(&self) -> Vec<Incident> {
        self.tick().await.unwrap();
        let mut open = self.incidents(false, 500).await.unwrap();
        open.sort_by_key(|incident| (incident.workflow.clone(), incident.kind));
        open
    }

    async fn kinds(&self) -> Vec<Kind> {
        self.open().await.iter().map(|incident| incident.kind).collect()
    }

    /// The action that is open, or else the latest, after a tick.
    async fn action_run(&self) -> ActionRun {
        self.tick().await.unwrap();
        self.actions(true, 1).await.unwrap().remove(0)
    }

    async fn decide(&self, action_run: &ActionRun, approved: bool) {
        self.store
            .decide_approval(action_run.approval.as_ref().unwrap(), approved, &person(), "seen")
            .await
            .unwrap();
    }

    async fn audited(&self) -> Vec<String> {
        self.store.audit(1000).await.unwrap().into_iter().map(|entry| entry.action).collect()
    }

    /// What commands have written to `DIR/log`.
    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}

fn labelled(event: Event, labels: &[(&str, &str)]) -> Event {
    Event { labels: labels.iter().map(|&(key, value)| (key.into(), value.into())).collect(), ..event }
}

/// A server on loopback, and its address.
async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}
