//! A server's housekeeping: receipts, the outbox, tokens, the unattended loop and retention.

use hivewright_core::skill::Attachment;
use hivewright_store::{Delivery, OperationKind, Role, TaskFilter};
use jiff::{SignedDuration, Timestamp};

use crate::*;

on_both!(
    an_idempotency_key_is_claimed_once_and_then_gives_its_receipt,
    the_outbox_gives_each_audited_change_to_one_sender_at_a_time,
    a_revoked_token_is_not_found,
    an_operation_is_queued_once_and_claimed_once,
    the_loop_remembers_its_pause_and_its_last_round,
    deleting_tasks_takes_only_the_files_that_nothing_else_holds,
);

async fn an_idempotency_key_is_claimed_once_and_then_gives_its_receipt(database: Database) {
    let (store, _) = database.open().await;
    let key = Digest::of("key");
    let claims = join_all([(); 4].map(|()| store.claim_key(&key, &key))).await;
    assert_eq!(claims.into_iter().filter(|claim| claim.as_ref().unwrap().is_none()).count(), 1);
    store.keep_receipt(&key, 202, "{}", None).await.unwrap();
    assert_eq!(store.claim_key(&key, &key).await.unwrap().unwrap().reply, Some((202, "{}".into())));
}

async fn the_outbox_gives_each_audited_change_to_one_sender_at_a_time(database: Database) {
    let (store, _) = database.open().await;
    let claim = async || store.claim_outbox("hook", SignedDuration::from_mins(1)).await.unwrap();
    store.open_outbox("hook").await.unwrap();
    assert!(claim().await.is_none());
    store.add_token("app", Role::Submitter, &Digest::of("secret"), &person()).await.unwrap();
    let turn = claim().await.unwrap();
    assert!(claim().await.is_none());
    store.release_outbox("hook", Delivery { attempts: 1, ..turn }, SignedDuration::ZERO).await.unwrap();
    assert_eq!(claim().await.unwrap().attempts, 1);
    assert_eq!(store.audit_after(turn.seq, 10).await.unwrap()[0].action, "token.create");
}

async fn a_revoked_token_is_not_found(database: Database) {
    let (store, _) = database.open().await;
    let hash = Digest::of("secret");
    store.add_token("app", Role::Submitter, &hash, &person()).await.unwrap();
    assert!(store.find_token(&hash).await.unwrap().is_some());
    store.revoke_token("app", &person()).await.unwrap();
    assert!(store.find_token(&hash).await.unwrap().is_none());
}

async fn an_operation_is_queued_once_and_claimed_once(database: Database) {
    let (store, _) = database.open().await;
    let queue =
        async || store.queue_operation(OperationKind::Round, "triage", &Actor::Scout).await.unwrap().id;
    let id = queue().await;
    assert_eq!(queue().await, id);
    let lease = store.claim_operation(&id, None, "first").await.unwrap().unwrap();
    assert!(store.claim_operation(&id, None, "second").await.unwrap().is_none());
    store.finish_operation(&lease, Err("no".into())).await.unwrap();
    assert_eq!(store.operation(&id).await.unwrap().status, TaskStatus::Failed);
    assert!(store.open_operations().await.unwrap().is_empty());
}

async fn the_loop_remembers_its_pause_and_its_last_round(database: Database) {
    let (store, _) = database.open().await;
    store.set_paused(true, &person(), "why").await.unwrap();
    store.set_last_round("triage", &Default::default()).await.unwrap();
    assert!(store.is_paused().await.unwrap() && store.last_round("triage").await.unwrap().is_some());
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
