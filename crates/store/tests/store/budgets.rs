use crate::*;

on_both!(
    concurrent_reservations_never_pass_the_limit,
    settling_returns_the_unused_part_and_keeps_the_reply,
    busy_processes_share_a_budget_to_its_last_call,
    what_is_drawn_ahead_is_counted_until_it_is_given_back,
    reading_what_was_spent_is_exact_and_gives_nothing_back
);

fn account(limit: Limit) -> Account {
    Account { name: "day".into(), limit }
}

async fn concurrent_reservations_never_pass_the_limit(database: Database) {
    let (store, _) = database.open().await;
    let account = account(Limit { usd: Some(Usd(75)), ..Limit::default() });
    let most = Spend { calls: 1, tokens: 5, usd: Usd(10) };
    let results = join_all((0..20).map(|_| store.reserve(&account, most))).await;
    assert_eq!(results.into_iter().filter(|result| result.as_ref().unwrap().is_none()).count(), 7);
    assert_eq!(store.spent("day").await.unwrap(), Spend { calls: 7, tokens: 35, usd: Usd(70) });
}

async fn busy_processes_share_a_budget_to_its_last_call(database: Database) {
    let stores = [database.try_open().await.unwrap(), database.try_open().await.unwrap()];
    let account = account(Limit { calls: Some(400), ..Limit::default() });
    let most = Spend { calls: 1, tokens: 90, usd: Usd(9) };
    let used = Spend { calls: 1, tokens: 7, usd: Usd(1) };
    let spend_all = async |store: &Store| {
        let mut calls = 0;
        while store.draw(&account, most).await.unwrap().is_none() {
            store.settle_drawn(&account, most, used).await.unwrap();
            calls += 1;
        }
        store.return_allowances().await;
        calls
    };
    assert_eq!(join_all(stores.iter().map(spend_all)).await.iter().sum::<u32>(), 400);
    assert_eq!(stores[0].spent("day").await.unwrap(), Spend { calls: 400, tokens: 2800, usd: Usd(400) });
}

async fn what_is_drawn_ahead_is_counted_until_it_is_given_back(database: Database) {
    let busy = database.try_open().await.unwrap();
    let other = database.try_open().await.unwrap();
    let account = account(Limit::default());
    let most = Spend { calls: 1, tokens: 90, usd: Usd(9) };
    for drawn in 1..=60 {
        assert_eq!(busy.draw(&account, most).await.unwrap(), None);
        assert!(other.spent("day").await.unwrap().tokens >= drawn * 90);
    }
    busy.settle_drawn(&account, most, Spend { tokens: 100_000, ..most }).await.unwrap();
    assert!(other.spent("day").await.unwrap().tokens >= 59 * 90 + 100_000);
    busy.close().await;
    assert_eq!(
        other.spent("day").await.unwrap(),
        Spend { calls: 60, tokens: 59 * 90 + 100_000, usd: Usd(540) }
    );
}

async fn reading_what_was_spent_is_exact_and_gives_nothing_back(database: Database) {
    let busy = database.try_open().await.unwrap();
    let other = database.try_open().await.unwrap();
    let account = account(Limit::default());
    let most = Spend { calls: 1, tokens: 90, usd: Usd(9) };
    let used = Spend { calls: 1, tokens: 7, usd: Usd(1) };
    let mut exact = Spend::default();
    // A timer also gives credit back, so not every read finds some.
    let mut credit_outlasted_a_read = false;
    for _ in 0..100 {
        assert_eq!(busy.draw(&account, most).await.unwrap(), None);
        busy.settle_drawn(&account, most, used).await.unwrap();
        exact = exact + used;
        assert_eq!(busy.spent("day").await.unwrap(), exact);
        assert_eq!(busy.spent("another").await.unwrap(), Spend::default());
        credit_outlasted_a_read |= other.spent("day").await.unwrap().tokens > exact.tokens;
    }
    assert!(credit_outlasted_a_read);
}

async fn settling_returns_the_unused_part_and_keeps_the_reply(database: Database) {
    let (store, _) = database.open().await;
    let account = account(Limit::default());
    let most = Spend { calls: 1, tokens: 900, usd: Usd(90) };
    let used = Spend { calls: 1, tokens: 40, usd: Usd(4) };
    let key = JournalKey { journal: "search".into(), request: Digest::of("request") };
    let reply = Reply { text: "hello".into(), ..Reply::default() };
    store.reserve(&account, most).await.unwrap();
    store.settle(&account, most, used, Some((&key, &reply))).await.unwrap();
    assert_eq!(store.spent("day").await.unwrap(), used);
    assert_eq!(store.journalled(&key).await.unwrap(), Some(reply));
    store.finish_evolution(&"search".to_owned().into()).await.unwrap();
    assert_eq!(store.journalled(&key).await.unwrap(), None);
}
