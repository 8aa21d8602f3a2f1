use crate::*;

on_both!(
    importing_twice_adds_nothing,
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
