//! Seeded simulations of the gate. Run with `--nocapture` to see the rates.
#![allow(clippy::unwrap_used)]

use hivewright_core::gate::{
    Finding, MOST_PAIRS, Merit, Outcome, Rules, Scope, Trial, USUAL_PAIRS, Verdict, alpha, attempt_number,
};
use hivewright_core::{Digest, Score};

fn trial(attempt: u32) -> Trial {
    let scope = Scope {
        baseline: Digest::of("live"),
        candidate: Digest::of("candidate"),
        conditions: Default::default(),
    };
    Trial::new(scope, Rules::default(), attempt)
}

fn outcome(right: bool, cost: f64, latency_ms: f64) -> Option<Outcome> {
    Some(Outcome { score: Score::from(right), cost, latency_ms })
}

/// A 60% baseline; half of the time both versions share a case's luck. Cost and time are noisy and equal.
fn simulate(rng: &mut fastrand::Rng, gain: f64, attempt: u32) -> Trial {
    let mut trial = trial(attempt);
    while trial.pairs() < MOST_PAIRS
        && !trial.is_settled()
        && (trial.pairs() < USUAL_PAIRS || trial.is_promising())
    {
        let luck = rng.f64();
        let other = if rng.bool() { luck } else { rng.f64() };
        let mut arm = |right| outcome(right, 50.0 + 100.0 * rng.f64(), 200.0 + 1000.0 * rng.f64());
        trial.record(arm(luck < 0.6), arm(other < 0.6 + gain));
    }
    trial
}

fn share(gain: f64, runs: usize, verdict: Verdict) -> f64 {
    let mut rng = fastrand::Rng::with_seed(1);
    let trials: Vec<Trial> = (0..runs).map(|_| simulate(&mut rng, gain, 1)).collect();
    let share =
        trials.iter().filter(|trial| trial.finding().verdict() == verdict).count() as f64 / runs as f64;
    let pairs = trials.iter().map(Trial::pairs).sum::<usize>() / runs;
    println!(
        "true gain {gain:+.2}: {verdict:?} in {:.1}% of {runs} runs, {pairs} pairs on average",
        share * 100.0
    );
    share
}

fn repeat(count: usize, pair: impl Fn(usize) -> (Option<Outcome>, Option<Outcome>)) -> Trial {
    let mut trial = trial(1);
    (0..count).map(pair).for_each(|(baseline, candidate)| trial.record(baseline, candidate));
    trial
}

fn scored(baseline: bool, candidate: bool) -> (Option<Outcome>, Option<Outcome>) {
    (outcome(baseline, 1.0, 100.0), outcome(candidate, 1.0, 100.0))
}

fn merit(trial: &Trial) -> Option<Merit> {
    match trial.finding() {
        Finding::Passed(proof) => Some(proof.merit()),
        _ => None,
    }
}

#[test]
fn a_candidate_that_is_no_better_rarely_passes() {
    assert!(share(0.0, 2000, Verdict::Passed) <= 0.03);
}

#[test]
fn a_gain_of_fifteen_points_usually_passes() {
    assert!(share(0.15, 2000, Verdict::Passed) >= 0.85);
}

#[test]
fn a_real_gain_is_almost_never_rejected() {
    assert!(share(0.10, 500, Verdict::Rejected) <= 0.02);
}

#[test]
fn a_harmful_candidate_is_rejected() {
    assert!(share(-0.20, 500, Verdict::Rejected) >= 0.99);
}

#[test]
fn twenty_attempts_on_noise_rarely_pass_anything() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut round = |attempt| simulate(&mut rng, 0.0, attempt).finding().verdict() == Verdict::Passed;
    let lucky = (0..500).filter(|_| (1..=20).any(&mut round)).count();
    println!("twenty attempts on noise: something passed in {lucky} of 500 runs");
    assert!(lucky <= 25);
}

#[test]
fn the_gain_interval_holds_wherever_the_test_stopped() {
    let mut rng = fastrand::Rng::with_seed(3);
    let gains = (0..300).map(|_| simulate(&mut rng, 0.15, 1).gain().unwrap());
    assert!(gains.filter(|gain| !(gain.low..=gain.high).contains(&0.15)).count() <= 15);
}

