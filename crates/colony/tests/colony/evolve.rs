//! One round of evolution: what it finds, what it may see and what it spends.

use std::collections::HashMap;

use hivewright_core::candidate::RootCause;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::Request;
use hivewright_core::feedback::Feedback;
use hivewright_core::gate::Verdict;
use hivewright_core::grader::Grader;
use hivewright_core::skill::Skill;
use hivewright_core::text::estimate_tokens;
use serde_json::json;

use crate::hive::*;
use crate::steps::{failing_after, first_on};

/// How many examples a request has.
fn shown(request: &Request) -> usize {
    request.messages.len().saturating_sub(2) / 2
}

/// A model that gains from an edit to its instructions, and from nothing else.
fn reflects(request: &Request) -> Answer {
    match is_reflection(request) {
        true => reflection(
            json!([{ "find": "Name", "replace": "By magic, name" }]),
            json!([{ "kind": "mistake", "text": "No." }]),
        ),
        false => needs_magic(request),
    }
}

#[tokio::test]
async fn what_was_tested_is_what_ships_and_can_be_undone() {
    let hive = Hive::new(200, reflects).await;
    let colony = &hive.colony;
    let report = hive.evolve("sort").await.unwrap();
    let rationale = report.rationale.unwrap();
    assert_eq!(
        (rationale.diagnosis.root_cause, rationale.diagnosis.confidence.get()),
        (RootCause::UnclearInstructions, 0.7)
    );
    assert_eq!(rationale.changes, ["replace \"Name\" with \"By magic, name\""]);
    assert_eq!(colony.store().live_version("sort").await.unwrap().version, 1, "evolve promotes nothing");

    let tested = hive.answered().into_iter().rfind(|request| system(request).contains("magic")).unwrap();
    hive.promote(&report.id.unwrap(), None).await.unwrap();
    assert_eq!(hive.run(input(&tested)).await.version, 2);
    assert_eq!(hive.answered().last(), Some(&tested));

    colony.store().roll_back("sort", None, Expected::default(), &person(), "test").await.unwrap();
    hive.run("a lime #1").await;
    assert_eq!(system(hive.answered().last().unwrap()), "Name the colour.");
    let again = hive.evolve("sort").await.unwrap().rationale.map(|rationale| rationale.changes);
    assert_ne!(again, Some(rationale.changes), "a change that was rolled back is not proposed again");
}

#[tokio::test]
async fn the_budget_goes_to_the_operator_that_works_for_this_model() {
    let report = Hive::new(400, copies_examples).await.evolve("sort").await.unwrap();
    let rationale = report.rationale.unwrap();
    assert_eq!(report.verdict, Some(Verdict::Passed));
    assert!(rationale.changes[0].starts_with("show the 3 nearest"), "{:?}", rationale.changes);
    let fixed = rationale.tried.iter().find(|tried| tried.changes.concat().contains("fixed")).unwrap();
    assert_eq!((rationale.tried[0].cases, fixed.cases), (64, 16));
}

#[tokio::test]
async fn answers_of_the_wrong_form_lead_to_a_constraint() {
    let chatty = |request: &Request| {
        if request.constraint.is_some() && !is_reflection(request) { right(request) } else { wrong() }
    };
    let rationale = Hive::new(100, chatty).await.evolve("sort").await.unwrap().rationale.unwrap();
    assert_eq!(
        (rationale.diagnosis.root_cause, rationale.diagnosis.measured),
        (RootCause::WrongFormat, true)
    );
    assert_eq!(rationale.changes, ["limit replies to 4 labels"]);
}

#[tokio::test]
async fn worm_never_sees_a_held_out_case() {
    let hive = Hive::new(200, copies_examples).await;
    hive.evolve("sort").await.unwrap();
    let held_out = hive.cases(Split::HeldOut).await;
    let answered = hive.answered();
    let is_held_out = |text: &str| held_out.iter().any(|case| text.contains(&case.input.text));
    let replay_starts = answered.iter().position(|request| is_held_out(input(request))).unwrap();
    assert!(answered[..replay_starts].iter().any(is_reflection));
    assert!(
        answered[replay_starts..]
            .iter()
            .all(|request| !is_reflection(request) && is_held_out(input(request)))
    );
    assert!(
        !answered
            .iter()
            .flat_map(|request| request.messages.iter().rev().skip(1))
            .any(|shown| is_held_out(&shown.content))
    );
    assert_eq!(hive.colony.eval().run("sort", None).await.unwrap().figures.cases, held_out.len());
}

