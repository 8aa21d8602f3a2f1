use hivewright_store::watch::{Direction, Entry, Heading, LinkKind, Retention, WorkflowRow};
use jiff::Timestamp;

use crate::*;

on_both!(
    changes_take_turns_and_an_uncommitted_one_leaves_nothing,
    workflows_are_found_by_name_health_and_due_time,
    links_join_through_steps_and_data_sets,
    retention_takes_the_least_useful_and_nothing_that_is_open,
);

/// An id, which is also its workflow's name; whether it is open; and a second.
#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Note(String, bool, i64);

impl Entry for Note {
    const KIND: &'static str = "note";

    fn heading(&self) -> Heading<'_> {
        Heading { id: &self.0, workflow: &self.0, is_open: self.1, updated_at: second(self.2) }
    }
}

fn second(number: i64) -> Timestamp {
    Timestamp::from_second(number).unwrap()
}

fn row(name: &str, health: &str, at: i64, due: Option<i64>) -> WorkflowRow {
    let state = "complete".to_owned();
    let body = format!("{name:?}");
    WorkflowRow {
        name: name.into(),
        state,
        health: health.into(),
        updated_at: second(at),
        due_at: due.map(second),
        body,
    }
}

async fn with_workflows(database: &Database, rows: &[WorkflowRow]) -> Store {
    let store = database.try_open().await.unwrap();
    let mut change = store.begin_watch().await.unwrap();
    change.put_workflows(rows).await.unwrap();
    change.commit().await.unwrap();
    store
}

async fn changes_take_turns_and_an_uncommitted_one_leaves_nothing(database: Database) {
    let store = database.try_open().await.unwrap();
    let add_one = async |commit: bool| {
        let mut change = store.begin_watch().await.unwrap();
        let count = change.open_for::<Note>(&["n", "other"]).await.unwrap().pop().map_or(0, |note| note.2);
        change.put(&Note("n".into(), true, count + 1)).await.unwrap();
        if commit {
            change.commit().await.unwrap();
        }
    };
    join_all((0..12).map(|turn| add_one(turn % 3 != 0))).await;
    assert_eq!(store.entries::<Note>(Some("n"), true, 5).await.unwrap(), [Note("n".into(), true, 8)]);
    assert_eq!(store.count_open_entries::<Note>().await.unwrap(), 1);
}

async fn workflows_are_found_by_name_health_and_due_time(database: Database) {
    let rows: Vec<_> =
        (0..35).map(|n| row(&format!("w'{n}"), "healthy", n, (n % 2 == 1).then_some(100 - n))).collect();
    with_workflows(&database, &rows).await;
    let store = with_workflows(&database, &[row("w'34", "gone", 40, None)]).await;
    let names: Vec<&str> = rows.iter().map(|row| row.name.as_str()).collect();
    assert_eq!(store.workflows::<String>(&names).await.unwrap().len(), 35);
    assert_eq!(store.latest_workflows("healthy", 2).await.unwrap(), ["w'33", "w'32"]);
    assert_eq!(store.due_workflows(second(69), 9).await.unwrap(), ["w'33", "w'31"]);
    assert_eq!(
        store.count_workflows().await.unwrap().iter().map(|count| count.workflows).collect::<Vec<_>>(),
        [34]
    );
}

async fn links_join_through_steps_and_data_sets(database: Database) {
    let store =
        with_workflows(&database, &["load", "step", "writer"].map(|name| row(name, "healthy", 0, None)))
            .await;
    let mut change = store.begin_watch().await.unwrap();
    change.put_links("load", &[(LinkKind::After, "replaced".into())]).await.unwrap();
    change
        .put_links("load", &[(LinkKind::After, "first".into()), (LinkKind::Reads, "table".into())])
        .await
        .unwrap();
    change.put_links("step", &[(LinkKind::StepOf, "load".into())]).await.unwrap();
    change.put_links("writer", &[(LinkKind::Writes, "table".into())]).await.unwrap();
    change.commit().await.unwrap();
    assert_eq!(store.neighbours("load", Direction::Upstream, 9).await.unwrap(), ["first", "step", "writer"]);
    for name in ["first", "step", "writer"] {
        assert_eq!(store.neighbours(name, Direction::Downstream, 9).await.unwrap(), ["load"]);
    }
}

async fn retention_takes_the_least_useful_and_nothing_that_is_open(database: Database) {
    let rows = [
        row("open", "degraded", 1, None),
        row("old", "degraded", 1, None),
        row("expected", "healthy", 1, Some(99)),
        row("gone", "gone", 30, None),
        row("earlier", "healthy", 20, None),
        row("later", "healthy", 21, None),
    ];
    let store = with_workflows(&database, &rows).await;
    let mut change = store.begin_watch().await.unwrap();
    for (id, is_open, at) in [("open", true, 1), ("a", false, 1), ("b", false, 20), ("c", false, 21)] {
        change.put(&Note(id.into(), is_open, at)).await.unwrap();
    }
    change.put_links("old", &[(LinkKind::After, "open".into())]).await.unwrap();
    change.commit().await.unwrap();

    assert_eq!(store.prune_workflows(Retention { before: second(10), most: 3 }).await.unwrap(), 3);
    let mut kept: Vec<String> = store.workflows(&rows.each_ref().map(|row| row.name.as_str())).await.unwrap();
    kept.sort();
    assert_eq!(kept, ["expected", "later", "open"]);
    assert!(store.neighbours("open", Direction::Downstream, 9).await.unwrap().is_empty());
    assert_eq!(store.prune_entries::<Note>(Retention { before: second(10), most: 1 }).await.unwrap(), 2);
    assert_eq!(store.entries::<Note>(None, false, 9).await.unwrap(), [Note("c".into(), false, 21)]);
    assert!(store.find_entry::<Note>("open").await.unwrap().is_some());
}
