//! Doubtful labels and contradicting cases.
#![allow(clippy::unwrap_used)]

use hivewright_core::case::Case;
use hivewright_core::chat::Constraint;
use hivewright_core::doubt::{DoubtKind, doubt_about, doubts, undoubted};
use hivewright_core::skill::Skill;

fn case(input: &str, expected: &str) -> Case {
    Case::new(input, Some(expected)).unwrap()
}

/// So many cases with each answer, all with different inputs.
fn cases(answers: &[(&str, usize)]) -> Vec<Case> {
    let each = |&(answer, count): &(&str, usize)| {
        Vec::from_iter((0..count).map(|n| case(&format!("{answer} {n}"), answer)))
    };
    answers.iter().flat_map(each).collect()
}

fn labelled(labels: &[&str]) -> Skill {
    let labels = labels.iter().map(|&label| label.to_owned()).collect();
    Skill { output: Some(Constraint::Labels(labels)), ..Skill::default() }
}

/// Each doubted answer once, with the label that was probably meant.
fn doubted(skill: &Skill, answers: &[(&str, usize)]) -> Vec<String> {
    let found = doubts(skill, &cases(answers)).into_iter();
    let mut found =
        Vec::from_iter(found.map(|doubt| format!("{}>{}", doubt.expected, doubt.likely.unwrap_or_default())));
    found.dedup();
    found
}

#[test]
fn an_answer_outside_fixed_labels_is_doubted_until_several_cases_have_it() {
    let skill = labelled(&["billing", "Delivery"]);
    let answers = [("delivry", 1), ("bliling", 2), ("180", 1), ("refund", 3), ("BILLING.", 1)];
    assert_eq!(doubted(&skill, &answers), ["delivry>Delivery", "bliling>billing", "180>"]);
}

#[test]
fn in_a_closed_set_only_a_near_miss_is_doubted() {
    let answers = [("delivery", 30), ("tier 1", 30), ("delivary", 1), ("fraud", 1), ("tier 2", 1)];
    assert_eq!(doubted(&Skill::default(), &answers), ["delivary>delivery"]);
    assert!(doubted(&Skill::default(), &[("typical", 40), ("atypical", 3)]).is_empty());
    assert_eq!(doubted(&Skill::default(), &[("delivery", 500), ("delivry", 5)]), ["delivry>delivery"]);
}

#[test]
fn open_answers_are_not_labels() {
    assert!(doubted(&Skill::default(), &[("Bern", 3), ("Berne", 1), ("Oslo", 1), ("Lima", 1)]).is_empty());
}

#[test]
fn cases_that_contradict_each_other_are_both_left_out() {
    let all = [
        case("my parcel", "delivery"),
        case("a fee", "billing"),
        case("My  parcel", "billing"),
        case("A fee", "Billing"),
    ];
    let found = doubts(&Skill::default(), &all);
    assert_eq!(Vec::from_iter(found.iter().map(|doubt| doubt.kind)), [DoubtKind::Contradiction; 2]);
    assert_eq!(found[0].contradicts, Some(all[2].id()));
    assert_eq!(found[1].contradicts, Some(all[0].id()));
    assert_eq!(undoubted(&Skill::default(), &all), [all[1].clone(), all[3].clone()]);
}

#[test]
fn a_private_case_casts_no_doubt_on_a_trusted_one() {
    let all = [Case { private: true, ..case("My parcel", "billing") }, case("my parcel", "delivery")];
    assert_eq!(undoubted(&Skill::default(), &all), all[1..]);
}

#[test]
fn a_new_answer_does_not_contradict_the_one_that_it_replaces() {
    let stored = vec![case("my parcel", "billing")];
    assert_eq!(doubt_about(&Skill::default(), &case("my parcel", "delivery"), stored.clone()), None);
    assert!(doubt_about(&Skill::default(), &case("MY PARCEL", "delivery"), stored).is_some());
}
