//! What a person does in the dashboard: signing in, rating, and taking things back.

use hivewright_store::{OperationKind, UndoneCase};
use jiff::{SignedDuration, Timestamp};

use crate::*;

on_both!(
    a_session_ends_when_it_expires_or_is_closed,
    answers_are_offered_for_rating_the_requested_first,
    feedback_is_taken_back_with_what_it_did_to_a_case,
    feedback_that_another_has_built_on_leaves_the_case,
    feedback_that_is_taken_back_leaves_the_skills_own_example,
    a_persons_rejection_stands_until_it_is_reopened,
    a_cancelled_operation_can_write_nothing_more,
);

async fn a_session_ends_when_it_expires_or_is_closed(database: Database) {
    let (store, _) = database.open().await;
    let [fresh, stale, token] = ["fresh", "stale", "token"].map(Digest::of);
    store.open_session(&fresh, &token, Timestamp::now() + SignedDuration::from_hours(1)).await.unwrap();
    store.open_session(&stale, &token, Timestamp::now()).await.unwrap();
    assert_eq!(store.session_token(&fresh).await.unwrap(), Some(token));
    assert_eq!(store.session_token(&stale).await.unwrap(), None);
    store.close_session(&fresh).await.unwrap();
    assert_eq!(store.session_token(&fresh).await.unwrap(), None);
}

async fn answers_are_offered_for_rating_the_requested_first(database: Database) {
    let (store, _) = database.open().await;
    let mut tasks = Vec::new();
    for goal in ["requested", "older", "newer", "rated"] {
        tasks.push(finished_task(&store, goal).await);
    }
    store.add_feedback(&tasks[3], rating(1.0), &person()).await.unwrap();
    store.request_ratings("triage", &[tasks[0].id.clone()], &person()).await.unwrap();
    let mut after = None;
    for goal in ["requested", "newer", "older"] {
        let page = store.next_to_rate(Some("triage"), after).await.unwrap();
        assert_eq!(page.items[0].brief.input.text, goal);
        after = page.next.map(|next| next.parse().unwrap());
    }
    assert_eq!(Vec::from_iter(store.scores(&tasks).await.unwrap()), [(tasks[3].id.clone(), 1.0)]);
}

fn commented_correction(expected: &str) -> Feedback {
    Feedback::new(None, Some("wrong"), Some(expected)).unwrap()
}

async fn feedback_is_taken_back_with_what_it_did_to_a_case(database: Database) {
    let (store, _) = database.open().await;
    store.import_cases("triage", &[case("known", "from the file")], &person(), "a file").await.unwrap();
    let before = stored_cases(&store, None).await;
    for (goal, undone) in [("known", UndoneCase::Restored), ("new", UndoneCase::Removed)] {
        let task = finished_task(&store, goal).await;
        for feedback in [rating(0.0), commented_correction("first"), commented_correction("second")] {
            store.add_feedback(&task, feedback, &person()).await.unwrap();
        }
        assert_eq!(store.withdraw_feedback(&task.id, &person()).await.unwrap(), undone);
        assert_eq!(stored_cases(&store, None).await, before);
        assert!(store.scores(std::slice::from_ref(&task)).await.unwrap().is_empty());
        assert!(store.withdraw_feedback(&task.id, &person()).await.is_err());
    }
    assert_eq!(store.tallies(1).await.unwrap().iter().map(|day| day.scored).sum::<u64>(), 0);
}

async fn feedback_that_another_has_built_on_leaves_the_case(database: Database) {
    let (store, _) = database.open().await;
    let task = finished_task(&store, "new").await;
    for author in [person(), Actor::Person("other".into())] {
        store.add_feedback(&task, commented_correction("right"), &author).await.unwrap();
    }
    assert_eq!(store.withdraw_feedback(&task.id, &person()).await.unwrap(), UndoneCase::Untouched);
    assert_eq!(stored_cases(&store, None).await[0].expected.as_deref(), Some("right"));

    // A trusted role vouches for what an untrusted one said.
    let task = finished_task(&store, "vouched").await;
    let untrusted = Feedback { untrusted: true, ..commented_correction("right") };
    let id = store.add_feedback(&task, untrusted, &person()).await.unwrap().unwrap().id();
    store.edit_case("triage", id.as_str(), "right", false, &person()).await.unwrap();
    assert_eq!(store.withdraw_feedback(&task.id, &person()).await.unwrap(), UndoneCase::Untouched);
}

async fn feedback_that_is_taken_back_leaves_the_skills_own_example(database: Database) {
    let store = database.try_open().await.unwrap();
    let examples = vec![hivewright_core::skill::Example { input: "lime".into(), output: "green".into() }];
    let live = store.add_skill(&Skill { examples, ..skill("one") }, &[], &person()).await.unwrap();
    let task = finished_task(&store, "lime").await;
    store.add_feedback(&task, commented_correction("blue"), &person()).await.unwrap();
    assert_eq!(store.skill(&live.digest).await.unwrap().examples.len(), 0);
    store.withdraw_feedback(&task.id, &person()).await.unwrap();
    assert_eq!(store.skill(&live.digest).await.unwrap().examples.len(), 1);
}

async fn a_persons_rejection_stands_until_it_is_reopened(database: Database) {
    let (store, live) = database.open().await;
    let candidate = propose(&store, &live, "two").await;
    validate(&store, &live, &candidate).await;
    let id = candidate.id;
    store.reject(&id, Expected::default(), &person(), "too wordy").await.unwrap();
    store.record_verdict(&id, Verdict::Passed, CandidateState::Rejected, "passed").await.unwrap();
    let rejected = store.candidate(&id).await.unwrap();
    assert_eq!(
        (rejected.state, rejected.decision.unwrap().reason),
        (CandidateState::Rejected, "too wordy".into())
    );
    store.reopen(&id, Expected::default(), &person(), "on reflection").await.unwrap();
    let reopened = store.candidate(&id).await.unwrap();
    assert_eq!((reopened.state, reopened.decision), (CandidateState::Validated, None));
}

async fn a_cancelled_operation_can_write_nothing_more(database: Database) {
    let (store, _) = database.open().await;
    let id = store.queue_operation(OperationKind::Evolve, "triage", &person()).await.unwrap().id;
    let lease = store.claim_operation(&id, None, "here").await.unwrap().unwrap();
    store.cancel_operation(&id, &person()).await.unwrap();
    assert!(store.fenced(&lease, std::future::pending::<()>()).await.is_err());
    store.finish_operation(&lease, Ok(serde_json::Value::Null)).await.unwrap();
    assert_eq!(store.operations_on("triage", 10).await.unwrap()[0].status, TaskStatus::Cancelled);
    assert!(store.cancel_operation(&id, &person()).await.is_err());
}