#[tokio::test]
async fn worm_reads_comments_within_its_models_context() {
    let hive = Hive::new(0, |request| if is_reflection(request) { reflects(request) } else { wrong() }).await;
    let long = |n: usize| Case::new(&format!("{} #{n}", "fruit ".repeat(5000)), Some("red")).unwrap();
    hive.import_cases(&Vec::from_iter((0..40).map(long))).await;
    let goal = first_on(Split::Search, |n| format!("a quince #{n}"));
    let task = hive.run(&goal).await;
    let comment = Feedback::new(None, Some("Never hedge."), None).unwrap();
    hive.colony.store().add_feedback(&task, comment, &person()).await.unwrap();
    hive.evolve("sort").await.unwrap();
    let asked = hive.answered().into_iter().find(is_reflection).unwrap();
    assert!(input(&asked).contains("Never hedge."));
    assert!(estimate_tokens(input(&asked)) < 8000);
}

#[tokio::test]
async fn a_skill_that_never_fails_gets_no_candidate() {
    let report = Hive::new(200, right).await.evolve("sort").await.unwrap();
    assert_eq!((report.id, report.spend.unwrap().calls), (None, 64));
    let mut hive = Hive::new(200, right).await;
    hive.colony.settings_mut().budgets.evolution.calls = Some(160);
    assert_eq!(hive.evolve("sort").await.unwrap().spend.unwrap().calls, 24, "a third of the search's half");
}

#[tokio::test]
async fn an_interrupted_evolution_pays_for_nothing_twice() {
    let whole = Hive::new(200, reflects).await;
    let expected = whole.evolve("sort").await.unwrap();
    let total = whole.answered().len();
    for stop in [5, total / 2, total - 15] {
        let hive = Hive::new(200, failing_after(stop, reflects)).await;
        assert!(hive.evolve("sort").await.is_err());
        hive.rescript(reflects);
        let report = hive.evolve("sort").await.unwrap();
        assert_eq!(
            (&report.diff, report.pairs, hive.answered().len()),
            (&expected.diff, expected.pairs, total),
            "at {stop}"
        );
    }
}

#[tokio::test]
async fn the_call_budget_is_never_passed_and_leaves_room_for_the_proof() {
    for (most, verdict) in [(3, Verdict::Inconclusive), (100, Verdict::Passed)] {
        let mut hive = Hive::new(200, reflects).await;
        hive.colony.settings_mut().budgets.evolution.calls = Some(most);
        assert_eq!(hive.evolve("sort").await.unwrap().verdict, Some(verdict));
        assert!(hive.answered().len() as u64 <= most);
    }
}

#[tokio::test]
async fn a_race_that_the_budget_cuts_short_says_on_how_many_cases_it_ranked() {
    let notes = async |tokens| {
        let mut hive = Hive::new(200, copies_examples).await;
        hive.colony.settings_mut().budgets.evolution.tokens = Some(tokens);
        hive.evolve("sort").await.unwrap().rationale.unwrap().notes.concat()
    };
    assert!(notes(45_000).await.contains("ranked by their first 32 cases"));
    assert!(!notes(1_000_000).await.contains("ranked by"));
}

#[tokio::test]
async fn a_leader_that_falls_behind_just_before_the_budget_ends_is_not_the_finalist() {
    // The variant with three examples leads after 16 cases, and gets no more right.
    let hive = async || {
        let mut calls = 0;
        let tires = move |request: &Request| {
            calls += usize::from(shown(request) == 3);
            match shown(request) {
                _ if is_reflection(request) => reflects(request),
                0 => Ok("blue".into()),
                3 if calls > 16 => Ok("blue".into()),
                _ => copies_examples(request),
            }
        };
        Hive::new(200, tires).await
    };
    let unlimited = hive().await;
    unlimited.evolve("sort").await.unwrap();
    let mut with_six = 0;
    let until_two_have_run_32 = unlimited.answered().into_iter().take_while(|request| {
        with_six += usize::from(shown(request) == 6);
        with_six < 32
    });
    let bytes = |request: Request| request.messages.iter().map(|it| it.content.len() as u64).sum::<u64>();
    let tokens: u64 = until_two_have_run_32.map(|request| bytes(request) + 2).sum();

    // The search has half of the budget, which then ends during the third variant's turn.
    let mut limited = hive().await;
    limited.colony.settings_mut().budgets.evolution.tokens = Some(2 * (tokens + 2000));
    let rationale = limited.evolve("sort").await.unwrap().rationale.unwrap();
    assert!(rationale.notes.concat().contains("16 cases, and the leading 2 by 32"), "{rationale:?}");
    assert!(rationale.changes[0].starts_with("show the 6 nearest"), "{rationale:?}");
}

