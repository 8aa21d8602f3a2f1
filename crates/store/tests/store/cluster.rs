use std::num::NonZeroU32;
use std::time::Duration;

use hivewright_store::{Offer, OperationKind, Peer, StoreError};

use crate::*;

on_both!(
    a_task_moves_when_its_lease_lapses_and_its_old_worker_cannot_write,
    a_task_that_outlives_five_workers_fails,
    tasks_of_a_dead_process_move_at_once_and_no_others,
    a_lease_is_renewed_while_its_work_runs,
    work_that_was_taken_over_is_stopped_and_cannot_write,
    a_subject_has_one_operation_under_way,
    a_rate_limit_holds_across_processes,
    an_offer_goes_to_one_other_process_with_the_same_terms,
    a_refused_change_spoils_none_that_is_committed_with_it
);

async fn lapse(database: &Database, table: &str) {
    database.run(&format!("UPDATE {table} SET lease_until = 0")).await.unwrap();
}

async fn a_task_moves_when_its_lease_lapses_and_its_old_worker_cannot_write(database: Database) {
    let (store, _) = database.open().await;
    let old = claimed(&store, "held").await;
    assert!(!store.has_work().await.unwrap());
    assert!(store.claim_next("second").await.unwrap().is_none());
    lapse(&database, "jobs").await;
    assert!(store.has_work().await.unwrap());
    store.submit(&task("urgent", 5), None).await.unwrap();
    let new = store.claim_next("second").await.unwrap().unwrap();
    assert_eq!((&new.task.id, old.is_first(), new.is_first()), (&old.task.id, true, false));

    let record = Record { lane: "work".into(), position: 0, entry: Entry::Reward { score: Score::ONE } };
    assert!(matches!(store.append(&old, step(record)).await, Err(StoreError::ClaimLapsed)));
    assert!(matches!(
        store.hand_back(&old, answered(&old.task, "old"), Default::default()).await,
        Err(StoreError::ClaimLapsed)
    ));
    store.hand_back(&new, answered(&new.task, "new"), Default::default()).await.unwrap();
    assert_eq!(store.task(&old.task.id).await.unwrap().work.output.unwrap(), "new");
    assert_eq!(store.trajectory(&old.task.id).await.unwrap(), []);
}

async fn a_task_that_outlives_five_workers_fails(database: Database) {
    let (store, _) = database.open().await;
    let id = claimed(&store, "poison").await.task.id;
    for worker in 2..=6 {
        lapse(&database, "jobs").await;
        assert_eq!(store.claim_next("next").await.unwrap().is_some(), worker <= 5);
    }
    let task = store.task(&id).await.unwrap();
    assert_eq!(task.status, TaskStatus::Failed);
    assert!(task.work.error.unwrap().contains("5 Workers"));
}

async fn tasks_of_a_dead_process_move_at_once_and_no_others(database: Database) {
    let (store, _) = database.open().await;
    let orphan = claimed(&store, "orphan").await;
    store.submit(&task("held", 3), Some("alive")).await.unwrap();
    store.end_leases("first").await.unwrap();
    assert_eq!(store.claim_next("next").await.unwrap().unwrap().task.id, orphan.task.id);
    assert!(store.claim_next("next").await.unwrap().is_none());
}

