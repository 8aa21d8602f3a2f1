//! What the gateway asks of the store, and what it does while the store is out.

use std::sync::Arc;

use hivewright_core::canary::Phase;
use hivewright_core::task::Origin;
use hivewright_store::{Access, Recorder, Role};

use crate::*;

on_both!(
    another_process_routes_by_each_change_as_soon_as_it_is_made,
    a_journal_that_is_drained_twice_counts_its_tasks_and_spend_once,
    a_journal_brings_back_no_user_who_was_deleted_meanwhile,
    a_full_journal_counts_what_it_loses,
    budgets_and_rates_hold_while_the_store_is_out,
);

const ROOM: u64 = 1 << 20;
const CALL: Spend = Spend { calls: 1, tokens: 10, usd: Usd(3) };

/// Has every write of the gateway's fail, or work again.
async fn set_broken(database: &Database, is_broken: bool) {
    for table in ["probe", "samples", "spend_shares", "rates"] {
        let [from, to] = if is_broken { ["", "_away"] } else { ["_away", ""] };
        database.run(&format!("ALTER TABLE {table}{from} RENAME TO {table}{to}")).await.unwrap();
    }
}

fn of_user(user: &str) -> Arc<Task> {
    let origin = Origin { user: Some(user.into()), ..Origin::default() };
    Arc::new(Task { origin, ..answered(&task("hello", 3), "answer") })
}

fn day(calls: u64) -> Account {
    Account { name: "day".into(), limit: Limit { calls: Some(calls), ..Limit::default() } }
}

async fn another_process_routes_by_each_change_as_soon_as_it_is_made(database: Database) {
    let (store, base) = database.open().await;
    let server = database.try_open().await.unwrap();
    let routes = async || server.last_known_routes().await.unwrap();
    let route = async || routes().await.of_skill("triage").unwrap().unwrap();
    let hash = Digest::of("secret");
    assert!(routes().await.token(&hash).is_none());
    store.add_token("app", Role::Submitter, &hash, &person()).await.unwrap();
    assert_eq!(routes().await.token(&hash).unwrap().name, "app");
    store.revoke_token("app", &person()).await.unwrap();
    assert!(routes().await.token(&hash).is_none());

    let candidate = propose(&store, &base, "two").await;
    let warrant = validate(&store, &base, &candidate).await;
    assert!(route().await.canary.is_none());
    store.start_canary(&candidate.id, Phase::Canary, &warrant, Expected::default(), &person()).await.unwrap();
    assert_eq!(route().await.canary.as_ref().unwrap().digest, candidate.digest);
    store.widen(&store.canary_of("triage").await.unwrap().unwrap(), "wider").await.unwrap();
    assert_eq!(route().await.canary.as_ref().unwrap().widenings, 1);
    let live = force(&store, &candidate).await;
    assert_eq!(route().await.live, live);
    assert!(route().await.canary.is_none());

    let revision = routes().await.revision;
    store.import_cases("triage", &[case("question", "answer")], &person(), "a.csv").await.unwrap();
    assert!(routes().await.revision > revision);
}

async fn a_journal_that_is_drained_twice_counts_its_tasks_and_spend_once(database: Database) {
    let (store, _) = database.open().await;
    let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
    let recorder = Recorder::start(&store, folders[0].path(), ROOM).unwrap();
    let tasks = Vec::from_iter((0..30).map(|n| of_user(&n.to_string())));
    recorder.record(tasks[0].clone()).await;
    assert_eq!(recorder.state().waiting_bytes, 0);

    set_broken(&database, true).await;
    let answer = async |task: &Arc<Task>| {
        assert_eq!(store.draw_promptly(&day(100), CALL + CALL).await.unwrap(), None);
        store.settle_promptly(&day(100), CALL + CALL, CALL).await;
        recorder.record(task.clone()).await;
    };
    join_all(tasks.iter().map(answer)).await;
    assert!(store.check_outage(Access::Write).is_err());
    std::fs::copy(folders[0].path().join("0.journal"), folders[1].path().join("0.journal")).unwrap();
    set_broken(&database, false).await;
    assert_eq!(recorder.task(&tasks[29].id).await.unwrap(), *tasks[29]);
    recorder.catch_up().await.unwrap();

    let other = database.try_open().await.unwrap();
    let again = Recorder::start(&other, folders[1].path(), ROOM).unwrap();
    assert!(again.state().waiting_bytes > 0);
    again.catch_up().await.unwrap();
    recorder.close().await;
    assert_eq!(other.tasks(100).await.unwrap().len(), 30);
    assert_eq!(other.tallies(2).await.unwrap().iter().map(|tally| tally.succeeded).sum::<u64>(), 30);
    assert_eq!(other.spent("day").await.unwrap(), Spend { calls: 30, tokens: 300, usd: Usd(90) });
}

