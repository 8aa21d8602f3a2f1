//! Chat requests under load, with every reply checked.

use std::collections::HashSet;
use std::future::ready;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::task::JoinSet;

use crate::hive::{Hive, is_zero};
use crate::http::{Connection, request};
use crate::model::{self, Model, Reply};
use crate::process::Server;

pub(crate) const INSTRUCTIONS: &str = "You answer the customers of an online shop. Be brief and polite, say what \
    will happen next and when, and promise no refund unless the message shows that one is due.";
const QUESTION: &str = "I ordered a kettle nine days ago, and the tracking page has said 'label created' ever \
    since. Could you find out where it is? I need it by Friday.";
const ANSWER: &str = "Sorry for the wait. I have asked the carrier to trace your kettle, and will write again by \
    tomorrow lunchtime.";
const LAST_WORD: &str = "lunchtime.";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Plain,
    Streamed,
}

impl Form {
    pub(crate) const BOTH: [Self; 2] = [Self::Plain, Self::Streamed];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Streamed => "streamed",
        }
    }
}

/// The model's side of the conversation, made once.
pub(crate) fn replies() -> impl Fn(&model::Request) -> Reply {
    let plain = model::text(ANSWER);
    let streamed = model::stream(ANSWER);
    move |request| if request.stream { streamed.clone() } else { plain.clone() }
}

pub(crate) fn instant_model() -> Result<Model> {
    let reply = replies();
    Model::start(move |request| ready(reply(&request)))
}

/// One request, to be sent again and again.
#[derive(Clone)]
pub(crate) struct Chat {
    pub(crate) address: SocketAddr,
    request: Vec<u8>,
    form: Form,
}

impl Chat {
    /// Hivewright adds a skill's instructions itself. Others are sent them, so that the model gets the same.
    pub(crate) fn new(address: SocketAddr, token: &str, model: &str, form: Form) -> Self {
        let messages = [
            json!({"role": "system", "content": INSTRUCTIONS}),
            json!({"role": "user", "content": QUESTION}),
        ];
        let messages = &messages[usize::from(model.starts_with("skill/"))..];
        let body = json!({"model": model, "messages": messages, "stream": form == Form::Streamed});
        Self { address, request: request("/v1/chat/completions", token, Some(&body)), form }
    }

    pub(crate) fn with_skill(hive: &Hive, server: &Server, form: Form) -> Self {
        Self::new(server.address, &hive.token, &format!("skill/{}", hive.skill), form)
    }

    /// Returns the reply's id.
    pub(crate) async fn send(&self, connection: &mut Connection) -> Result<String> {
        let reply = connection.ask(&self.request).await?;
        let has_ended = self.form == Form::Plain || reply.trim_end().ends_with("data: [DONE]");
        ensure!(has_ended && reply.contains(LAST_WORD), "a reply is not whole: {reply}");
        let id = reply.split_once("\"id\":").and_then(|(_, rest)| rest.split('"').nth(1));
        Ok(id.context("a reply has no id")?.to_owned())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) connections: u32,
    /// Requests a second over all connections. Without it, each sends as soon as it has its reply.
    pub(crate) rate: Option<u32>,
}

pub(crate) struct Served {
    pub(crate) ids: Vec<String>,
    pub(crate) elapsed: Duration,
    sorted: Vec<Duration>,
}

impl Served {
    pub(crate) fn percentile_ms(&self, percent: usize) -> f64 {
        self.sorted[(self.sorted.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
    }
}

impl Load {
    pub(crate) async fn apply(self, chat: &Chat, length: Duration) -> Result<Served> {
        let mut connections = Vec::new();
        for _ in 0..self.connections {
            connections.push(Connection::open(chat.address).await?);
        }
        let started = Instant::now();
        let mut clients = JoinSet::new();
        for (first, mut connection) in (0..).zip(connections) {
            let chat = chat.clone();
            clients.spawn(async move {
                let mut replies = Vec::new();
                for turn in (first..).step_by(self.connections as usize) {
                    let due = self.rate.map(|rate| Duration::from_secs(turn) / rate);
                    if due.unwrap_or_else(|| started.elapsed()) >= length {
                        break;
                    }
                    // A request that is late because the one before it was slow is timed from when it was due.
                    let mut sent = due.map_or_else(Instant::now, |due| started + due);
                    if sent > Instant::now() {
                        tokio::time::sleep_until(sent.into()).await;
                        sent = Instant::now();
                    }
                    replies.push((chat.send(&mut connection).await?, sent.elapsed()));
                }
                anyhow::Ok(replies)
            });
        }
        let all = tokio::time::timeout(length + Duration::from_secs(120), clients.join_all());
        let replies = all.await.context("a request got no reply")?.into_iter().collect::<Result<Vec<_>>>()?;
        let elapsed = started.elapsed();
        let (ids, mut sorted): (Vec<_>, Vec<_>) = replies.into_iter().flatten().unzip();
        sorted.sort_unstable();
        Ok(Served { ids, elapsed, sorted })
    }
}

/// Fails unless each of these replies, which must be the latest, is a task of its own in the store.
pub(crate) async fn ensure_recorded(hive: &Hive, server: &Server, ids: &[String]) -> Result<()> {
    // A burst that keeps the store waiting goes to the journal first.
    let mut connection = Connection::open(server.address).await?;
    let metrics = request("/metrics", &hive.token, None);
    let deadline = Instant::now() + Duration::from_secs(120);
    while !connection.ask(&metrics).await.is_ok_and(|text| is_zero(&text, "hivewright_journal_bytes")) {
        ensure!(Instant::now() < deadline, "the journal was not drained");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let tasks = hive.succeeded(server, ids.len()).await?;
    let mut stored = HashSet::<_>::from_iter(tasks.into_iter().map(|task| task.id));
    let missing = ids.iter().filter(|id| !stored.remove(*id)).count();
    ensure!(missing == 0, "{missing} of {} requests were not recorded", ids.len());
    println!("All {} requests were recorded.", ids.len());
    Ok(())
}
