//! Rules, written for clusters of failures and kept on what they mend and break.

use hivewright_core::case::{Case, Split};
use hivewright_core::chat::Request;
use hivewright_core::gate::Verdict;
use serde_json::json;

use crate::hive::*;
use crate::steps::{failing_after, first_on};

const FRUIT_OF: [(&str, &str); 3] = [("green", "lime"), ("yellow", "banana"), ("purple", "plum")];

/// The label that a rule is asked for.
fn asked_label(request: &Request) -> Option<&str> {
    let (_, opening) = input(request).rsplit_once("Begin the rule with: Reply ")?;
    opening.strip_suffix(" when")
}

/// Says red, unless a rule names a word of the input. The last such rule wins.
fn follows_rules(request: &Request) -> Answer {
    let rules = system(request)
        .lines()
        .filter_map(|line| line.strip_prefix("- Reply ")?.split_once(" when it says "));
    let applies = |(_, word): &(&str, &str)| input(request).contains(word.split(['.', ' ']).next().unwrap());
    if is_reflection(request) {
        return Ok(String::new());
    }
    Ok(rules.rev().find(applies).map_or("red", |(label, _)| label).to_owned())
}

/// Writes the rule that `word` gives for each label.
fn writes(word: impl Fn(&str, &Request) -> String + Send) -> impl FnMut(&Request) -> Answer + Send {
    move |request| match asked_label(request) {
        Some(label) => {
            Ok(json!({ "rule": format!("Reply {label} when it says {}.", word(label, request)) }).to_string())
        }
        None => follows_rules(request),
    }
}

fn fruit(label: &str) -> String {
    FRUIT_OF.iter().find(|(colour, _)| *colour == label).map_or("cherry", |(_, fruit)| fruit).to_owned()
}

async fn written_only(script: impl FnMut(&Request) -> Answer + Send + 'static) -> Hive {
    let mut hive = Hive::new(400, script).await.with_rules();
    ["fixed_examples", "nearest_examples", "constraint"].into_iter().for_each(|action| hive.forbid(action));
    hive
}

#[tokio::test]
async fn each_cluster_gets_a_rule_from_its_own_cases_and_their_rivals() {
    let hive = written_only(writes(|label, _| fruit(label))).await;
    let report = hive.evolve("sort").await.unwrap();
    assert_eq!((report.verdict, report.candidate_score), (Some(Verdict::Passed), Some(1.0)));
    let rationale = report.rationale.unwrap();
    assert_eq!(rationale.changes, ["add 3 rules"]);

    let cases = hive.cases(Split::Search).await;
    let green = rationale.rules.iter().find(|rule| rule.text.contains("green")).unwrap();
    let is_lime =
        |id: &String| cases.iter().any(|case| case.id().short() == id && case.input.text.contains("lime"));
    assert!(
        green.kept && green.breaks.is_empty() && green.mends.len() > 5 && green.mends.iter().all(is_lime)
    );

    let asked = hive.answered().into_iter().find(|request| asked_label(request) == Some("green")).unwrap();
    let (own, rivals) = input(&asked).split_once("These have another answer:").unwrap();
    assert!(own.contains("lime") && !own.contains("plum") && rivals.contains("Right answer"));
    assert!(rivals.contains(r#"the answer is "green": ["lime"]"#), "{rivals}");
}

#[tokio::test]
async fn a_rule_that_breaks_more_than_it_mends_is_dropped_and_written_anew_from_what_it_broke() {
    let wrong_at_first = |label: &str, request: &Request| match label {
        "purple" if !input(request).contains("did not do enough") => "cherry".to_owned(),
        label => fruit(label),
    };
    let mut hive = written_only(writes(wrong_at_first)).await;
    hive.colony.settings_mut().budgets.evolution.calls = Some(320);
    let report = hive.evolve("sort").await.unwrap();
    assert_eq!(report.candidate_score, Some(1.0), "{:#?}", report.rationale);
    assert!(report.diff.contains("says plum") && !report.diff.contains("says cherry"));
    let rules = report.rationale.unwrap().rules;
    let wrong = rules.iter().find(|rule| rule.text.contains("cherry")).unwrap();
    assert!(!wrong.kept && wrong.mends.is_empty() && wrong.breaks.len() > 3, "{rules:#?}");
    assert!(hive.answered().len() <= 320 && !hive.answered().iter().any(is_reflection));
}

#[tokio::test]
async fn a_later_round_merges_a_labels_rule_into_a_better_one() {
    let hive = written_only(writes(|label, _| fruit(label))).await;
    let mut taught = skill("Name the colour.");
    taught.lessons =
        serde_json::from_value(json!([{ "kind": "approach", "text": "Reply green when it says leaf." }]))
            .unwrap();
    hive.promote(&hive.propose(taught).await, Some("test")).await.unwrap();
    let diff = hive.evolve("sort").await.unwrap().diff;
    assert!(
        diff.contains("-- Reply green when it says leaf.")
            && diff.contains("+- Reply green when it says lime."),
        "{diff}"
    );
    assert!(
        hive.answered()
            .iter()
            .any(|request| asked_label(request).is_some() && input(request).contains("says leaf"))
    );
}

#[tokio::test]
async fn a_name_and_an_address_that_the_model_quotes_reach_no_candidate() {
    const DETAILS: &str = "Maria Okafor of 14 Alder Street";
    let quotes = |request: &Request| match asked_label(request) {
        _ if is_reflection(request) => reflection(
            json!([{ "find": "", "replace": format!("Use magic, as for {DETAILS}.") }]),
            json!([{ "kind": "mistake", "text": format!("Do not upset {DETAILS}.") }]),
        ),
        Some(label) => Ok(json!({ "rule": format!("Reply {label} when {DETAILS} asks.") }).to_string()),
        None => needs_magic(request),
    };
    let hive = written_only(quotes).await;
    let text = first_on(Split::Search, |n| format!("This is {DETAILS}, with a lime #{}", 4 * n + 1));
    hive.import_cases(&[Case::new(&text, Some("green")).unwrap()]).await;
    let report = hive.evolve("sort").await.unwrap();
    assert_eq!(report.verdict, Some(Verdict::Passed));
    assert!(report.diff.contains("Use magic, as for […]."), "{}", report.diff);
    assert!(report.rationale.unwrap().notes.concat().contains("Personal details"));
    assert!(!hive.answered().iter().any(|request| system(request).contains("Okafor")));
}

#[tokio::test]
async fn rules_are_written_from_no_held_out_case_and_an_interruption_pays_for_none_twice() {
    let whole = written_only(writes(|label, _| fruit(label))).await;
    let expected = whole.evolve("sort").await.unwrap().diff;
    let held_out = whole.cases(Split::HeldOut).await;
    let mut asked = whole.answered().into_iter().filter(|request| asked_label(request).is_some());
    assert!(!asked.any(|request| held_out.iter().any(|case| input(&request).contains(&case.input.text))));

    let hive = written_only(failing_after(70, writes(|label, _| fruit(label)))).await;
    assert!(hive.evolve("sort").await.is_err());
    hive.rescript(writes(|label, _| fruit(label)));
    assert_eq!(
        (hive.evolve("sort").await.unwrap().diff, hive.answered().len()),
        (expected, whole.answered().len())
    );
}
