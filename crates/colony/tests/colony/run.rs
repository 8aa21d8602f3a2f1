//! Running a task or an evaluation: its record, its failures and its budgets.

use hivewright_colony::{patrol, today};
use hivewright_core::budget::{Limit, Usd};
use hivewright_core::chat::Speaker;
use hivewright_core::task::{Task, TaskStatus};
use hivewright_model::Fault;

use crate::hive::*;
use crate::steps::task_request;

async fn run(hive: &Hive) -> Task {
    hive.run("a lime #1").await
}

#[tokio::test]
async fn a_task_records_its_version_the_providers_counts_and_its_cost() {
    let hive = Hive::new(0, right).await;
    let task = run(&hive).await;
    assert_eq!(
        (task.status, task.version, task.work.output.as_deref()),
        (TaskStatus::Succeeded, 1, Some("green"))
    );
    assert_eq!((task.work.usage.input_tokens, task.work.cost_usd), (25, Usd(45_000)));
    assert_eq!(hive.colony.store().spent(&today()).await.unwrap().usd, task.work.cost_usd);
    let sent: Vec<_> =
        hive.answered()[0].messages.iter().map(|message| (message.role, message.content.clone())).collect();
    assert_eq!(sent, [(Speaker::System, "Name the colour.".into()), (Speaker::User, "a lime #1".into())]);
}

#[tokio::test]
async fn a_task_with_no_whole_answer_fails_with_the_cause() {
    for (answer, cause) in
        [(fault(Fault::Outage), "scripted fault"), (Ok("gre…".into()), "cut off"), (Ok(" ".into()), "empty")]
    {
        let task = run(&Hive::new(0, move |_| answer.clone()).await).await;
        assert_eq!(task.status, TaskStatus::Failed);
        assert!(task.work.error.unwrap().contains(cause));
    }
}

#[tokio::test]
async fn a_budget_refuses_before_the_call_is_made() {
    let mut hive = Hive::new(0, right).await;
    hive.colony.settings_mut().budgets.task = Limit { usd: Some(Usd(100_000)), ..Limit::default() };
    assert!(
        run(&hive).await.work.error.unwrap().contains("task budget"),
        "the call could cost more than it usually does"
    );
    hive.colony.settings_mut().budgets.task = Limit::default();
    hive.colony.settings_mut().budgets.day.calls = Some(1);
    assert_eq!(run(&hive).await.status, TaskStatus::Succeeded);
    assert!(run(&hive).await.work.error.unwrap().contains("day budget of 1 calls"));
    assert_eq!(hive.answered().len(), 1);
}

#[tokio::test]
async fn an_outage_is_a_missing_grade_and_an_overflow_scores_zero() {
    let hive = Hive::new(20, |request| match number(request) {
        0 | 1 => fault(Fault::Outage),
        2..=10 => fault(Fault::Prompt),
        _ => right(request),
    });
    let evaluation = hive.await.colony.eval().run("sort", None).await.unwrap().figures;
    assert_eq!((evaluation.cases, evaluation.missing, evaluation.score), (18, 2, 0.5));
}

#[tokio::test]
async fn a_provider_that_is_down_fails_an_evaluation_early() {
    let hive = Hive::new(200, |_| fault(Fault::Outage)).await;
    assert!(hive.colony.eval().run("sort", None).await.is_err());
    assert!(hive.colony.store().spent(&today()).await.unwrap().calls < 12);
}

#[tokio::test]
async fn a_task_left_in_the_queue_past_its_time_to_live_is_found() {
    let hive = Hive::new(0, right).await;
    let queued = hive.colony.scout().enqueue(task_request("a lime #1")).await.unwrap();
    let after =
        |hours: i64| jiff::Timestamp::from_second(queued.created_at.as_second() + hours * 3600).unwrap();
    assert!(patrol(hive.colony.store(), after(71)).await.unwrap().forgotten.is_empty());
    assert_eq!(patrol(hive.colony.store(), after(73)).await.unwrap().forgotten[0].task, queued.id);
}