async fn a_lease_is_renewed_while_its_work_runs(database: Database) {
    let store = database.open().await.0.with_lease(Duration::from_secs(2));
    let claim = claimed(&store, "long").await;
    lapse(&database, "jobs").await;
    let until_renewed = async {
        while store.has_work().await.unwrap() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let held = store.holding(&claim.lease, Box::pin(until_renewed));
    tokio::time::timeout(Duration::from_secs(60), held).await.unwrap().unwrap();
}

async fn work_that_was_taken_over_is_stopped_and_cannot_write(database: Database) {
    let (store, _) = database.open().await;
    let id = store.queue_operation(OperationKind::Evolve, "triage", &person()).await.unwrap().id;
    let old = store.claim_operation(&id, None, "first").await.unwrap().unwrap();
    assert!(store.claim_operation(&id, None, "second").await.unwrap().is_none());
    store.fenced(&old, store.put_blob(b"in time")).await.unwrap().unwrap();
    lapse(&database, "operations").await;
    let new = store.claim_operation(&id, None, "second").await.unwrap().unwrap();

    let late = store.fenced(&old, store.set_paused(true, &person(), "late")).await.flatten();
    assert!(matches!(late, Err(StoreError::ClaimLapsed)));
    assert!(!store.is_paused().await.unwrap());
    assert!(store.holding(&old, std::future::pending::<()>()).await.is_err());
    store.finish_operation(&new, Ok("new".into())).await.unwrap();
    store.finish_operation(&old, Ok("old".into())).await.unwrap();
    assert_eq!(store.operation(&id).await.unwrap().result, "new");
}

async fn a_subject_has_one_operation_under_way(database: Database) {
    let (store, _) = database.open().await;
    let queue = async |kind| store.queue_operation(kind, "triage", &person()).await.unwrap().id;
    let first = queue(OperationKind::Evolve).await;
    let second = queue(OperationKind::Round).await;
    let lease = store.claim_operation(&first, None, "a").await.unwrap().unwrap();
    assert!(store.claim_operation(&second, None, "b").await.unwrap().is_none());
    store.finish_operation(&lease, Err("no".into())).await.unwrap();
    assert!(store.claim_operation(&second, None, "b").await.unwrap().is_some());
}

async fn a_rate_limit_holds_across_processes(database: Database) {
    let stores = [database.try_open().await.unwrap(), database.try_open().await.unwrap()];
    let limit = NonZeroU32::new(3).unwrap();
    let mut waits = Vec::new();
    for store in stores.iter().cycle().take(6) {
        waits.push(store.admit("app", limit).await);
    }
    assert_eq!(waits[..3], [None; 3]);
    assert!(waits[3..].iter().all(|wait| wait.unwrap() <= Duration::from_secs(20)));
    assert_eq!(stores[0].admit("another", limit).await, None);
}

async fn an_offer_goes_to_one_other_process_with_the_same_terms(database: Database) {
    let (store, _) = database.open().await;
    let peer = |owner: &str, terms| Peer { owner: owner.into(), terms: Digest::of(terms) };
    let own = peer("a", "same");
    let like = peer("b", "same");
    let unlike = peer("c", "other");
    for peer in [&own, &like, &unlike] {
        store.announce(peer, 4).await.unwrap();
    }
    assert_eq!(store.slots_elsewhere(&own).await.unwrap(), 4);
    store.make_offer("1", &own, &"piece").await.unwrap();
    for peer in [&own, &unlike] {
        assert!(store.take_offer::<String>(peer).await.unwrap().is_none());
    }
    let (lease, piece) = store.take_offer::<String>(&like).await.unwrap().unwrap();
    assert_eq!((piece.as_str(), store.offer::<u8>("1").await.unwrap()), ("piece", Offer::Taken));
    assert!(!store.has_offers(&like).await.unwrap() && !store.withdraw_offer("1").await.unwrap());
    lapse(&database, "offers").await;
    assert_eq!(store.offer::<u8>("1").await.unwrap(), Offer::Dropped);
    store.answer_offer(&lease, Some(&7)).await.unwrap();
    assert_eq!(store.offer::<u8>("1").await.unwrap(), Offer::Answered(7));
    lapse(&database, "helpers").await;
    assert_eq!(store.slots_elsewhere(&own).await.unwrap(), 0);
}

async fn a_refused_change_spoils_none_that_is_committed_with_it(database: Database) {
    let (store, _) = database.open().await;
    let closed = Account { name: "closed".into(), limit: Limit { calls: Some(0), ..Limit::default() } };
    let mixed = async |n: u32| {
        let done = answered(&task(&n.to_string(), 3), "answer");
        let refused = store.reserve(&closed, Spend { calls: 1, ..Spend::default() });
        let (first, refused, again) =
            tokio::join!(store.record_task(&done), refused, store.record_task(&done));
        assert!(first.is_ok() != again.is_ok() && refused.unwrap().is_some());
    };
    join_all((0..50).map(mixed)).await;
    let other = database.try_open().await.unwrap();
    assert_eq!(other.tasks(100).await.unwrap().len(), 50);
    assert_eq!(other.tallies(2).await.unwrap().iter().map(|tally| tally.succeeded).sum::<u64>(), 50);
    assert_eq!(other.spent("closed").await.unwrap(), Spend::default());
}
