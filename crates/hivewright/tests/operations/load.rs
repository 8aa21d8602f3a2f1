//! Clients that keep servers busy, and remember all that they were promised.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::ledger::{Promise, has_ended};
use crate::node::Node;
use crate::rest;
use crate::site::{chat, job};
use crate::support::script::text;
use crate::support::user::FRUITS;

const CLIENTS: u64 = 24;
/// Clients send no more tasks while this many have not been seen to end.
const MOST_OPEN: usize = 60;

#[derive(Default)]
pub(crate) struct Load {
    /// A skill whose answers the clients ask for and rate.
    pub(crate) rated_skill: Mutex<Option<String>>,
    /// Requests that got a 5xx.
    pub(crate) refusals: AtomicUsize,
    sent: AtomicUsize,
    open: Mutex<VecDeque<Promise>>,
    closed: Mutex<Vec<Promise>>,
    is_over: AtomicBool,
}

/// Stops the clients on a panic too, or the scope that waits for them would never end.
pub(crate) struct Closing<'a>(pub(crate) &'a AtomicBool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Load {
    /// Runs the clients for as long as `faults` takes.
    pub(crate) fn during<T>(&self, servers: &[Node], seed: u64, faults: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let _closing = Closing(&self.is_over);
            for client in 0..CLIENTS {
                let mut dice = fastrand::Rng::with_seed(seed * CLIENTS + client);
                scope.spawn(move || {
                    while !self.is_over.load(Ordering::Relaxed) {
                        let went_well = self.turn(servers, &mut dice).is_some();
                        rest(if went_well { dice.u64(..100) } else { 200 });
                    }
                });
            }
            faults()
        })
    }

    pub(crate) fn accepted(&self) -> usize {
        let open = self.open.lock().unwrap().len();
        open + self.closed.lock().unwrap().len()
    }

    pub(crate) fn promises(self) -> Vec<Promise> {
        self.closed.into_inner().unwrap().into_iter().chain(self.open.into_inner().unwrap()).collect()
    }

    fn turn(&self, servers: &[Node], dice: &mut fastrand::Rng) -> Option<()> {
        let server = dice.choice(servers).unwrap();
        let other = dice.choice(servers).unwrap();
        let number = self.sent.fetch_add(1, Ordering::Relaxed);
        let rated = self.rated_skill.lock().unwrap().clone();
        let promise = match (dice.u8(..10), rated) {
            (0..3, _) => return self.submit(server, job("build", number)),
            (3..6, _) => return self.submit(server, job("echo", number)),
            (6..8, Some(skill)) => {
                let (fruit, colour) = FRUITS[dice.usize(..3)];
                let promise = self.converse(server, chat(&skill, number, fruit), dice.bool())?;
                let score = u8::from(promise.answer.as_deref() == Some(colour));
                self.rate(other, promise, score)
            }
            _ => {
                let promise =
                    self.converse(server, chat("echo", number, &format!("chat-{number}")), dice.bool())?;
                if dice.u8(..4) == 0 { self.rate(other, promise, 1) } else { promise }
            }
        };
        self.closed.lock().unwrap().push(promise);
        Some(())
    }

    fn ask(&self, server: &Node, path: &str, body: Option<&Value>) -> Option<(u16, String)> {
        let (status, reply) = server.ask(path, body)?;
        self.refusals.fetch_add(usize::from(status >= 500), Ordering::Relaxed);
        Some((status, reply))
    }

    fn submit(&self, server: &Node, order: Value) -> Option<()> {
        let oldest = Some(self.open.lock().unwrap()).filter(|open| open.len() >= MOST_OPEN);
        if let Some(mut promise) = oldest.and_then(|mut open| open.pop_front()) {
            let reply = self.ask(server, &format!("/api/v1/tasks/{}", promise.id), None);
            promise.was_missing |= matches!(reply, Some((404, _)));
            let task = reply.filter(|(status, _)| *status == 200).map(|(_, task)| parse(&task));
            promise.first_seen = task.filter(has_ended);
            if promise.first_seen.is_none() {
                self.open.lock().unwrap().push_back(promise);
                return None;
            }
            self.closed.lock().unwrap().push(promise);
        }
        let (_, task) =
            self.ask(server, "/api/v1/tasks", Some(&order)).filter(|(status, _)| *status == 202)?;
        self.open
            .lock()
            .unwrap()
            .push_back(Promise { id: text(&parse(&task)["id"]).into(), ..Promise::default() });
        Some(())
    }

    fn converse(&self, server: &Node, mut request: Value, is_streamed: bool) -> Option<Promise> {
        request["stream"] = is_streamed.into();
        promise_in(&self.ask(server, "/v1/chat/completions", Some(&request))?, is_streamed)
    }

    fn rate(&self, server: &Node, promise: Promise, score: u8) -> Promise {
        let path = format!("/api/v1/tasks/{}/feedback", promise.id);
        let status = self.ask(server, &path, Some(&json!({ "score": score }))).map(|(status, _)| status);
        Promise { was_rated: status == Some(200), was_missing: status == Some(404), ..promise }
    }
}

/// A reply is a promise only once it is whole, which for a stream means `[DONE]`.
pub(crate) fn promise_in((status, reply): &(u16, String), is_streamed: bool) -> Option<Promise> {
    let reply = Some(reply).filter(|_| *status == 200)?;
    let (parts, field): (Vec<Value>, _) = if is_streamed {
        let events = reply.trim_end().strip_suffix("data: [DONE]")?.lines();
        (events.filter_map(|line| line.strip_prefix("data: ")).map(parse).collect(), "delta")
    } else {
        (vec![parse(reply)], "message")
    };
    let answer = parts.iter().filter_map(|part| part["choices"][0][field]["content"].as_str()).collect();
    Some(Promise { id: text(&parts[0]["id"]).into(), answer: Some(answer), ..Promise::default() })
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}
