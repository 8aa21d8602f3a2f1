use hivewright_store::{SEARCH_WINDOW, TaskSearch};
use jiff::{SignedDuration, Timestamp};

use crate::*;

on_both!(
    a_session_ends_when_it_expires_or_is_closed,
    a_search_matches_text_as_people_read_it,
    a_search_looks_at_a_window_and_goes_on_from_there,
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

async fn a_search_matches_text_as_people_read_it(database: Database) {
    let (store, _) = database.open().await;
    let rated = finished_task(&store, "Order an ÉCLAIR").await;
    finished_task(&store, "Take \"50%\" off").await;
    store.add_feedback(&rated, rating(1.0), &person()).await.unwrap();
    for (text, unrated, count) in [
        ("an éclair", false, 1),
        ("\"50%\"", false, 1),
        ("%", false, 1),
        ("goal", false, 0),
        ("ANSWER", false, 2),
        ("", true, 1),
    ] {
        let search =
            TaskSearch { text: text.into(), unrated, status: Some(TaskStatus::Succeeded), skill: None };
        assert_eq!(store.search_tasks(&search, None, 10).await.unwrap().items.len(), count, "{text}");
    }
    let scores = store.scores(&store.tasks(10).await.unwrap()).await.unwrap();
    assert_eq!(Vec::from_iter(scores), [(rated.id.clone(), 1.0)]);
    let first = store.search_tasks(&TaskSearch::default(), None, 1).await.unwrap();
    let rest = store.search_tasks(&TaskSearch::default(), first.next.unwrap().parse().ok(), 1).await.unwrap();
    assert_eq!((&rest.items[0].id, rest.next), (&rated.id, None));
}

async fn a_search_looks_at_a_window_and_goes_on_from_there(database: Database) {
    let (store, _) = database.open().await;
    let numbered = |n: u32| Task {
        status: TaskStatus::Cancelled,
        created_at: Timestamp::from_second(n.into()).unwrap(),
        ..task(if n == 1 { "needle" } else { "hay" }, 3)
    };
    store.record_tasks(&Vec::from_iter((1..SEARCH_WINDOW + 10).map(numbered))).await.unwrap();
    let search = TaskSearch { text: "needle".into(), skill: Some("triage".into()), ..TaskSearch::default() };
    let first = store.search_tasks(&search, None, 10).await.unwrap();
    assert!(first.items.is_empty());
    let rest = store.search_tasks(&search, first.next.unwrap().parse().ok(), 10).await.unwrap();
    assert_eq!((rest.items.len(), rest.next), (1, None));
}
