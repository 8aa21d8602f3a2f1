//! Seeded simulations of a replay on 1,000 held-out cases, of which the live version gets 82% right. Run with
//! `--nocapture` to see the rates, and set `GATE_RUNS` for more runs.
#![allow(clippy::unwrap_used)]

use hivewright_core::gate::{MOST_PAIRS, Outcome, Rules, Scope, Trial, USUAL_PAIRS, Verdict};
use hivewright_core::{Digest, Score};

const BASELINE: f64 = 0.82;

/// In shares of all cases.
#[derive(Debug, Clone, Copy)]
struct Change {
    mends: f64,
    breaks: f64,
}

fn trial(min_gain: Option<f64>, attempt: u32) -> Trial {
    let scope =
        Scope { baseline: Digest::of("live"), candidate: Digest::of("new"), conditions: Default::default() };
    Trial::new(scope, Rules { min_gain, ..Rules::default() }, attempt)
}

/// Adds pairs up to one on which the versions differ, or ten. Asking the gate after every tie would take ten times as
/// long, and a tie brings no pass.
fn add_pairs(trial: &mut Trial, change: Change, rng: &mut fastrand::Rng) {
    let outcome = |is_right| Some(Outcome { score: Score::from(is_right), cost: 1.0, latency_ms: 1.0 });
    loop {
        let luck = rng.f64();
        let old = luck < BASELINE;
        let new = (change.breaks..BASELINE + change.mends).contains(&luck);
        trial.record(outcome(old), outcome(new));
        if old != new || trial.pairs().is_multiple_of(10) {
            return;
        }
    }
}

/// It stops where a replay does.
fn replay(mut trial: Trial, change: Change, rng: &mut fastrand::Rng) -> Trial {
    while trial.pairs() < MOST_PAIRS
        && !trial.is_settled()
        && (trial.pairs() < USUAL_PAIRS || trial.is_promising())
    {
        add_pairs(&mut trial, change, rng);
    }
    trial
}

fn runs() -> usize {
    std::env::var("GATE_RUNS").map_or(1000, |runs| runs.parse().unwrap())
}

fn passes(mends: f64, breaks: f64, min_gain: Option<f64>) -> f64 {
    let mut rng = fastrand::Rng::with_seed(1);
    let change = Change { mends, breaks };
    let trials = Vec::from_iter((0..runs()).map(|_| replay(trial(min_gain, 1), change, &mut rng)));
    let passed = trials.iter().filter(|trial| trial.finding().verdict() == Verdict::Passed).count();
    let pairs = trials.iter().map(Trial::pairs).sum::<usize>() / runs();
    println!("{change:?}, required {min_gain:?}: {passed} of {} pass, in {pairs} pairs on average", runs());
    passed as f64 / runs() as f64
}

#[test]
fn a_gain_of_eight_points_is_proved() {
    assert!(passes(0.11, 0.03, None) >= 0.95);
}

#[test]
fn a_gain_of_four_points_is_proved_where_two_are_required() {
    assert!(passes(0.06, 0.02, Some(0.02)) >= 0.90);
}

#[test]
fn a_change_that_is_no_better_passes_at_most_once_in_a_hundred() {
    for min_gain in [None, Some(0.02)] {
        let rates = [0.03, 0.07, 0.12].map(|share| passes(share, share, min_gain));
        assert!(rates.iter().sum::<f64>() / 3.0 <= 0.01, "{rates:?}");
    }
}

#[test]
fn ten_rounds_of_changes_that_are_no_better_rarely_pass_any() {
    let mut rng = fastrand::Rng::with_seed(2);
    let change = Change { mends: 0.07, breaks: 0.07 };
    let mut round =
        |attempt| replay(trial(Some(0.02), attempt), change, &mut rng).finding().verdict() == Verdict::Passed;
    let runs = runs() / 5;
    let lucky = (0..runs).filter(|_| (1..=10).any(&mut round)).count();
    println!("ten rounds: something passes in {lucky} of {runs}");
    assert!(lucky as f64 <= 0.05 * runs as f64);
}

#[test]
fn the_range_of_further_cases_is_usually_right() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut is_within = Vec::new();
    for (mends, breaks) in [(0.11, 0.03), (0.06, 0.02), (0.07, 0.07), (0.15, 0.02)].repeat(runs() / 25) {
        let change = Change { mends, breaks };
        let mut trial = trial(None, 1);
        while trial.pairs() < 60 {
            add_pairs(&mut trial, change, &mut rng);
        }
        let Some(forecast) = trial.forecast().filter(|_| !trial.is_settled()) else { continue };
        while !trial.is_settled() && trial.pairs() < 5060 {
            add_pairs(&mut trial, change, &mut rng);
        }
        is_within.push((forecast.low..=forecast.high.unwrap_or(usize::MAX)).contains(&(trial.pairs() - 60)));
    }
    let right = is_within.iter().filter(|is_within| **is_within).count();
    println!("the range holds in {right} of {}", is_within.len());
    assert!(right as f64 >= 0.75 * is_within.len() as f64);
}