#[tokio::test]
async fn a_report_explains_a_higher_score_by_a_variant_that_left_the_race() {
    for misses_late in [true, false] {
        let mut calls = HashMap::<usize, usize>::new();
        let script = move |request: &Request| {
            let made = *calls.entry(shown(request)).and_modify(|made| *made += 1).or_default();
            match shown(request) {
                _ if is_reflection(request) => reflects(request),
                0 => Ok("blue".into()),
                _ if misses_late && made == 50 => wrong(),
                _ => right(request),
            }
        };
        let rationale = Hive::new(200, script).await.evolve("sort").await.unwrap().rationale.unwrap();
        assert_eq!(rationale.tried[0].search_score < 1.0, misses_late, "{rationale:?}");
        assert_eq!(rationale.notes.concat().contains("left the race"), misses_late, "{rationale:?}");
    }
}

#[tokio::test]
async fn a_model_that_answers_at_once_is_stopped_once_it_cannot_be_right_in_a_search_and_never_in_a_replay() {
    let rambles = |request: &Request| match request.constraint {
        Some(_) if !is_reflection(request) => right(request),
        _ if request.max_output_tokens < 100 => Ok("Well, that depends on…".into()),
        _ => Ok("Well, that depends on the light.".into()),
    };
    for (answers_at_once, grader, is_stopped) in [
        (true, Grader::Equality {}, true),
        (true, Grader::Contains { text: None }, false),
        (false, Grader::Equality {}, false),
    ] {
        let skill = Skill { grader: grader.into(), ..skill("Name the colour.") };
        let hive = Hive::with_skill(skill, 100, rambles).await;
        hive.set_answers_at_once(answers_at_once);
        let report = hive.evolve("sort").await.unwrap();
        assert_eq!(report.verdict, Some(Verdict::Passed));
        assert_eq!(report.rationale.unwrap().diagnosis.root_cause, RootCause::WrongFormat);
        let search = hive.cases(Split::Search).await;
        for request in hive.answered().iter().filter(|request| request.constraint.is_none()) {
            let is_search = search.iter().any(|case| case.input.text == input(request));
            assert_eq!(request.max_output_tokens < 25, is_stopped && is_search, "{request:?}");
        }
    }
}

#[tokio::test]
async fn each_round_on_noise_meets_a_stricter_gate() {
    let mut rng = fastrand::Rng::with_seed(5);
    let noise = move |request: &Request| match is_reflection(request) {
        true => reflection(json!([{ "find": "", "replace": format!("Rule {}.", rng.u32(..)) }]), json!([])),
        false if rng.bool() => right(request),
        false => wrong(),
    };
    let hive = Hive::new(60, noise).await;
    let mut alphas = Vec::new();
    for _ in 0..8 {
        let report = hive.evolve("sort").await.unwrap();
        alphas.extend(report.id.zip(report.evidence).map(|(id, evidence)| (id, evidence.alpha)));
    }
    let alphas: std::collections::BTreeMap<_, _> = alphas.into_iter().collect();
    assert!(alphas.len() >= 3);
    assert!(alphas.values().sum::<f64>() < 0.05);
}

#[tokio::test]
async fn a_rare_correction_is_studied() {
    let hive =
        Hive::new(600, |request| if is_reflection(request) { reflects(request) } else { right(request) })
            .await;
    let goal = first_on(Split::Search, |n| format!("a quince #{n}"));
    let correction = Feedback::new(None, None, Some("golden")).unwrap();
    hive.colony.store().add_feedback(&hive.run(&goal).await, correction, &person()).await.unwrap();
    hive.evolve("sort").await.unwrap();
    assert!(
        hive.answered().iter().any(|request| is_reflection(request) && input(request).contains("golden"))
    );
}

#[tokio::test]
async fn reservations_under_way_do_not_end_an_evolution() {
    let mut hive = Hive::with_reply_limit(40_000, skill("Name the colour."), 200, reflects).await;
    hive.colony.settings_mut().budgets.evolution.tokens = Some(160_000);
    assert_eq!(hive.evolve("sort").await.unwrap().verdict, Some(Verdict::Passed));
}
