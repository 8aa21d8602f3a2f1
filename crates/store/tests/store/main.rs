//! Every test runs on SQLite, and on the PostgreSQL server that `scripts/test` starts.
#![allow(clippy::unwrap_used)]

use futures::future::join_all;
use hivewright_core::brief::Brief;
use hivewright_core::budget::{Limit, Spend, Usd};
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::{Reply, ToolCall};
use hivewright_core::evidence::{Graded, Pair};
use hivewright_core::feedback::Feedback;
use hivewright_core::gate::{Finding, Outcome, Rules, Scope, Trial, Verdict};
use hivewright_core::lifecycle::{CandidateState, Conflict, Expected};
use hivewright_core::skill::Skill;
use hivewright_core::task::{Handling, Origin, Task, TaskStatus, Work};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_core::{Digest, Score, TaskId};
use hivewright_store::{
    Account, Actor, Candidate, Claim, Imported, JournalKey, Question, Standing, Store, Version, Warrant,
};

use crate::database::Database;

/// Makes two tests of each of these functions, one for each kind of database.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $test() { super::$test(super::Database::sqlite()).await }
        )*}
        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs the server that scripts/test starts"]
            async fn $test() { super::$test(super::Database::postgres().await).await }
        )*}
    };
}

mod audit;
mod budgets;
mod cases;
mod cluster;
mod conversations;
mod curation;
mod dashboard;
mod database;
mod episodes;
mod evaluations;
mod housekeeping;
mod jobs;
mod limits;
mod lists;
mod migrations;
mod naming;
mod ratings;
mod rollouts;
mod serving;
mod strategies;
mod versions;
mod watch;

fn person() -> Actor {
    Actor::Person("tester".into())
}

fn skill(instructions: &str) -> Skill {
    Skill { name: "triage".into(), instructions: instructions.into(), ..Skill::default() }
}

fn case(input: &str, expected: &str) -> Case {
    Case::new(input, Some(expected)).unwrap()
}

/// The stored cases as they were given, without the store's placement of them.
async fn stored_cases(store: &Store, split: Option<Split>) -> Vec<Case> {
    let cases = store.cases("triage", split).await.unwrap();
    cases.into_iter().map(|case| Case { placement: None, ..case }).collect()
}

async fn propose(store: &Store, base: &Version, instructions: &str) -> Candidate {
    store.propose(base, &skill(instructions), &[], None, &person()).await.unwrap()
}

async fn force(store: &Store, candidate: &Candidate) -> Version {
    store
        .promote(&candidate.id, &Warrant::Override("urgent".into()), Expected::default(), &person())
        .await
        .unwrap()
}

/// The gate's finding on a candidate that is right on twenty cases that the baseline gets wrong.
fn passed(baseline: &Digest, candidate: &Digest) -> Finding {
    let scope =
        Scope { baseline: baseline.clone(), candidate: candidate.clone(), conditions: Default::default() };
    let mut trial = Trial::new(scope, Rules::default(), 1);
    let outcome = |score| Some(Outcome { score, cost: 1.0, latency_ms: 1.0 });
    (0..20).for_each(|_| trial.record(outcome(Score::ZERO), outcome(Score::ONE)));
    assert_eq!(trial.finding().verdict(), Verdict::Passed);
    trial.finding()
}

async fn validate(store: &Store, base: &Version, candidate: &Candidate) -> Warrant {
    let Finding::Passed(proof) = passed(&base.digest, &candidate.digest) else { unreachable!() };
    store.record_verdict(&candidate.id, Verdict::Passed, candidate.state, "passed").await.unwrap();
    Warrant::Proof(proof, "20 pairs".into())
}

fn task(goal: &str, priority: u8) -> Task {
    Task {
        id: TaskId::generate(),
        status: TaskStatus::Queued,
        skill: "triage".into(),
        version: 1,
        reason: String::new(),
        choosing: Default::default(),
        awaits_skill: false,
        model: "test/model".into(),
        brief: Brief { input: goal.into(), ..Brief::default() },
        handling: Handling { priority, ..Handling::default() },
        work: Work::default(),
        origin: Default::default(),
        deliverables: Vec::new(),
        created_at: jiff::Timestamp::now(),
    }
}

fn answered(task: &Task, output: &str) -> Task {
    Task {
        status: TaskStatus::Succeeded,
        work: Work { output: Some(output.into()), ..Work::default() },
        ..task.clone()
    }
}

fn step(record: Record) -> hivewright_store::Steps {
    let mut steps = hivewright_store::Steps::default();
    steps.add(record, Vec::new());
    steps
}

async fn claimed(store: &Store, goal: &str) -> Claim {
    store.submit(&task(goal, 3), Some("first")).await.unwrap().unwrap()
}

async fn finished_task(store: &Store, goal: &str) -> Task {
    let claim = claimed(store, goal).await;
    store.hand_back(&claim, answered(&claim.task, "answer"), Default::default()).await.unwrap()
}

fn rating(score: f64) -> Feedback {
    Feedback::new(Some(score.try_into().unwrap()), None, None).unwrap()
}

fn correction(expected: &str) -> Feedback {
    Feedback::new(None, None, Some(expected)).unwrap()
}

/// Stores a task as the gateway does, once `change` has had its say.
async fn served(store: &Store, user: &str, change: impl FnOnce(&mut Task)) -> Task {
    let origin = Origin { submitter: Some("app".into()), user: Some(user.into()), ..Origin::default() };
    let mut served = Task { origin, ..answered(&task(&format!("from {user}"), 3), "answer") };
    change(&mut served);
    store.record_task(&served).await.unwrap();
    served
}
