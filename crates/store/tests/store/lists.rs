use hivewright_store::ListQuery;
use jiff::Timestamp;

use crate::*;

on_both!(
    a_search_finds_words_in_any_order_and_script,
    a_list_pages_counts_and_filters_with_and_without_words,
    large_rows_are_indexed_a_few_at_a_time,
    counting_stops_at_ten_thousand,
    the_index_follows_changes_renames_and_deletions,
    cases_candidates_and_the_audit_trail_are_searched_alike,
);

fn asking(text: &str, filters: &[(&'static str, &str)]) -> ListQuery {
    let filters = filters.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
    ListQuery { text: text.into(), filters, after: None, limit: 50 }
}

async fn goals(store: &Store, text: &str, filters: &[(&'static str, &str)]) -> Vec<String> {
    let found = store.list_tasks(&asking(text, filters)).await.unwrap();
    found.items.into_iter().map(|task| task.brief.input.text).collect()
}

async fn a_search_finds_words_in_any_order_and_script(database: Database) {
    let (store, _) = database.open().await;
    let all = [
        "Hamburg warehouse audit",
        "我想申请退款，谢谢",
        "Order an ÉCLAIR, \"50%\" off",
        "환불을 원합니다",
        "ขอคืนเงินหน่อย",
        "Верните ДЕНЬГИ",
        "मुझे रिफ़ंड चाहिए",
    ];
    let mut last = None;
    for goal in all {
        last = Some(finished_task(&store, goal).await.id);
    }
    let id = last.unwrap().to_string();
    for (text, found) in [
        ("hamburg audit", Some(0)),
        ("AUDIT hamb", Some(0)),
        ("退款", Some(1)),
        ("款", Some(1)),
        ("eclair \"50%\"", Some(2)),
        ("환불", Some(3)),
        ("คืนเงิน", Some(4)),
        ("деньги", Some(5)),
        ("रिफ़ंड", Some(6)),
        (&id, Some(6)),
        ("hamburg éclair", None),
        ("款退", None),
        // Neither the stored JSON's keys nor either database's query language means anything.
        ("goal", None),
        ("hamburg OR éclair", None),
        ("' & ! * \" (", None),
    ] {
        assert_eq!(goals(&store, text, &[]).await, Vec::from_iter(found.map(|place| all[place])), "{text}");
    }
    assert_eq!(goals(&store, "ANSWER", &[]).await.len(), all.len());
}

async fn a_list_pages_counts_and_filters_with_and_without_words(database: Database) {
    let (store, _) = database.open().await;
    let numbered = |n: i64| Task {
        status: if n % 3 == 0 { TaskStatus::Cancelled } else { TaskStatus::Failed },
        // Some share a time.
        created_at: Timestamp::from_second(n / 4).unwrap(),
        ..task(&format!("{} {n}", if n == 0 { "退款" } else { "hay" }), 3)
    };
    store.record_tasks(&Vec::from_iter((0..458).map(numbered))).await.unwrap();
    assert!(store.list_tasks(&asking("hay", &[])).await.unwrap().is_behind);
    while store.update_search_index(100).await.unwrap() {}
    assert_eq!(goals(&store, "退款", &[]).await, ["退款 0"]);
    let cancelled = ("status", "cancelled");
    for (text, filters, total) in [
        ("", &[][..], 458),
        ("hay", &[], 457),
        ("", &[cancelled], 153),
        ("", &[cancelled, ("skill", "triage")], 153),
        ("hay", &[cancelled], 152),
        ("", &[cancelled, ("skill", "other")], 0),
    ] {
        let mut asked = asking(text, filters);
        let mut seen = std::collections::BTreeSet::new();
        loop {
            let page = store.list_tasks(&asked).await.unwrap();
            assert_eq!((page.total, page.has_more, page.is_behind), (total, false, false));
            assert!(page.items.into_iter().all(|task| seen.insert(task.id)));
            let Some(next) = page.next else { break };
            asked.after = Some(next.parse().unwrap());
        }
        assert_eq!(seen.len() as u64, total, "{text} {filters:?}");
    }
}

async fn large_rows_are_indexed_a_few_at_a_time(database: Database) {
    let (store, _) = database.open().await;
    let long = String::from_iter((0..2500).map(|n| format!("w{n} ")));
    store.record_tasks(&Vec::from_iter((0..30).map(|_| task(&long, 3)))).await.unwrap();
    assert!(store.update_search_index(500).await.unwrap() && !store.is_search_awaited());
    assert!(goals(&store, "w2499", &[]).await.len() < 30 && store.is_search_awaited());
    while store.update_search_index(500).await.unwrap() {}
    assert!(!store.is_search_awaited());
    assert_eq!(goals(&store, "w2499", &[]).await.len(), 30);
}

async fn counting_stops_at_ten_thousand(database: Database) {
    let (store, _) = database.open().await;
    for (numbers, has_more) in [("1 AND 10000", false), ("0 AND 0", true)] {
        let fill = format!(
            "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 10000)
             INSERT INTO watch_workflows (name, state, health, updated_at, body)
             SELECT CAST(n AS TEXT), 'done', 'healthy', n, 'null' FROM numbers WHERE n BETWEEN {numbers}"
        );
        database.run(&fill).await.unwrap();
        let listed = store.list_workflows::<()>(&asking("", &[])).await.unwrap();
        assert_eq!((listed.total, listed.has_more), (10_000, has_more));
    }
}

async fn the_index_follows_changes_renames_and_deletions(database: Database) {
    let (store, _) = database.open().await;
    let mut asked = task("zebrafish", 3);
    asked.origin.user = Some("ann".into());
    let claim = store.submit(&asked, Some("first")).await.unwrap().unwrap();
    store.import_cases("triage", &[case("lime", "green")], &person(), "a file").await.unwrap();
    assert_eq!(goals(&store, "zebrafish striped", &[]).await.len(), 0);
    store.hand_back(&claim, answered(&claim.task, "striped"), Default::default()).await.unwrap();
    assert_eq!(goals(&store, "zebrafish striped", &[("status", "succeeded")]).await.len(), 1);

    store.rename_skill("triage", "sort", &person()).await.unwrap();
    assert_eq!(goals(&store, "zebrafish", &[("skill", "sort")]).await.len(), 1);
    assert_eq!(store.list_cases("sort", &asking("lime", &[])).await.unwrap().total, 1);
    assert_eq!(database.number("SELECT COUNT(*) FROM search_entries WHERE name LIKE 'cases/%'").await, 1);

    store.forget_user("ann", &person()).await.unwrap();
    assert_eq!(
        database.number("SELECT COUNT(*) FROM search_entries WHERE terms LIKE '%zebrafish%'").await,
        0
    );
    if database.is_sqlite() {
        let file = std::fs::read(database.folder.path().join("state.db")).unwrap();
        assert!(!file.windows(5).any(|bytes| bytes == b"ebraf"));
    }
}

async fn cases_candidates_and_the_audit_trail_are_searched_alike(database: Database) {
    let (store, live) = database.open().await;
    store
        .import_cases("triage", &[case("lime", "green"), case("cherry", "red")], &person(), "fruit.csv")
        .await
        .unwrap();
    let rated = finished_task(&store, "a plum").await;
    let untrusted = Feedback { untrusted: true, ..Feedback::new(None, None, Some("purple")).unwrap() };
    let private = store.add_feedback(&rated, untrusted, &person()).await.unwrap().unwrap();
    let inputs = async |text, filters| {
        let found = store.list_cases("triage", &asking(text, filters)).await.unwrap().items;
        Vec::from_iter(found.into_iter().map(|case| case.input.text))
    };
    assert_eq!(inputs("", &[]).await, ["a plum", "cherry", "lime"]);
    assert_eq!(inputs("GREEN", &[]).await, ["lime"]);
    assert_eq!(inputs("", &[("source", "correction")]).await, ["a plum"]);
    let counts = store.count_cases("triage").await.unwrap();
    assert_eq!(counts.private, u64::from(private.split() == Split::Search));
    assert_eq!(counts.search as usize, stored_cases(&store, Some(Split::Search)).await.len());

    let candidate = propose(&store, &live, "two").await;
    store.reject(&candidate.id, Expected::default(), &person(), "too wordy").await.unwrap();
    for (status, total) in [("rejected", 1), ("proposed", 0)] {
        assert_eq!(
            store.list_candidates(&asking("tester", &[("status", status)])).await.unwrap().total,
            total
        );
    }
    let entries = store.list_audit(&asking("wordy", &[("kind", "candidate")])).await.unwrap().items;
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.action.as_str())), ["candidate.rejected"]);
}
