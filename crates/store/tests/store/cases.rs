use crate::*;

on_both!(
    importing_twice_adds_nothing,
    others_write_between_the_parts_of_a_large_import_and_of_its_undoing,
    an_import_that_is_cut_off_is_seen_whole_or_not_at_all,
    a_correction_outranks_files_and_ratings,
    a_withdrawn_rating_withdraws_its_answer
);

async fn importing_twice_adds_nothing(database: Database) {
    let (store, _) = database.open().await;
    let mut cases: Vec<Case> = (0..20).map(|n| case(&format!("환불 '{n}'; --"), "007")).collect();
    let import = async |cases: &[Case]| {
        let Imported { imported, updated, unchanged, .. } =
            store.import_cases("triage", cases, &person(), "a.csv").await.unwrap();
        [imported, updated, unchanged]
    };
    assert_eq!(import(&cases).await, [20, 0, 0]);
    assert_eq!(import(&cases).await, [0, 0, 20]);
    cases[3].expected = Some("fixed".into());
    assert_eq!(import(&cases).await, [0, 1, 19]);
    assert_eq!(stored_cases(&store, None).await, cases);
    cases.retain(|case| case.split() == Split::Search);
    assert_eq!(stored_cases(&store, Some(Split::Search)).await, cases);
}

async fn a_correction_outranks_files_and_ratings(database: Database) {
    let (store, _) = database.open().await;
    let file = [case("question", "from the file")];
    let task = finished_task(&store, "question").await;
    store.import_cases("triage", &file, &person(), "a.csv").await.unwrap();
    assert_eq!(
        store.add_feedback(&task, rating(1.0), &person()).await.unwrap().unwrap().expected,
        file[0].expected
    );
    let correction = Feedback::new(None, Some("look again"), Some("corrected")).unwrap();
    store.add_feedback(&task, correction, &person()).await.unwrap();
    store.import_cases("triage", &file, &person(), "a.csv").await.unwrap();
    let corrected = Case { note: Some("look again".into()), ..case("question", "corrected") };
    assert_eq!(stored_cases(&store, None).await, [corrected]);
}

async fn a_withdrawn_rating_withdraws_its_answer(database: Database) {
    let (store, _) = database.open().await;
    let task = finished_task(&store, "question").await;
    assert_eq!(
        store.add_feedback(&task, rating(0.9), &person()).await.unwrap().unwrap().expected.unwrap(),
        "answer"
    );
    assert_eq!(store.add_feedback(&task, rating(0.1), &person()).await.unwrap().unwrap().expected, None);
}

fn many(count: usize) -> Vec<Case> {
    Vec::from_iter((0..count).map(|n| case(Digest::of(n.to_string()).as_str(), "label")))
}

const STORED: &str = "SELECT COUNT(*) FROM cases WHERE source = 'file'";

/// Gives feedback through another process when `work` is under way, and says whether that was stored before its end.
async fn is_overtaken<T>(database: &Database, count: i64, work: impl Future<Output = T>) -> (T, bool) {
    let other = database.try_open().await.unwrap();
    let task = finished_task(&other, "question").await;
    let overtake = async {
        let before = database.number(STORED).await;
        while database.number(STORED).await == before {
            tokio::task::yield_now().await;
        }
        other.add_feedback(&task, rating(1.0), &person()).await.unwrap();
        (1..count).contains(&database.number(STORED).await)
    };
    tokio::join!(work, overtake)
}

async fn others_write_between_the_parts_of_a_large_import_and_of_its_undoing(database: Database) {
    let (store, _) = database.open().await;
    let cases = many(5000);
    let actor = person();
    let import = store.import_cases("triage", &cases, &actor, "a.csv");
    let (imported, was_overtaken) = is_overtaken(&database, 5000, import).await;
    let Imported { import, imported, .. } = imported.unwrap();
    assert_eq!((imported, was_overtaken), (5000, true));
    let import = import.unwrap();
    let (removed, was_overtaken) =
        is_overtaken(&database, 5000, store.undo_import("triage", &import, &actor)).await;
    assert_eq!((removed.unwrap().removed, was_overtaken), (5000, true));
    assert_eq!(stored_cases(&store, None).await.len(), 1);
}

async fn an_import_that_is_cut_off_is_seen_whole_or_not_at_all(database: Database) {
    let (store, _) = database.open().await;
    let cases = many(3000);
    let actor = person();
    let cut_off_at = async |select: &str| {
        let reached = async {
            while database.number(select).await == 0 {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            _ = store.import_cases("triage", &cases, &actor, "a.csv") => panic!("it was not cut off"),
            () = reached => {}
        }
    };
    cut_off_at("SELECT COUNT(*) FROM import_parts").await;
    assert_eq!(stored_cases(&store, None).await, []);
    cut_off_at(STORED).await;
    assert!(database.number(STORED).await < 3000);
    let other = database.try_open().await.unwrap();
    let (first, second) = tokio::join!(stored_cases(&store, None), stored_cases(&other, None));
    assert!(first == cases && second == cases);
    let audit = store.audit(10).await.unwrap();
    assert_eq!(audit.iter().filter(|entry| entry.reason.starts_with("3000 new")).count(), 1);
}
