//! Retries, budgets and concurrency, against a scripted model on a paused clock.

#![allow(clippy::unwrap_used)]

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use hivewright_core::{
    budget::{Spend, Usd},
    chat::{Message, Reply, Request, Speaker, Usage},
};
use hivewright_model::{CallError, Client, ClientOptions, Fault, Ledger, Model, ModelError, Price};
use tokio::{task::JoinSet, time::Instant};

const WORK: Duration = Duration::from_secs(1);
const USED: Spend = Spend { calls: 1, tokens: 15, usd: Usd(20_000) };

/// A model that fails as scripted and then succeeds, and the ledger that watches it.
#[derive(Default)]
struct Bench {
    failures: Vec<ModelError>,
    call_budget: Option<usize>,
    cannot_settle: bool,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    starts: Vec<Instant>,
    reserved: Vec<Spend>,
    /// What was used, and whether there was a reply.
    settled: Vec<(Spend, bool)>,
    most_open_reservations: usize,
}

#[async_trait]
impl Model for Bench {
    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        let attempt = {
            let mut log = self.log.lock().unwrap();
            log.starts.push(Instant::now());
            log.starts.len() - 1
        };
        tokio::time::sleep(WORK).await;
        let usage = Usage { input_tokens: 10, output_tokens: 5, ..Usage::default() };
        let reply = Reply { text: "ok".into(), usage, latency_ms: 1, ..Reply::default() };
        self.failures.get(attempt).cloned().map_or(Ok(reply), Err)
    }
}

#[async_trait]
impl Ledger for Bench {
    async fn reserve(&self, most: Spend) -> Result<(), CallError> {
        let mut log = self.log.lock().unwrap();
        if self.call_budget == Some(log.reserved.len()) {
            return Err(CallError::Ledger("the budget is spent".into()));
        }
        log.reserved.push(most);
        log.most_open_reservations = log.most_open_reservations.max(log.reserved.len() - log.settled.len());
        Ok(())
    }

    async fn settle(&self, reserved: Spend, used: Spend, reply: Option<&Reply>) -> Result<(), CallError> {
        let mut log = self.log.lock().unwrap();
        assert_eq!(log.reserved.last(), Some(&reserved));
        log.settled.push((used, reply.is_some()));
        if self.cannot_settle { Err(CallError::Ledger("the disk is full".into())) } else { Ok(()) }
    }
}

/// Makes `calls` calls at once, with three retries each, and returns the outcome that came last.
async fn run(bench: Bench, calls: usize, concurrency: usize) -> (Result<Reply, CallError>, Log) {
    let bench = Arc::new(bench);
    let price = Price { input: 1.0, output: 2.0, ..Price::default() };
    let options = ClientOptions { price, concurrency, retries: 3 };
    let client = Arc::new(Client::new("openai/m".parse().unwrap(), bench.clone(), options));
    let mut tasks = JoinSet::new();
    for _ in 0..calls {
        let client = client.clone();
        let bench = bench.clone();
        let messages = vec![Message::new(Speaker::User, "票".repeat(1000))];
        let request = Request { messages, max_output_tokens: 500, ..Request::default() };
        tasks.spawn(async move { client.call(&request, &*bench).await });
    }
    let outcome = tasks.join_all().await.pop().unwrap();
    (outcome, std::mem::take(&mut *bench.log.lock().unwrap()))
}

async fn after(failures: Vec<ModelError>) -> (Result<Reply, CallError>, Log) {
    run(Bench { failures, ..Bench::default() }, 1, 1).await
}

fn outage() -> ModelError {
    ModelError::new(Fault::Outage, "down")
}

fn asking_for(seconds: u64) -> ModelError {
    ModelError { retry_after: Some(Duration::from_secs(seconds)), ..outage() }
}

fn pauses_ms(log: &Log) -> Vec<u128> {
    log.starts.windows(2).map(|pair| (pair[1] - pair[0] - WORK).as_millis()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_upper_bound_is_reserved_and_the_real_usage_settled() {
    let (outcome, log) = after(vec![]).await;
    assert_eq!(outcome.unwrap().text, "ok");
    let reserved = log.reserved[0];
    assert!(reserved.calls == 1 && reserved.tokens > 3500 && reserved.usd > Usd(4_000_000), "{reserved:?}");
    assert_eq!(log.settled, [(USED, true)]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_attempt_costs_a_call_or_its_whole_reservation_if_it_may_be_billed() {
    let (_, log) = after(vec![outage(), ModelError { maybe_billed: true, ..outage() }]).await;
    let only_a_call = Spend { calls: 1, ..Spend::default() };
    assert_eq!(log.settled, [(only_a_call, false), (log.reserved[1], false), (USED, true)]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_reservation_stops_first_attempts_and_retries() {
    for budget in [0, 2] {
        let bench = Bench { failures: vec![outage(); 9], call_budget: Some(budget), ..Bench::default() };
        let (outcome, log) = run(bench, 1, 1).await;
        // Where retries used the budget up, the outage is the cause to report.
        assert_eq!(matches!(outcome.unwrap_err(), CallError::Ledger(_)), budget == 0);
        assert_eq!((log.starts.len(), log.settled.len()), (budget, budget));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_cannot_be_accounted_for_is_not_returned() {
    let (outcome, _) = run(Bench { cannot_settle: true, ..Bench::default() }, 1, 1).await;
    assert_eq!(outcome.unwrap_err().to_string(), "the disk is full");
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_until_the_retries_run_out() {
    let (outcome, log) = after(vec![outage(); 9]).await;
    assert_eq!(outcome.unwrap_err().to_string(), "down (gave up after 4 attempts)");
    for (pause, least) in pauses_ms(&log).into_iter().zip([250, 500, 1000]) {
        assert!((least..2 * least).contains(&pause), "{pause}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_outage_is_retried() {
    for fault in [Fault::Setup, Fault::Prompt] {
        let (outcome, log) = after(vec![ModelError::new(fault, "no")]).await;
        assert!(matches!(outcome, Err(CallError::Model(error)) if error.fault == fault));
        assert_eq!(log.starts.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_providers_hint_replaces_the_backoff() {
    let (outcome, log) = after(vec![asking_for(60), asking_for(2)]).await;
    assert!(outcome.is_ok());
    assert_eq!(pauses_ms(&log), [60_000, 2000]);
}

#[tokio::test(start_paused = true)]
async fn a_hint_over_a_minute_fails_at_once() {
    let (outcome, _) = after(vec![asking_for(3600)]).await;
    let expected = "down (gave up after 1 attempt: the provider asked for a wait of 3600 s)";
    assert_eq!(outcome.unwrap_err().to_string(), expected);
}

#[tokio::test(start_paused = true)]
async fn calls_beyond_the_concurrency_wait_and_reserve_nothing() {
    for (concurrency, bound) in [(3, 3), (0, 1)] {
        let (_, log) = run(Bench::default(), 10, concurrency).await;
        assert_eq!((log.most_open_reservations, log.settled.len()), (bound, 10));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_backing_off_gives_up_its_turn() {
    let (_, log) = run(Bench { failures: vec![asking_for(30)], ..Bench::default() }, 2, 1).await;
    assert_eq!(log.starts[1] - log.starts[0], WORK);
}
