use hivewright_core::chat::{Message, Speaker};
use hivewright_core::input::{Conversation, Input};
use hivewright_core::skill::{Example, Nearest};
use hivewright_store::Removed;

use crate::*;

on_both!(
    removal_is_all_or_nothing_and_quotes_no_text,
    many_cases_are_removed_in_batches_that_the_audit_log_accounts_for,
    an_edit_in_a_large_skill_knows_the_labels_of_its_oldest_cases,
    a_removed_case_leaves_every_version_until_it_returns,
    every_trusted_correction_retracts_the_old_answer,
    untrusted_feedback_changes_nothing_that_is_served,
    a_conversation_is_retracted_whole_and_as_its_last_message,
    a_forgotten_users_case_is_no_longer_shown,
    undoing_an_import_restores_what_it_changed,
    groups_that_are_named_later_take_either_side_only_before_a_search,
    alternatives_follow_an_import_and_its_undoing_until_a_correction,
    a_removed_search_case_returns_to_the_search_side,
    a_rating_and_a_correction_agree_in_either_order,
);

fn example(case: &Case) -> Example {
    Example { input: case.input.clone(), output: case.expected.clone().unwrap() }
}

/// A live version that has each of these cases as a fixed example, and in its pool.
async fn showing(store: &Store, cases: &[Case]) -> Version {
    let examples = Vec::from_iter(cases.iter().map(example));
    let nearest = Some(Nearest { count: 1, pool: examples.clone(), encoder: None });
    let base = store.live_version("triage").await.unwrap();
    let content = Skill { examples, nearest, ..skill("one") };
    force(store, &store.propose(&base, &content, &[], None, &person()).await.unwrap()).await
}

async fn shown(store: &Store, version: &Version) -> Vec<String> {
    let served = store.skill(&version.digest).await.unwrap();
    served.validate().unwrap();
    assert_eq!(served.examples, served.pool());
    served.examples.into_iter().map(|example| example.output).collect()
}

async fn import(store: &Store, cases: &[Case]) -> Imported {
    store.import_cases("triage", cases, &person(), "a.csv").await.unwrap()
}

async fn remove(store: &Store, case: &Case) {
    store.remove_cases("triage", &[case.id().to_string()], &person()).await.unwrap();
}

async fn answers(store: &Store) -> Vec<String> {
    store.cases("triage", None).await.unwrap().into_iter().filter_map(|case| case.expected).collect()
}

