//! What a server keeps: rollouts and their samples, approvals, tokens, receipts, the outbox and operations.

use hivewright_core::canary::{Arm, Failure, Figures, Harm, Phase};
use hivewright_core::signals::SignalKind;
use hivewright_core::skill::Attachment;
use hivewright_core::task::{Assignment, Origin};
use hivewright_store::{
    ApprovalRequest, ApprovalState, Delivery, Incident, OperationKind, Role, Rollout, TaskFilter,
};
use jiff::{SignedDuration, Timestamp};

use super::*;

on_both!(
    a_change_that_was_turned_down_is_known_on_a_later_version,
    a_canary_is_weighed_on_one_score_a_task_and_decided_once,
    a_watch_compares_with_the_version_before_and_restores_it,
    a_new_live_version_ends_the_canary_and_its_question,
    a_second_queen_neither_asks_nor_doubts_again,
    an_untrusted_role_cannot_change_a_trusted_case_or_reach_the_search,
    deleting_tasks_takes_only_the_files_that_nothing_else_holds,
    keys_turns_and_operations_are_each_taken_once,
    a_rating_that_was_asked_for_teaches_and_counts_towards_no_score,
    signals_that_led_to_a_promotion_weigh_more_until_it_is_rolled_back,
);

pub(super) async fn canary(store: &Store, base: &Version) -> (Rollout, Warrant) {
    let candidate = propose(store, base, "two").await;
    let warrant = validate(store, base, &candidate).await;
    store
        .start_canary(&candidate.id, Phase::Canary, &warrant, Expected::default(), &Actor::Queen)
        .await
        .unwrap();
    (store.canary_of("triage").await.unwrap().unwrap(), warrant)
}

/// Stores a task as the gateway does, once `change` has had its say.
async fn served(store: &Store, user: &str, change: impl FnOnce(&mut Task)) -> Task {
    let origin = Origin { submitter: Some("app".into()), user: Some(user.into()), ..Origin::default() };
    let mut served = Task { origin, ..answered(&task(&format!("from {user}"), 3), "answer") };
    change(&mut served);
    store.record_task(&served).await.unwrap();
    served
}

