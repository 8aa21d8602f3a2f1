//! Canaries and watches: their samples, their approvals, and how they end.

use hivewright_core::canary::{Arm, Failure, Figures, Harm, Phase};
use hivewright_core::signals::SignalKind;
use hivewright_core::task::Assignment;
use hivewright_store::{ApprovalRequest, ApprovalState, Incident, Rollout};
use jiff::{SignedDuration, Timestamp};

use crate::*;

on_both!(
    a_change_that_was_turned_down_is_known_on_a_later_version,
    a_canary_is_weighed_on_one_score_a_task_and_decided_once,
    a_watch_compares_with_the_version_before_and_restores_it,
    a_new_live_version_ends_the_canary_and_its_question,
    a_second_queen_neither_asks_nor_doubts_again,
);

pub(crate) async fn canary(store: &Store, base: &Version) -> (Rollout, Warrant) {
    let candidate = propose(store, base, "two").await;
    let warrant = validate(store, base, &candidate).await;
    store
        .start_canary(&candidate.id, Phase::Canary, &warrant, Expected::default(), &Actor::Queen)
        .await
        .unwrap();
    (store.canary_of("triage").await.unwrap().unwrap(), warrant)
}

fn approval_request(rollout: &Rollout) -> ApprovalRequest {
    ApprovalRequest {
        question: Question::Candidate,
        subject: rollout.candidate.to_string(),
        digest: Digest::of("two"),
        summary: String::new(),
        lifetime: Some(SignedDuration::from_hours(1)),
    }
}

fn incident() -> Incident {
    Incident {
        at: Timestamp::now(),
        harm: Harm::Quality,
        summary: "worse".into(),
        figures: Figures::default(),
        tasks_served: 1,
        tasks_affected: Vec::new(),
    }
}

async fn a_canary_is_weighed_on_one_score_a_task_and_decided_once(database: Database) {
    let (store, base) = database.open().await;
    let (rollout, warrant) = canary(&store, &base).await;
    let on =
        |arm| Some(Assignment { rollout: rollout.id.clone(), candidate: rollout.candidate.clone(), arm });
    let control = served(&store, "ana", |task| task.origin.canary = on(Arm::Control)).await;
    let tried = served(&store, "bo", |task| task.origin.canary = on(Arm::Candidate)).await;
    served(&store, "cy", |_| ()).await;
    assert_eq!(store.unjudged(1.0, 10).await.unwrap().len(), 3);
    store.record_judgement(&tried, Some(Score::ONE)).await.unwrap();
    for (task, score) in [(&tried, 1.0), (&control, 0.5), (&tried, 0.25), (&tried, 0.25)] {
        store.add_feedback(task, rating(score), &person()).await.unwrap();
    }
    let traffic = store.traffic(&rollout, Timestamp::now()).await.unwrap();
    let ratings: Vec<_> = traffic.ratings.iter().map(|seen| (seen.arm, seen.value.get())).collect();
    assert_eq!((traffic.requests.len(), ratings), (2, vec![(Arm::Candidate, 0.25), (Arm::Control, 0.5)]));
    assert_eq!(store.affected(&rollout, 10).await.unwrap(), (1, vec![tried.id]));
    assert_eq!(store.tallies(2).await.unwrap().iter().map(|tally| tally.score).sum::<f64>(), 0.75);
    let scored =
        store.scored_since(&store.live_version("triage").await.unwrap(), Timestamp::UNIX_EPOCH, 10).await;
    assert_eq!(scored.unwrap(), [(SignalKind::Rating, Score::share(1, 2))]);
    assert_eq!(
        (store.agreement().await.unwrap().compared, store.trail_marks(1).await.unwrap()[0].skill.as_str()),
        (1, "triage")
    );

    let report = incident();
    let beat = store.heartbeat().await.unwrap();
    join_all([(); 3].map(|()| store.roll_back_rollout(&rollout, &report)))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    store.promote_rollout(&rollout, &warrant, &Actor::Queen).await.unwrap();
    assert_eq!(
        (store.heartbeat().await.unwrap() - beat, store.live_version("triage").await.unwrap()),
        (1, base)
    );
    assert_eq!(store.rollback_page(None, None, 10).await.unwrap().items.len(), 1);
    assert_eq!(store.funnel().await.unwrap(), [(CandidateState::RolledBack, 1)]);
}