async fn removal_is_all_or_nothing_and_quotes_no_text(database: Database) {
    let (store, _) = database.open().await;
    let cases = Vec::from_iter((0..100).map(|n| case(&format!("secret {n}"), "private")));
    import(&store, &cases).await;
    let id = cases[0].id();
    for (other, cause) in [("a", "several cases"), ("%", "has no case"), ("", "has no case")] {
        let error =
            store.remove_cases("triage", &[id.to_string(), other.into()], &person()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(answers(&store).await.len(), 100);
    store.edit_case("triage", id.short(), "confidential", false, &person()).await.unwrap();
    let twice = [id.to_string(), id.short().to_uppercase()];
    assert_eq!(store.remove_cases("triage", &twice, &person()).await.unwrap().removed, 1);
    assert_eq!(stored_cases(&store, None).await, cases[1..]);
    let audit = format!("{:?}", store.audit(2).await.unwrap());
    assert!(audit.contains("cases.edit") && audit.contains("cases.remove"), "{audit}");
    assert!(!["secret", "private", "confidential"].iter().any(|text| audit.contains(text)), "{audit}");
}

async fn many_cases_are_removed_in_batches_that_the_audit_log_accounts_for(database: Database) {
    let (store, _) = database.open().await;
    let cases = Vec::from_iter((0..502).map(|n| case(&format!("case {n}"), "answer")));
    import(&store, &cases).await;
    while store.update_search_index(500).await.unwrap() {}
    let ids = Vec::from_iter(cases[1..].iter().map(|case| case.id().to_string()));
    assert_eq!(store.remove_cases("triage", &ids, &person()).await.unwrap().removed, 501);
    assert_eq!(stored_cases(&store, None).await, cases[..1]);
    assert_eq!(database.number("SELECT COUNT(*) FROM search_entries WHERE name LIKE 'cases/%'").await, 1);
    let audit = store.audit(2).await.unwrap();
    assert_eq!(audit[0].reason, "began to remove 501 cases");
    assert!(audit[1].reason.starts_with("501 removed"), "{audit:?}");
}

async fn an_edit_in_a_large_skill_knows_the_labels_of_its_oldest_cases(database: Database) {
    let (store, _) = database.open().await;
    let label = |n: usize| if n < 5 { "delivery" } else { "billing" };
    let cases = Vec::from_iter((0..1100).map(|n| case(&format!("case {n}"), label(n))));
    import(&store, &cases).await;
    let id = cases[500].id();
    let error = store.edit_case("triage", id.as_str(), "delivry", false, &person()).await.unwrap_err();
    assert!(error.to_string().contains(r#"misspelling of the label "delivery""#), "{error}");
}

async fn a_removed_case_leaves_every_version_until_it_returns(database: Database) {
    let (store, _) = database.open().await;
    let cases = [case("TOTAL", "180"), case("late", "delivery")];
    import(&store, &cases).await;
    let older = showing(&store, &cases).await;
    let live = showing(&store, &cases[..1]).await;
    let revision = store.revision().await.unwrap();
    remove(&store, &cases[0]).await;
    assert!(store.revision().await.unwrap() > revision);
    assert!(shown(&store, &live).await.is_empty());
    let restored = store.roll_back("triage", None, Expected::default(), &person(), "why").await.unwrap();
    assert_eq!(restored, older);
    assert_eq!(shown(&store, &restored).await, ["delivery"]);
    let served = store.skill(&older.digest).await.unwrap();
    assert!(store.propose(&older, &served, &[], None, &person()).await.is_err());
    import(&store, &cases).await;
    assert_eq!(shown(&store, &older).await, ["180", "delivery"]);
}

async fn every_trusted_correction_retracts_the_old_answer(database: Database) {
    let (store, _) = database.open().await;
    let cases = ["edited", "reimported", "corrected", "confirmed", "no case"].map(|name| case(name, name));
    import(&store, &cases[..4]).await;
    let live = showing(&store, &cases).await;
    store.edit_case("triage", cases[0].id().as_str(), "new", false, &person()).await.unwrap();
    import(&store, &[case("reimported", "new")]).await;
    for (input, expected) in [("corrected", "new"), ("confirmed", "confirmed"), ("no case", "new")] {
        store
            .add_feedback(&finished_task(&store, input).await, correction(expected), &person())
            .await
            .unwrap();
    }
    assert_eq!(shown(&store, &live).await, ["confirmed"]);
}

async fn untrusted_feedback_changes_nothing_that_is_served(database: Database) {
    let (store, _) = database.open().await;
    let cases = ["kept", "removed", "no case"].map(|name| case(name, name));
    import(&store, &cases[..2]).await;
    let live = showing(&store, &cases).await;
    remove(&store, &cases[1]).await;
    let revision = store.revision().await.unwrap();
    for (input, expected) in
        [("kept", "new"), ("removed", "removed"), ("no case", "new"), ("no case", "newer")]
    {
        let feedback = Feedback { untrusted: true, ..correction(expected) };
        store.add_feedback(&finished_task(&store, input).await, feedback, &person()).await.unwrap();
    }
    assert_eq!(shown(&store, &live).await, ["kept", "no case"]);
    assert_eq!(store.revision().await.unwrap(), revision);
}

async fn a_conversation_is_retracted_whole_and_as_its_last_message(database: Database) {
    let (store, _) = database.open().await;
    let after = |question: &str, expected: &str| {
        let before = vec![Message::new(Speaker::Assistant, question)];
        let conversation = Some(Box::new(Conversation { before, ..Conversation::default() }));
        Case { input: Input { conversation, .."yes".into() }, ..case("yes", expected) }
    };
    let cases = [after("Cancel it?", "cancel"), after("Renew it?", "renew"), case("yes", "unclear")];
    import(&store, &cases).await;
    let live = showing(&store, &[&cases[..], &[case("yes", "cancel")]].concat()).await;
    remove(&store, &cases[0]).await;
    assert_eq!(shown(&store, &live).await, ["renew", "unclear"]);
}

async fn a_forgotten_users_case_is_no_longer_shown(database: Database) {
    let (store, _) = database.open().await;
    let mut asked = answered(&task("my card is 4111", 3), "billing");
    asked.origin.user = Some("ada".into());
    store.record_task(&asked).await.unwrap();
    let made = store.add_feedback(&asked, rating(1.0), &person()).await.unwrap().unwrap();
    let live = showing(&store, &[made, case("late", "delivery")]).await;
    let forgotten = store.forget_user("ada", &person()).await.unwrap();
    assert!(forgotten.still_in.is_empty() && forgotten.stored_in.contains("triage"));
    assert_eq!(shown(&store, &live).await, ["delivery"]);
}

async fn undoing_an_import_restores_what_it_changed(database: Database) {
    let (store, _) = database.open().await;
    let first = import(&store, &[case("a", "first a"), case("b", "first b")]).await.import.unwrap();
    let later = [case("a", "second a"), case("b", "first b"), case("c", "second c"), case("d", "second d")];
    let second = import(&store, &later).await.import.unwrap();
    let live = showing(&store, &later).await;
    store.edit_case("triage", later[3].id().as_str(), "edited d", false, &person()).await.unwrap();
    let undo = async |import| store.undo_import("triage", import, &person()).await;
    assert_eq!(undo(&second).await.unwrap(), Removed { removed: 1, restored: 1, kept: 1 });
    assert_eq!(answers(&store).await, ["first a", "first b", "edited d"]);
    assert_eq!(shown(&store, &live).await, ["first b"]);
    assert_eq!(undo(&second).await.unwrap(), Removed { removed: 0, restored: 0, kept: 1 });
    assert_eq!(undo(&first).await.unwrap(), Removed { removed: 2, restored: 0, kept: 0 });
    let unknown = "import_0".to_owned().into();
    assert!(undo(&unknown).await.unwrap_err().to_string().contains("has no import"));
}

async fn a_removed_search_case_returns_to_the_search_side(database: Database) {
    let (store, _) = database.open().await;
    let mut all = (0..).map(|n| case(&format!("order {n}"), "delivery"));
    let seen = [all.find(|case| case.split() == Split::HeldOut).unwrap()];
    import(&store, &seen).await;
    database.run("UPDATE cases SET split = 'search'").await.unwrap();
    remove(&store, &seen[0]).await;
    import(&store, &seen).await;
    assert_eq!(store.cases("triage", Some(Split::Search)).await.unwrap().len(), 1);
}

async fn a_rating_and_a_correction_agree_in_either_order(database: Database) {
    let (store, _) = database.open().await;
    let both = Feedback { score: rating(0.9).score, ..correction("better") };
    let stories = [
        (vec![rating(1.0), correction("other")], 0.0, "other"),
        (vec![correction("other"), rating(1.0)], 0.0, "other"),
        (vec![rating(0.0), correction("answer")], 1.0, "answer"),
        (vec![rating(0.5), correction("other")], 0.5, "other"),
        (vec![both], 0.9, "better"),
    ];
    for (number, (said, score, expected)) in stories.into_iter().enumerate() {
        for people in [["ada", "ada"], ["ada", "bo"]] {
            let task = finished_task(&store, &format!("story {number} of {people:?}")).await;
            let mut made = None;
            for (feedback, name) in said.iter().zip(people) {
                made =
                    store.add_feedback(&task, feedback.clone(), &Actor::Person(name.into())).await.unwrap();
            }
            assert_eq!(made.unwrap().expected.unwrap(), expected, "{number} {people:?}");
            let stored = store.scores(std::slice::from_ref(&task)).await.unwrap()[&task.id];
            // Another person's correction is the latest word, and scores by itself.
            let score = if number == 3 && people[1] == "bo" { 0.0 } else { score };
            assert!((stored - score).abs() < 1e-9, "{number} {people:?}: {stored}");
        }
    }
}

async fn alternatives_follow_an_import_and_its_undoing_until_a_correction(database: Database) {
    let (store, _) = database.open().await;
    let with = |other: &str| Case { alternatives: vec![other.into()], ..case("city", "Mumbai") };
    let stored = async || store.cases("triage", None).await.unwrap()[0].answers().join(" ");
    import(&store, &[with("Bombay")]).await;
    let second = import(&store, &[with("Bom Bahia")]).await;
    assert_eq!((second.updated, stored().await.as_str()), (1, "Mumbai Bom Bahia"));
    store.undo_import("triage", &second.import.unwrap(), &person()).await.unwrap();
    assert_eq!(stored().await, "Mumbai Bombay");
    store.edit_case("triage", with("").id().as_str(), "Pune", false, &person()).await.unwrap();
    assert_eq!((import(&store, &[with("Bombay")]).await.updated, stored().await.as_str()), (0, "Pune"));
}

async fn groups_that_are_named_later_take_either_side_only_before_a_search(database: Database) {
    let (store, _) = database.open().await;
    let grouped = |size: usize| {
        let of = |n: usize| Case {
            group: (size > 1).then(|| format!("{size} {}", n / size)),
            ..case(&format!("row {n}"), "a")
        };
        Vec::from_iter((0..300).map(of))
    };
    import(&store, &grouped(1)).await;
    let named = import(&store, &grouped(15)).await;
    assert!(named.held_out_groups >= 5 && named.held_out == 15 * named.held_out_groups, "{named:?}");

    showing(&store, &[case("a", "b")]).await;
    let merged = import(&store, &grouped(300)).await;
    assert_eq!((merged.updated, merged.held_out), (300, 0));
    assert_eq!(store.undo_import("triage", &merged.import.unwrap(), &person()).await.unwrap().restored, 300);
    let restored = import(&store, &grouped(15)).await;
    assert_eq!((restored.unchanged, restored.held_out), (300, 0));
}