fn incident() -> Incident {
    let figures = Figures::default();
    let summary = "worse".into();
    Incident {
        at: Timestamp::now(),
        harm: Harm::Quality,
        summary,
        figures,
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
    let subject = rollout.candidate.to_string();
    let digest = Digest::of("two");
    let lifetime = SignedDuration::from_hours(1);
    let question = ApprovalRequest {
        question: Question::Candidate,
        subject,
        digest,
        summary: String::new(),
        lifetime: Some(lifetime),
    };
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
    let subject = rollout.candidate.to_string();
    let digest = Digest::of("two");
    let lifetime = SignedDuration::from_hours(1);
    store
        .ask_to_promote(
            &rollout,
            &ApprovalRequest {
                question: Question::Candidate,
                subject,
                digest,
                summary: String::new(),
                lifetime: Some(lifetime),
            },
        )
        .await
        .unwrap();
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

async fn an_untrusted_role_cannot_change_a_trusted_case_or_reach_the_search(database: Database) {
    let (store, _) = database.open().await;
    let name = (0..)
        .map(|n| n.to_string())
        .find(|name| Split::of(&format!("from {name}")) == Split::Search)
        .unwrap();
    let task = served(&store, &name, |_| ()).await;
    let correct = async |answer: &str, untrusted: bool| {
        let feedback = Feedback { untrusted, ..Feedback::new(None, Some(answer), Some(answer)).unwrap() };
        store.add_feedback(&task, feedback, &Actor::Person(answer.into())).await.unwrap();
        let searched = store.cases("triage", Some(Split::Search)).await.unwrap().pop();
        searched.map(|case| [case.expected.unwrap(), case.note.unwrap()].join(" "))
    };
    assert_eq!(correct("poison", true).await, None);
    assert_eq!(correct("right", false).await.unwrap(), "right right");
    assert_eq!(correct("poison", true).await.unwrap(), "right right");
    assert_eq!(
        store.count_from_users("triage", &[task.brief.input.id(), Digest::of("other")]).await.unwrap(),
        1
    );
}

async fn deleting_tasks_takes_only_the_files_that_nothing_else_holds(database: Database) {
    let (store, _) = database.open().await;
    let mut files = Vec::new();
    for bytes in ["own", "shared", "a skill's", "a case's"] {
        files.push(store.put_file(bytes.as_bytes()).await.unwrap());
    }
    store.put_blob(b"a skill's").await.unwrap();
    let given = |files: &[Digest]| {
        files
            .iter()
            .map(|digest| (digest.to_string(), Attachment { digest: digest.clone(), executable: false }))
            .collect()
    };
    let rated = served(&store, "ana", |task| task.brief.input.files = given(&files[..3])).await;
    store.add_feedback(&rated, rating(1.0), &person()).await.unwrap();
    served(&store, "bo", |task| task.brief.input.files = given(&files[1..2])).await;
    let rated = served(&store, "cy", |task| task.brief.input.files = given(&files[3..])).await;
    store.add_feedback(&rated, rating(1.0), &person()).await.unwrap();
    let waiting = claimed(&store, "not ended").await;
    let kept = async || {
        join_all(files.iter().map(async |digest| store.blob_size(digest).await.unwrap().is_some())).await
    };

    let filter = TaskFilter {
        user: Some("ana".into()),
        skill: Some("triage".into()),
        status: Some(TaskStatus::Succeeded),
    };
    assert_eq!(store.task_page(&filter, None, 10).await.unwrap().items.len(), 1);
    let gone = store.forget_user("ana", &person()).await.unwrap();
    assert_eq!((gone.tasks, gone.cases, kept().await), (1, 1, vec![false, true, true, true]));
    store.sweep().await.unwrap();
    assert_eq!(
        (store.expire_tasks(Timestamp::now()).await.unwrap(), kept().await),
        (2, vec![false, false, true, true])
    );
    assert_eq!(store.tasks(10).await.unwrap(), [waiting.task]);
    assert_eq!(store.case_page("triage", None, 10).await.unwrap().items.len(), 1);
    assert!(store.verify_audit().await.unwrap().valid);
}

async fn keys_turns_and_operations_are_each_taken_once(database: Database) {
    let (store, _) = database.open().await;
    let key = Digest::of("key");
    let minute = SignedDuration::from_mins(1);
    let claims = join_all([(); 4].map(|()| store.claim_key(&key, &key))).await;
    assert_eq!(claims.into_iter().filter(|claim| claim.as_ref().unwrap().is_none()).count(), 1);
    store.keep_receipt(&key, 202, "{}", None).await.unwrap();
    assert_eq!(store.claim_key(&key, &key).await.unwrap().unwrap().reply, Some((202, "{}".into())));

    store.open_outbox("hook").await.unwrap();
    assert!(store.claim_outbox("hook", minute).await.unwrap().is_none());
    store.add_token("app", Role::Submitter, &key, &person()).await.unwrap();
    let turn = store.claim_outbox("hook", minute).await.unwrap().unwrap();
    assert!(store.claim_outbox("hook", minute).await.unwrap().is_none());
    store.release_outbox("hook", Delivery { attempts: 1, ..turn }, SignedDuration::ZERO).await.unwrap();
    assert_eq!(store.claim_outbox("hook", minute).await.unwrap().unwrap().attempts, 1);
    assert_eq!(store.audit_after(turn.seq, 10).await.unwrap()[0].action, "token.create");
    store.revoke_token("app", &person()).await.unwrap();
    assert!(store.find_token(&key).await.unwrap().is_none());

    let queued = store.queue_operation(OperationKind::Round, "triage", &Actor::Scout).await.unwrap();
    assert_eq!(
        store.queue_operation(OperationKind::Round, "triage", &Actor::Scout).await.unwrap().id,
        queued.id
    );
    let lease = store.claim_operation(&queued.id, None, "first").await.unwrap().unwrap();
    assert!(store.claim_operation(&queued.id, None, "second").await.unwrap().is_none());
    store.finish_operation(&lease, Err("no".into())).await.unwrap();
    assert_eq!(
        (store.operation(&queued.id).await.unwrap().status, store.open_operations().await.unwrap().len()),
        (TaskStatus::Failed, 0)
    );
    store.set_paused(true, &person(), "why").await.unwrap();
    store.set_last_round("triage", &Default::default()).await.unwrap();
    assert!(store.is_paused().await.unwrap() && store.last_round("triage").await.unwrap().is_some());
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

async fn a_rating_that_was_asked_for_teaches_and_counts_towards_no_score(database: Database) {
    let (store, base) = database.open().await;
    for user in 0..20 {
        served(&store, &format!("user {user}"), |_| ()).await;
    }
    let unrated = store.unrated(&base, 100).await.unwrap();
    assert!((5..15).contains(&unrated.len()), "those that would be held out are not asked about");
    let [asked, drawn] = [&unrated[0].task, &unrated[1].task];
    store.request_ratings("triage", std::slice::from_ref(&asked.id), &person()).await.unwrap();
    store.add_feedback(asked, rating(0.0), &person()).await.unwrap();
    store.add_feedback(drawn, rating(1.0), &person()).await.unwrap();

    assert_eq!(
        store.scored_since(&base, Timestamp::UNIX_EPOCH, 10).await.unwrap(),
        [(SignalKind::Rating, Score::ONE)]
    );
    assert_eq!(store.cases("triage", Some(Split::Search)).await.unwrap().len(), 2);
    assert_eq!(store.unrated(&base, 100).await.unwrap().len(), unrated.len() - 2);

    let user = unrated[2].task.origin.user.as_deref().unwrap();
    let held_out =
        (0..).map(|n| format!("again {n}")).find(|text| Split::of(text) == Split::HeldOut).unwrap();
    let sibling = served(&store, user, |task| task.brief.input = held_out.into()).await;
    store.add_feedback(&sibling, rating(1.0), &person()).await.unwrap();
    assert_eq!(
        store.unrated(&base, 100).await.unwrap().len(),
        unrated.len() - 3,
        "nor is a held-out case's relative"
    );
}

async fn signals_that_led_to_a_promotion_weigh_more_until_it_is_rolled_back(database: Database) {
    let (store, base) = database.open().await;
    let weights = async || {
        let weights = store.signal_weights().await.unwrap();
        [SignalKind::Rating, SignalKind::Correction].map(|signal| format!("{:.2}", weights.of(signal)))
    };
    store.add_feedback(&served(&store, "ana", |_| ()).await, rating(0.0), &person()).await.unwrap();
    store.finish_evolution(&store.begin_evolution(&base).await.unwrap().id).await.unwrap();

    let correction = || Feedback::new(Some(Score::ONE), None, Some("other")).unwrap();
    store.add_feedback(&served(&store, "bo", |_| ()).await, correction(), &person()).await.unwrap();
    let round = store.begin_evolution(&base).await.unwrap().id;
    let candidate = propose(&store, &base, "two").await;
    let warrant = validate(&store, &base, &candidate).await;
    store.set_finalist(&round, &candidate.id).await.unwrap();
    store.finish_evolution(&round).await.unwrap();
    assert_eq!(weights().await, ["1.00", "1.00"]);

    store.promote(&candidate.id, &warrant, Expected::default(), &person()).await.unwrap();
    assert_eq!(weights().await, ["0.80", "1.20"]);
    let trail = async || store.trail_marks(1).await.unwrap().pop().unwrap().strength;
    let before = trail().await;
    store.add_feedback(&served(&store, "cy", |_| ()).await, correction(), &person()).await.unwrap();
    assert!(
        (0.53..0.61).contains(&(trail().await - before)),
        "half a point at a weight of 1.2, less an hour's decay"
    );

    store.roll_back("triage", None, Expected::default(), &person(), "test").await.unwrap();
    assert_eq!(weights().await, ["1.00", "1.00"]);
}