async fn a_journal_brings_back_no_user_who_was_deleted_meanwhile(database: Database) {
    let (store, _) = database.open().await;
    let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
    let recorder = Recorder::start(&store, folders[0].path(), ROOM).unwrap();
    let foreign = Arc::new(Task { version: 7, ..(*of_user("eve")).clone() });
    let call = |user: Option<&str>, episode: &str| {
        let origin = Origin {
            submitter: Some("app".into()),
            user: user.map(Into::into),
            episode: Some(episode.into()),
            canary: None,
        };
        Arc::new(Task { origin, ..(*of_user("")).clone() })
    };
    recorder.record(call(Some("ann"), "stored")).await;
    set_broken(&database, true).await;
    let unnamed = [call(None, "stored"), call(Some("ann"), "waiting"), call(None, "waiting")];
    let all = [of_user("ann"), foreign, of_user("bob")].into_iter().chain(unnamed);
    join_all(all.map(|task| recorder.record(task))).await;
    std::fs::copy(folders[0].path().join("0.journal"), folders[1].path().join("0.journal")).unwrap();
    drop(recorder);
    set_broken(&database, false).await;
    store.forget_user("ann", &person()).await.unwrap();

    let restarted = Recorder::start(&database.try_open().await.unwrap(), folders[1].path(), ROOM).unwrap();
    restarted.catch_up().await.unwrap();
    let users = store.tasks(100).await.unwrap().into_iter().map(|task| task.origin.user);
    assert_eq!(Vec::from_iter(users), [Some("bob".to_owned())]);
    assert_eq!(restarted.state().lost, 1);
}

async fn a_full_journal_counts_what_it_loses(database: Database) {
    let (store, _) = database.open().await;
    let folder = tempfile::tempdir().unwrap();
    let recorder = Recorder::start(&store, folder.path(), 3000).unwrap();
    set_broken(&database, true).await;
    for _ in 0..20 {
        recorder.record(of_user("ann")).await;
    }
    let state = recorder.state();
    assert!(state.is_full && (1..20).contains(&state.lost), "{state:?}");
    set_broken(&database, false).await;
    recorder.catch_up().await.unwrap();
    assert_eq!(store.tasks(100).await.unwrap().len() as u64, 20 - state.lost);
}

async fn budgets_and_rates_hold_while_the_store_is_out(database: Database) {
    let (store, _) = database.open().await;
    let other = database.try_open().await.unwrap();
    assert_eq!(other.draw(&day(10), Spend { calls: 4, ..CALL }).await.unwrap(), None);
    store.follow_spend("day").await.unwrap();
    let per_minute = 3.try_into().unwrap();
    assert_eq!(store.admit("app", per_minute).await, None);

    set_broken(&database, true).await;
    let mut calls = 0;
    while store.draw_promptly(&day(10), CALL).await.unwrap().is_none() {
        calls += 1;
    }
    assert_eq!(calls, 6);
    assert!(store.draw(&day(100), CALL).await.is_err());
    let waits = join_all((0..3).map(|_| store.admit("app", per_minute))).await;
    assert_eq!(Vec::from_iter(waits.iter().map(Option::is_some)), [false, false, true]);
    set_broken(&database, false).await;
    store.return_allowances().await;
    assert_eq!(other.spent("day").await.unwrap().calls, 10);
}