#[test]
fn a_few_fresh_cases_do_not_renew_the_allowance() {
    assert_eq!(attempt_number(103, &[100, 101, 102]), 4);
    assert_eq!(attempt_number(200, &[100, 100, 150]), 2);
    assert!((1..10_000).map(alpha).sum::<f64>() < 0.05);
}

#[test]
fn a_proven_gain_below_the_threshold_does_not_pass() {
    let trial = repeat(2000, |n| scored(n % 2 == 0, n % 2 == 0 || n % 50 == 1));
    assert!(trial.gain().unwrap().low > 0.0);
    assert_eq!(trial.finding().verdict(), Verdict::Rejected);
}

#[test]
fn near_perfection_half_of_the_remaining_error_is_enough() {
    let trial = repeat(400, |n| scored(n % 25 != 0, true));
    assert!((trial.required_gain() - 0.02).abs() < 1e-9);
    assert_eq!(merit(&trial), Some(Merit::Better));
}

#[test]
fn no_worse_and_cheaper_or_faster_passes() {
    let same =
        |cost, time| repeat(200, |n| (outcome(n % 4 > 0, 100.0, 900.0), outcome(n % 4 > 0, cost, time)));
    assert_eq!(merit(&same(90.0, 900.0)), Some(Merit::Cheaper));
    assert_eq!(merit(&same(100.0, 700.0)), Some(Merit::Faster));
    assert_eq!(same(95.0, 880.0).finding().verdict(), Verdict::Rejected);
}

#[test]
fn cheaper_does_not_excuse_worse() {
    let trial = repeat(200, |n| (outcome(true, 100.0, 900.0), outcome(n % 10 > 0, 10.0, 100.0)));
    assert_eq!(trial.finding().verdict(), Verdict::Rejected);
}

#[test]
fn a_millisecond_is_not_faster() {
    assert_eq!(merit(&repeat(200, |n| (outcome(n % 4 > 0, 1.0, 2.0), outcome(n % 4 > 0, 1.0, 1.0)))), None);
}

#[test]
fn many_missing_grades_never_pass() {
    let trial =
        repeat(90, |n| if n % 3 == 0 { (outcome(true, 1.0, 1.0), None) } else { scored(false, true) });
    assert_eq!((trial.pairs(), trial.missing()), (60, 30));
    assert_eq!(trial.finding().verdict(), Verdict::Inconclusive);
}

#[test]
fn a_replay_that_an_earlier_release_stored_keeps_its_verdict() {
    let stored: Rules = serde_json::from_str(r#"{"improvement": 0.08, "quality_margin": 0.03}"#).unwrap();
    let verdict = |rules| {
        let mut trial = Trial::new(trial(1).scope().clone(), rules, 1);
        (0..21)
            .map(|n| scored(false, n < 8))
            .for_each(|(baseline, candidate)| trial.record(baseline, candidate));
        trial.finding().verdict()
    };
    assert_eq!([stored, Rules::default()].map(verdict), [Verdict::Passed, Verdict::Inconclusive]);
}

#[test]
fn a_proof_names_the_versions_it_is_about() {
    let Finding::Passed(proof) = repeat(20, |_| scored(false, true)).finding() else {
        panic!("it should pass")
    };
    assert!(proof.covers(&Digest::of("live"), &Digest::of("candidate")));
    assert!(!proof.covers(&Digest::of("another"), &Digest::of("candidate")));
}

#[test]
fn losing_its_own_grades_does_not_help_a_candidate() {
    let pair = |n: usize| {
        if n % 20 < 3 { (outcome(true, 1.0, 100.0), None) } else { scored(n % 20 >= 8, n % 20 >= 6) }
    };
    let trial = repeat(200, pair);
    assert!(trial.gain().unwrap().low > 0.0);
    assert_eq!(merit(&trial), None);
}

#[test]
fn not_answering_is_not_cheaper() {
    assert_eq!(merit(&repeat(200, |_| (outcome(false, 100.0, 900.0), outcome(false, 1.0, 1.0)))), None);
    let refused_when_hard = |n: usize| {
        (
            outcome(n < 100, 100.0, 900.0),
            if n < 100 { outcome(true, 100.0, 900.0) } else { outcome(false, 0.0, 0.0) },
        )
    };
    assert_eq!(merit(&repeat(200, refused_when_hard)), None);
}
