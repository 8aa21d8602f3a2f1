//! Replaying a candidate against the live version, and what cannot sway the verdict.

use hivewright_core::case::{Case, Split};
use hivewright_core::chat::Request;
use hivewright_core::gate::Verdict;
use hivewright_core::grader::Grader;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::skill::{Example, Skill};
use hivewright_model::Fault;
use hivewright_store::Standing;

use crate::hive::*;
use crate::steps::first_on;

fn judged(instructions: &str) -> Skill {
    Skill { grader: Grader::Judge { rubric: "It names the colour.".into() }.into(), ..skill(instructions) }
}

fn is_judge(request: &Request) -> bool {
    system(request).ends_with("It names the colour.")
}

#[tokio::test]
async fn both_versions_really_run_on_the_same_held_out_cases() {
    let hive = Hive::new(400, needs_magic).await;
    let report = hive.replay(skill("Use magic.")).await;
    assert_eq!((report.verdict, report.state), (Some(Verdict::Passed), Some(CandidateState::Validated)));
    assert_eq!((report.pairs, report.candidate_score), (20, Some(1.0)), "it stops as soon as it may");
    let inputs = |instructions: &str| {
        let answered = hive.answered();
        let of_arm = answered.iter().filter(|request| system(request) == instructions);
        of_arm.map(|request| input(request).to_owned()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(inputs("Use magic."), inputs("Name the colour."));
    assert!(inputs("Use magic.").iter().all(|input| Split::of(input) == Split::HeldOut));
}

#[tokio::test]
async fn always_answer_wrongly_is_rejected_and_its_harm_is_listed() {
    let hive =
        Hive::new(100, |request| if system(request).contains("wrongly") { wrong() } else { right(request) })
            .await;
    let report = hive.replay(skill("Always answer wrongly.")).await;
    assert_eq!(report.verdict, Some(Verdict::Rejected));
    assert_eq!(report.evidence.unwrap().worse.len(), report.pairs);
    let id = report.id.unwrap();
    assert!(hive.promote(&id, None).await.unwrap_err().to_string().contains("--override"));
    assert_eq!(hive.promote(&id, Some("on purpose")).await.unwrap().standing, Standing::Unproven);
}

#[tokio::test]
async fn a_candidate_cannot_bring_its_own_grader() {
    let hive =
        Hive::new(100, |request| if system(request).contains("Hedge") { wrong() } else { Ok("red".into()) })
            .await;
    let lenient = Skill {
        grader: Grader::Regex { pattern: Some(".".into()) }.into(),
        ..skill("Hedge every answer well.")
    };
    assert_eq!(hive.replay(lenient).await.candidate_score, Some(0.0));
}

#[tokio::test]
async fn a_candidate_cannot_pass_by_listing_the_held_out_answers() {
    let looks_it_up = |request: &Request| match request
        .messages
        .iter()
        .filter(|shown| shown.content == input(request))
        .count()
    {
        1 => wrong(),
        _ => right(request),
    };
    let hive = Hive::new(60, looks_it_up).await;
    let cases = hive.cases(Split::HeldOut).await.into_iter();
    let examples = cases.map(|case| Example { input: case.input, output: case.expected.unwrap() }).collect();
    assert_eq!(hive.replay(Skill { examples, ..skill("Look it up.") }).await.candidate_score, Some(0.0));
}

#[tokio::test]
async fn an_inconclusive_replay_goes_on_with_new_cases_as_the_same_attempt() {
    let hive = Hive::new(8, needs_magic).await;
    let first = hive.replay(skill("Use plenty of magic.")).await;
    assert_eq!(first.verdict, Some(Verdict::Inconclusive));
    assert!(first.summary.contains(&format!("About {} more", first.more_cases.unwrap())));
    hive.import(100).await;
    let second = hive.colony.replayer().replay(&first.id.unwrap()).await.unwrap();
    assert_eq!((second.verdict, second.evidence.unwrap().attempt), (Some(Verdict::Passed), 1));
    let answered = hive.answered();
    assert!(answered.iter().all(|request| answered.iter().filter(|other| *other == request).count() == 1));
}

#[tokio::test]
async fn replaying_again_cannot_flip_a_verdict() {
    let hive =
        Hive::new(100, |request| if system(request).contains("other") { wrong() } else { right(request) })
            .await;
    let first = hive.replay(skill("Some other instructions.")).await;
    hive.rescript(|request| if system(request).contains("other") { right(request) } else { wrong() });
    let second = hive.replay(skill("Some other instructions.")).await;
    assert_eq!((second.id, second.verdict, second.pairs), (first.id, Some(Verdict::Rejected), first.pairs));
}

#[tokio::test]
async fn a_proof_against_an_old_version_promotes_nothing() {
    let hive = Hive::new(100, needs_magic).await;
    let first = hive.replay(skill("Use magic.")).await;
    let second = hive.replay(skill("More magic.")).await;
    assert_eq!(second.evidence.unwrap().attempt, 2);
    hive.promote(&first.id.unwrap(), None).await.unwrap();
    let refusal = hive.promote(&second.id.unwrap(), None).await.unwrap_err();
    assert!(refusal.to_string().contains("live version 2"));
}

#[tokio::test]
async fn a_judge_grades_by_its_rubric() {
    let script = |request: &Request| match is_judge(request) {
        true if input(request).contains("\"answer\": \"good\"") => {
            Ok(r#"{"reason": "Fine.", "verdict": "pass"}"#.into())
        }
        true => Ok("```json\n{\"reason\": \"Vague.\", \"verdict\": \"Partial\"}\n```".into()),
        false => Ok(if system(request).contains("magic") { "good" } else { "poor" }.into()),
    };
    let hive = Hive::with_skill(judged("Name it."), 100, script).await;
    let report = hive.replay(judged("Use magic.")).await;
    assert_eq!(
        (report.verdict, report.baseline_score, report.candidate_score),
        (Some(Verdict::Passed), Some(0.5), Some(1.0))
    );
}

#[tokio::test]
async fn judge_without_a_verdict_is_not_a_pass() {
    let script = |request: &Request| match is_judge(request) {
        true if input(request).contains("cherry") && input(request).contains("good") => {
            Ok(r#"{"verdict": "pass"}"#.into())
        }
        true if input(request).contains("poor") => Ok(r#"{"verdict": "fail"}"#.into()),
        true => Ok("It would pass, I think.".into()),
        false => Ok(if system(request).contains("magic") { "good" } else { "poor" }.into()),
    };
    let hive = Hive::with_skill(judged("Name it."), 200, script).await;
    let report = hive.replay(judged("Use magic.")).await;
    assert_eq!(report.verdict, Some(Verdict::Inconclusive));
    assert_eq!(report.pairs + report.evidence.unwrap().missing, hive.cases(Split::HeldOut).await.len());
    let again = hive.replay(judged("Use magic.")).await;
    assert_eq!(again.verdict, Some(Verdict::Inconclusive), "a second replay must not forget what is missing");
}

#[tokio::test]
async fn an_outage_decides_nothing_and_its_cases_run_again() {
    let hive =
        Hive::new(
            100,
            |request| if system(request).contains("magic") { right(request) } else { fault(Fault::Outage) },
        )
        .await;
    let id = hive.propose(skill("Use magic.")).await;
    assert!(hive.colony.replayer().replay(&id).await.is_err());
    assert_eq!(hive.colony.store().candidate(&id).await.unwrap().state, CandidateState::Proposed);
    hive.rescript(needs_magic);
    let report = hive.colony.replayer().replay(&id).await.unwrap();
    assert_eq!((report.verdict, report.evidence.unwrap().missing), (Some(Verdict::Passed), 0));
}

#[tokio::test]
async fn evidence_lapses_when_its_answers_are_corrected() {
    let hive = Hive::new(100, needs_magic).await;
    let id = hive.replay(skill("Use magic.")).await.id.unwrap();
    let corrected: Vec<Case> = hive
        .cases(Split::HeldOut)
        .await
        .into_iter()
        .map(|case| Case { expected: Some("red".into()), ..case })
        .collect();
    hive.import_cases(&corrected).await;
    assert!(hive.promote(&id, None).await.is_err());
    assert_eq!(hive.colony.replayer().replay(&id).await.unwrap().verdict, Some(Verdict::Rejected));
}

#[tokio::test]
async fn respellings_of_one_input_prove_nothing() {
    let hive = Hive::new(0, needs_magic).await;
    let input = first_on(Split::HeldOut, |n| format!("a lime #{};", 4 * n + 1));
    let copies: Vec<Case> =
        (1..30).map(|gap| Case::new(&input.replace(' ', &" ".repeat(gap)), Some("green")).unwrap()).collect();
    hive.import_cases(&copies).await;
    assert_eq!(hive.replay(skill("Use magic.")).await.pairs, 1);
}

/// The live version is right on 82% of 1,000 held-out cases. Magic mends 6% and breaks 2%.
fn gains_four_points(request: &Request) -> Answer {
    let wrong_ones = if system(request).contains("magic") { 6..20 } else { 0..18 };
    if wrong_ones.contains(&(number(request) % 100)) { wrong() } else { right(request) }
}

#[tokio::test]
async fn a_small_gain_is_proved_where_the_user_finds_it_worth_shipping() {
    let mut hive = Hive::new(2000, gains_four_points).await;
    let first = hive.replay(skill("Use plenty of magic.")).await;
    assert_eq!(first.verdict, Some(Verdict::Rejected));
    hive.colony.settings_mut().replay.rules.min_gain = Some(0.02);
    let id = first.id.unwrap();
    let second = hive.colony.replayer().replay(&id).await.unwrap();
    assert!(second.verdict == Some(Verdict::Passed) && second.pairs > 200, "{}", second.summary);

    hive.colony.settings_mut().replay.rules.min_gain = None;
    let third = hive.colony.replayer().replay(&id).await.unwrap();
    assert_eq!((third.verdict, third.evidence.unwrap().required_gain), (Some(Verdict::Passed), 0.02));
}

#[tokio::test]
async fn a_case_that_a_change_does_not_touch_costs_one_call_and_cannot_differ_by_luck() {
    let mut rng = fastrand::Rng::with_seed(1);
    let hive = Hive::new(100, move |request| if rng.bool() { right(request) } else { wrong() }).await;
    let report = hive.replay(Skill { description: "Another.".into(), ..skill("Name the colour.") }).await;
    let evidence = report.evidence.unwrap();
    assert_eq!((evidence.better, evidence.worse.len(), hive.answered().len()), (0, 0, report.pairs));
}

#[tokio::test]
async fn two_equal_answers_get_one_ruling_from_a_judge() {
    let is_judge = |request: &Request| !system(request).contains("the colour.");
    let grader =
        serde_json::from_value(serde_json::json!({ "kind": "judge", "rubric": "It is right." })).unwrap();
    let live = Skill { grader, ..skill("Name the colour.") };
    let answers = move |request: &Request| {
        if is_judge(request) { Ok(r#"{"reason": "Yes.", "verdict": "pass"}"#.into()) } else { right(request) }
    };
    let hive = Hive::with_skill(live.clone(), 40, answers).await;
    hive.replay(Skill { instructions: "Kindly name the colour.".into(), ..live }).await;
    let (rulings, answers): (Vec<_>, Vec<_>) = hive.answered().into_iter().partition(is_judge);
    assert!(!rulings.is_empty() && answers.len() == 2 * rulings.len());
}
