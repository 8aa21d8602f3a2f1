//! Meta narrowing searches by the record of earlier rounds.

use hivewright_colony::meta;
use hivewright_colony::queen::Report;
use hivewright_core::chat::Request;
use hivewright_core::gate::Verdict;
use serde_json::json;

use crate::hive::*;

/// The first round of a new skill, and the calls that its search made.
async fn first_round(hive: &Hive, name: &str) -> (Report, u64) {
    hive.add_skill(name, "Name the colour.").await;
    let report = hive.evolve(name).await.unwrap();
    (report, hive.colony.store().rounds(Some(name), 1).await.unwrap()[0].spend.calls)
}

/// On three skills, only retrieved examples have paid.
async fn experienced() -> (Hive, u64) {
    let hive = Hive::new(200, copies_examples).await;
    first_round(&hive, "a").await;
    first_round(&hive, "b").await;
    let (_, calls) = first_round(&hive, "c").await;
    (hive, calls)
}

fn is_narrow(report: &Report) -> bool {
    report.rationale.as_ref().unwrap().notes.concat().contains("only what has paid")
}

#[tokio::test]
async fn a_new_skill_gets_what_paid_on_others_for_a_fraction_of_the_calls_and_every_fifth_gets_all() {
    let (hive, whole) = experienced().await;
    let learned =
        meta::overview(hive.colony.store(), &hive.colony.settings().meta, None).await.unwrap().learned;
    assert_eq!(
        (learned[0].focus.approaches[0].to_string(), learned[0].skills),
        ("3 nearest examples".into(), 3)
    );

    let (report, calls) = first_round(&hive, "d").await;
    assert_eq!((report.verdict, report.candidate_score), (Some(Verdict::Passed), Some(1.0)));
    assert!(is_narrow(&report) && 3 * calls < whole, "{calls} against {whole}");
    let mut narrow = Vec::new();
    for name in ["e", "f", "g", "h"] {
        narrow.push(is_narrow(&first_round(&hive, name).await.0));
    }
    assert_eq!(narrow, [true, true, true, false]);
}

#[tokio::test]
async fn where_the_usual_does_not_pay_the_same_round_tries_everything() {
    let (mut hive, _) = experienced().await;
    hive.rescript(|request: &Request| match is_reflection(request) {
        true => reflection(json!([{ "find": "", "replace": "Use magic." }]), json!([])),
        false if request.constraint.is_some() => Ok("red".into()),
        false => needs_magic(request),
    });
    let (report, _) = first_round(&hive, "d").await;
    assert!(!is_narrow(&report) && report.diff.contains("+Use magic."));

    hive.rescript(copies_examples);
    hive.colony.settings_mut().meta.enabled = false;
    assert!(!is_narrow(&first_round(&hive, "e").await.0));
}

#[tokio::test]
async fn meta_spends_nothing_unless_it_is_asked_to() {
    let hive = Hive::new(40, |_| Ok("red".into())).await;
    for _ in 0..4 {
        hive.evolve("sort").await.unwrap();
    }
    let before = hive.answered().len();
    let study = hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert_eq!((study.effectiveness.value, hive.answered().len()), (Some(0.0), before));
}
