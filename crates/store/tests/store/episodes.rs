//! One rating for the calls of an episode.

use hivewright_core::canary::Arm;
use hivewright_core::task::{Assignment, Origin};
use hivewright_store::Rollout;
use jiff::Timestamp;

use crate::rollouts::canary;
use crate::*;

on_both!(
    an_episodes_rating_counts_once_however_often_it_is_changed_or_the_episode_goes_on,
    an_episodes_rating_outranks_its_calls_checks_and_counts_for_no_arm_if_it_met_both,
    each_skill_of_an_episode_is_rated_and_only_the_last_answer_is_corrected,
    deleting_a_user_takes_their_episodes_whole_and_retention_takes_the_rating,
);

/// Stores a call of `episode`, once `change` has had its say.
async fn call(store: &Store, episode: &str, goal: &str, change: impl FnOnce(&mut Task)) -> Task {
    let origin = Origin { submitter: Some("app".into()), episode: Some(episode.into()), ..Origin::default() };
    let mut call = Task { origin, ..answered(&task(goal, 3), "answer") };
    change(&mut call);
    store.record_task(&call).await.unwrap();
    call
}

fn on(rollout: &Rollout, arm: Arm) -> impl Fn(&mut Task) + Copy {
    move |task| {
        task.origin.canary =
            Some(Assignment { rollout: rollout.id.clone(), candidate: rollout.candidate.clone(), arm });
    }
}

async fn rate(store: &Store, episode: &str, feedback: Feedback) -> Option<Case> {
    let last = store.last_call("app", episode).await.unwrap();
    store.add_episode_feedback(&last, feedback, &person()).await.unwrap().case
}

async fn ratings(store: &Store, rollout: &Rollout) -> Vec<f64> {
    let traffic = store.traffic(rollout, Timestamp::now()).await.unwrap();
    traffic.ratings.iter().map(|seen| seen.value.get()).collect()
}

async fn an_episodes_rating_counts_once_however_often_it_is_changed_or_the_episode_goes_on(
    database: Database,
) {
    let (store, base) = database.open().await;
    let (rollout, _) = canary(&store, &base).await;
    let tried = on(&rollout, Arm::Candidate);
    call(&store, "e", "first", tried).await;
    let second = call(&store, "e", "second", tried).await;
    for feedback in [rating(1.0), rating(1.0), correction("another")] {
        rate(&store, "e", feedback).await;
    }
    assert_eq!(ratings(&store, &rollout).await, [0.0]);

    call(&store, "e", "third", tried).await;
    call(&store, "e", "unanswered", |task| {
        tried(task);
        task.status = TaskStatus::Failed;
    })
    .await;
    assert_eq!(ratings(&store, &rollout).await, [0.0]);
    // The correction was of the second answer, and must not be taken for the third's.
    let case = rate(&store, "e", rating(1.0)).await.unwrap();
    assert_eq!((case.input.text.as_str(), case.expected.as_deref()), ("third", Some("answer")));
    assert_eq!(ratings(&store, &rollout).await, [1.0]);
    assert_eq!(store.feedback(&second.id).await.unwrap(), []);
    let tallies = store.tallies(2).await.unwrap();
    assert_eq!(tallies.iter().map(|tally| tally.scored).sum::<u64>(), 1);
    assert_eq!(tallies.iter().map(|tally| tally.score).sum::<f64>(), 1.0);
}

async fn an_episodes_rating_outranks_its_calls_checks_and_counts_for_no_arm_if_it_met_both(
    database: Database,
) {
    let (store, base) = database.open().await;
    let (rollout, _) = canary(&store, &base).await;
    for goal in ["first", "second", "third"] {
        call(&store, "checked", goal, |task| {
            on(&rollout, Arm::Control)(task);
            task.work.score = Some(Score::ONE);
        })
        .await;
    }
    rate(&store, "checked", rating(0.25)).await;
    assert_eq!(ratings(&store, &rollout).await, [0.25]);
    assert_eq!(store.unjudged(1.0, 10).await.unwrap().len(), 1);

    call(&store, "split", "before", on(&rollout, Arm::Control)).await;
    call(&store, "split", "after", on(&rollout, Arm::Candidate)).await;
    assert!(rate(&store, "split", rating(1.0)).await.is_some());
    assert_eq!(ratings(&store, &rollout).await, [0.25]);
}

async fn each_skill_of_an_episode_is_rated_and_only_the_last_answer_is_corrected(database: Database) {
    let (store, _) = database.open().await;
    store.add_skill(&Skill { name: "router".into(), ..skill("route") }, &[], &person()).await.unwrap();
    let routed = call(&store, "e", "where to", |task| task.skill = "router".into()).await;
    let last = call(&store, "e", "what now", |_| ()).await;
    rate(&store, "e", correction("another")).await;
    assert_eq!(store.feedback(&routed.id).await.unwrap(), [rating(0.0)]);
    assert_eq!(store.feedback(&last.id).await.unwrap(), [correction("another")]);
}

async fn deleting_a_user_takes_their_episodes_whole_and_retention_takes_the_rating(database: Database) {
    let (store, _) = database.open().await;
    call(&store, "hers", "named", |task| task.origin.user = Some("ana".into())).await;
    call(&store, "hers", "unnamed", |_| ()).await;
    let other = call(&store, "other", "someone else's", |_| ()).await;
    for episode in ["hers", "other"] {
        rate(&store, episode, rating(1.0)).await;
    }
    let forgotten = store.forget_user("ana", &person()).await.unwrap();
    assert_eq!((forgotten.tasks, forgotten.cases), (2, 1));
    assert!(store.last_call("app", "hers").await.is_err());
    assert_eq!(store.expire_tasks(Timestamp::MAX).await.unwrap(), 1);
    assert_eq!(store.feedback(&other.id).await.unwrap(), []);
}