async fn a_watch_compares_with_the_version_before_and_restores_it(database: Database) {
    let (store, base) = database.open().await;
    served(&store, "ana", |_| ()).await;
    let promoted = force(&store, &propose(&store, &base, "two").await).await;
    assert_eq!(store.promoted_since(base.created_at).await.unwrap(), [promoted.candidate.unwrap()]);
    served(&store, "bo", |task| {
        task.version = 2;
        task.work.failure = Some(Failure::Timeout);
    })
    .await;
    served(&store, "at the keyboard", |task| {
        task.version = 2;
        task.origin = Origin::default();
    })
    .await;
    let watch = store.rollouts_under_way().await.unwrap().remove(0);
    let requests = async || -> Vec<_> {
        store
            .traffic(&watch, Timestamp::now())
            .await
            .unwrap()
            .requests
            .iter()
            .map(|seen| (seen.arm, seen.value))
            .collect()
    };
    assert_eq!(requests().await, [(Arm::Control, None), (Arm::Candidate, Some(Failure::Timeout))]);
    assert_eq!(store.affected(&watch, 10).await.unwrap().1.len(), 1);
    store.excuse_failures("triage", 2).await.unwrap();
    assert_eq!(requests().await[1], (Arm::Candidate, None));
    store.roll_back_rollout(&watch, &incident()).await.unwrap();
    assert_eq!(
        (store.live_version("triage").await.unwrap(), store.rollouts_under_way().await.unwrap().len()),
        (base, 0)
    );
}

async fn a_second_queen_neither_asks_nor_doubts_again(database: Database) {
    let (store, base) = database.open().await;
    let (rollout, _) = canary(&store, &base).await;
    let question = approval_request(&rollout);
    store.ask_to_promote(&rollout, &question).await.unwrap();
    let asked = store.pending_approvals(10).await.unwrap().remove(0);
    store.decide_approval(&asked.id, true, &person(), "").await.unwrap();
    let other = database.try_open().await.unwrap();
    other.ask_to_promote(&rollout, &question).await.unwrap();
    assert!(store.latest_approval(&question.subject).await.unwrap().unwrap().grants(&question.digest));
    assert!(store.may_doubt(&rollout).await.unwrap() && !other.may_doubt(&rollout).await.unwrap());
}

async fn a_new_live_version_ends_the_canary_and_its_question(database: Database) {
    let (store, base) = database.open().await;
    let (rollout, _) = canary(&store, &base).await;
    store.ask_to_promote(&rollout, &approval_request(&rollout)).await.unwrap();
    let question = store.pending_approvals(10).await.unwrap().remove(0);
    let other = propose(&store, &base, "three").await;
    let second = store
        .start_canary(
            &other.id,
            Phase::Canary,
            &Warrant::Override("try".into()),
            Expected::default(),
            &person(),
        )
        .await;
    assert!(second.unwrap_err().to_string().contains("already has the canary"));
    force(&store, &other).await;
    assert_eq!(store.candidate(&rollout.candidate).await.unwrap().state, CandidateState::Inconclusive);
    assert_eq!(store.approval(&question.id).await.unwrap().state, ApprovalState::Withdrawn);
    assert!(store.decide_approval(&question.id, true, &person(), "late").await.is_err());
}

async fn a_change_that_was_turned_down_is_known_on_a_later_version(database: Database) {
    let (store, base) = database.open().await;
    store
        .reject(&propose(&store, &base, "one\nrude").await.id, Expected::default(), &person(), "no")
        .await
        .unwrap();
    force(&store, &propose(&store, &base, "one\nharmful").await).await;
    store.roll_back("triage", None, Expected::default(), &person(), "no").await.unwrap();
    let later = force(&store, &propose(&store, &base, "one\ntwo").await).await;
    let mut found = Vec::new();
    for added in ["rude", "rude\nbut better", "harmful\nand more", "kind"] {
        found.push(store.was_turned_down(&later, &skill(&format!("one\ntwo\n{added}"))).await.unwrap());
    }
    assert_eq!(found, [true, false, true, false]);
}
