use crate::*;

on_both!(concurrent_reservations_never_pass_the_limit, settling_returns_the_unused_part_and_keeps_the_reply);

fn accounts(day: Limit) -> [Account; 2] {
    [Account { name: "task".into(), limit: Limit::default() }, Account { name: "day".into(), limit: day }]
}

async fn concurrent_reservations_never_pass_the_limit(database: Database) {
    let (store, _) = database.open().await;
    let accounts = accounts(Limit { usd: Some(Usd(75)), ..Limit::default() });
    let most = Spend { calls: 1, tokens: 5, usd: Usd(10) };
    let results = join_all((0..20).map(|_| store.reserve(&accounts, most))).await;
    assert_eq!(results.into_iter().filter(|result| result.as_ref().unwrap().is_none()).count(), 7);
    assert_eq!(store.spent("task").await.unwrap(), Spend { calls: 7, tokens: 35, usd: Usd(70) });
}

async fn settling_returns_the_unused_part_and_keeps_the_reply(database: Database) {
    let (store, _) = database.open().await;
    let accounts = accounts(Limit::default());
    let (most, used) =
        (Spend { calls: 1, tokens: 900, usd: Usd(90) }, Spend { calls: 1, tokens: 40, usd: Usd(4) });
    let key = JournalKey { journal: "search".into(), request: Digest::of("request") };
    let reply = Reply { text: "hello".into(), ..Reply::default() };
    store.reserve(&accounts, most).await.unwrap();
    store.settle(&accounts, most, used, Some((&key, &reply))).await.unwrap();
    assert_eq!(store.spent("day").await.unwrap(), used);
    assert_eq!(store.journalled(&key).await.unwrap(), Some(reply));
    store.finish_evolution(&"search".to_owned().into()).await.unwrap();
    assert_eq!(store.journalled(&key).await.unwrap(), None);
}
