//! The real canary, on simulated traffic. `CANARY_RUNS=1000` gives the figures in docs/benchmarks.md.
#![allow(clippy::unwrap_used)]

use hivewright_core::canary::{
    Arm, Comparison, Consent, Evidence, Failure, Finding, Harm, Move, Observation, Phase, Policy, Position,
    Rule, Terms, Traffic, next_move,
};
use hivewright_core::skill::{Attachment, Skill};
use hivewright_core::{CandidateId, Digest, Score};
use jiff::SignedDuration;

const BASELINE: f64 = 0.8;
/// A canary that is undecided after this many requests goes to a person.
const REQUESTS: usize = 4000;

const START: Position = Position {
    phase: Phase::Canary,
    widenings: 0,
    age: SignedDuration::ZERO,
    needs_person: false,
    consent: Consent::NotAsked,
    paused: false,
};

#[derive(Clone, Copy, Default)]
struct World {
    gain: f64,
    /// The candidate's error rate, where it is not the control's 1%.
    errors: Option<f64>,
    /// A crowd of this size, each of whom is 15 points kinder or harsher than the mean. Otherwise all are new.
    regulars: Option<u64>,
    /// Four requests in five come from one user, who is on the candidate's arm and always pleased.
    has_heavy_user: bool,
}

/// The deciding move, and the candidate's requests and rated tasks by then.
struct End {
    decision: Move,
    served: usize,
    rated: usize,
}

fn simulate(world: World, policy: &Policy, seed: u64) -> End {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut traffic = Traffic::default();
    let mut position = START;
    let mut served = 0;
    let mut rated = 0;
    let mut next_look = 1;
    for _ in 0..REQUESTS {
        if world.has_heavy_user {
            for _ in 0..4 {
                traffic.ratings.push(Observation {
                    arm: Arm::Candidate,
                    user: Some(u64::MAX),
                    value: Score::ONE,
                });
                traffic.requests.push(Observation { arm: Arm::Candidate, user: Some(u64::MAX), value: None });
            }
        }
        let user = world.regulars.map(|crowd| random.u64(..crowd));
        let mut own = user.map_or_else(|| random.fork(), |user| fastrand::Rng::with_seed(seed << 20 | user));
        let arm = if own.f64() < policy.slice_at(position.widenings) { Arm::Candidate } else { Arm::Control };
        let temper = if user.is_none() {
            0.0
        } else if own.bool() {
            0.15
        } else {
            -0.15
        };
        let (gain, errors) = if arm == Arm::Candidate { (world.gain, world.errors) } else { (0.0, None) };
        let failure = (random.f64() < errors.unwrap_or(0.01)).then_some(Failure::Error);
        traffic.requests.push(Observation { arm, user, value: failure });
        if failure.is_none() {
            traffic.ratings.push(Observation {
                arm,
                user,
                value: Score::from(random.f64() < BASELINE + gain + temper),
            });
        }
        if arm == Arm::Candidate {
            served += 1;
            rated += usize::from(failure.is_none());
        }
        // It is weighed after each of the candidate's first hundred requests, and then after every 2% more.
        if served >= next_look {
            next_look = served + (served / 50).max(1);
            match next_move(
                position,
                &Evidence::new(&traffic, Comparison::Concurrent, policy, &Terms::default()),
            ) {
                Move::Wait => {}
                Move::Widen => position.widenings += 1,
                decision => return End { decision, served, rated },
            }
        }
    }
    End { decision: Move::AskApproval, served, rated }
}

struct Outcomes {
    promoted: f64,
    rolled_back: f64,
    /// Over all runs, of which one that is never rolled back counts as endless.
    median_rated_to_rollback: usize,
    most_requests: usize,
}

/// Simulates many canaries under one rule, and prints what became of them.
fn outcomes(name: &str, world: World, rule: Rule) -> Outcomes {
    let runs: u64 = std::env::var("CANARY_RUNS").map_or(100, |runs| runs.parse().unwrap());
    let policy = Policy { rule, ..Policy::default() };
    let ends = Vec::from_iter((0..runs).map(|seed| simulate(world, &policy, seed)));
    let is_rollback = |end: &End| matches!(end.decision, Move::RollBack(_));
    let share = |is: fn(&End) -> bool| ends.iter().filter(|end| is(end)).count() as f64 / runs as f64;
    let mut rated =
        Vec::from_iter(ends.iter().map(|end| if is_rollback(end) { end.rated } else { usize::MAX }));
    rated.sort_unstable();
    let mut served = Vec::from_iter(ends.iter().map(|end| end.served));
    served.sort_unstable();
    let outcomes = Outcomes {
        promoted: share(|end| end.decision == Move::Promote),
        rolled_back: share(is_rollback),
        median_rated_to_rollback: rated[rated.len() / 2],
        most_requests: served[served.len() - 1],
    };
    println!(
        "{name:22} {:10}: promoted {:5.1}%, rolled back {:5.1}%; the candidate served a median of {} requests, \
         at most {}; median rated tasks to a rollback: {:?}",
        format!("{rule:?}"),
        outcomes.promoted * 100.0,
        outcomes.rolled_back * 100.0,
        served[served.len() / 2],
        outcomes.most_requests,
        Some(outcomes.median_rated_to_rollback).filter(|&rated| rated < usize::MAX),
    );
    outcomes
}

/// Prints both rules' outcomes, and returns the sequential one's.
fn compare(name: &str, world: World) -> Outcomes {
    outcomes(name, world, Rule::Threshold);
    outcomes(name, world, Rule::Sequential)
}

fn gaining(gain: f64) -> World {
    World { gain, ..World::default() }
}

#[test]
fn twenty_points_worse_is_rolled_back_within_sixty_ratings() {
    assert!(compare("20 points worse", gaining(-0.2)).median_rated_to_rollback <= 60);
}

#[test]
fn a_candidate_that_always_errors_is_rolled_back_within_ten_requests() {
    let outcomes = compare("always errors", World { errors: Some(1.0), ..World::default() });
    assert!(outcomes.rolled_back == 1.0 && outcomes.most_requests <= 10);
}

#[test]
fn one_pleased_user_with_most_of_the_traffic_does_not_carry_a_worse_candidate() {
    assert!(
        compare("worse, one heavy user", World { has_heavy_user: true, ..gaining(-0.2) }).promoted <= 0.05
    );
}

#[test]
fn an_equal_candidate_is_seldom_rolled_back() {
    assert!(compare("equal", gaining(0.0)).rolled_back <= 0.05);
}

#[test]
fn an_equal_candidate_is_seldom_rolled_back_by_regulars_who_differ() {
    assert!(
        compare("equal, 1,000 regulars", World { regulars: Some(1000), ..World::default() }).rolled_back
            <= 0.05
    );
}

#[test]
fn ten_points_worse_is_almost_never_promoted() {
    assert!(compare("10 points worse", gaining(-0.1)).promoted <= 0.01);
}

#[test]
fn fifteen_points_better_is_promoted() {
    assert!(compare("15 points better", gaining(0.15)).promoted >= 0.95);
}

/// Adds `rounds` of one request to each arm, rated as given, or failed where there is no rating.
fn add(
    traffic: &mut Traffic,
    rounds: usize,
    user: Option<u64>,
    control: Option<bool>,
    candidate: Option<bool>,
) {
    for (arm, user, rating) in
        [(Arm::Control, None, control), (Arm::Candidate, user, candidate)].repeat(rounds)
    {
        traffic.requests.push(Observation { arm, user, value: rating.is_none().then_some(Failure::Error) });
        traffic.ratings.extend(rating.map(|right| Observation { arm, user, value: right.into() }));
    }
}

fn finding(traffic: &Traffic, terms: Terms) -> Finding {
    Evidence::new(traffic, Comparison::Concurrent, &Policy::default(), &terms).finding()
}

fn winning() -> Traffic {
    let mut traffic = Traffic::default();
    add(&mut traffic, 30, None, Some(false), Some(true));
    traffic
}

#[test]
fn no_traffic_waits_and_says_what_is_missing() {
    let traffic = Traffic::default();
    let policy = Policy::default();
    let terms = Terms::default();
    let evidence = Evidence::new(&traffic, Comparison::Concurrent, &policy, &terms);
    assert_eq!(next_move(START, &evidence), Move::Wait);
    assert_eq!(evidence.figures().missing[0], "ratings of the candidate from 3 more of its users");
    assert_eq!(next_move(Position { age: policy.patience, ..START }, &evidence), Move::AskApproval);
}

#[test]
fn one_user_decides_nothing_under_either_rule() {
    for (control, candidate) in [(Some(true), Some(false)), (Some(false), Some(true)), (Some(true), None)] {
        let mut traffic = Traffic::default();
        add(&mut traffic, 200, Some(7), control, candidate);
        assert_eq!(
            finding(&traffic, Terms { rule: Some(Rule::Threshold), ..Terms::default() }),
            Finding::Undecided
        );
        add(&mut traffic, 4, None, control, control);
        assert_eq!(finding(&traffic, Terms::default()), Finding::Undecided);
    }
}

#[test]
fn an_outage_that_hits_both_arms_is_not_the_candidates() {
    let mut traffic = Traffic::default();
    add(&mut traffic, 20, None, Some(true), Some(true));
    add(&mut traffic, 200, None, None, None);
    assert_eq!(finding(&traffic, Terms::default()), Finding::Undecided);
}

#[test]
fn a_candidate_that_turns_bad_while_approval_is_pending_is_rolled_back() {
    let mut traffic = winning();
    let policy = Policy::default();
    let terms = Terms::default();
    let step = |traffic: &Traffic, position| {
        next_move(position, &Evidence::new(traffic, Comparison::Concurrent, &policy, &terms))
    };
    assert_eq!(step(&traffic, START), Move::Promote);
    assert_eq!(step(&traffic, Position { paused: true, ..START }), Move::Wait);
    assert_eq!(step(&traffic, Position { needs_person: true, ..START }), Move::AskApproval);
    add(&mut traffic, 40, None, Some(true), Some(false));
    for consent in [Consent::Pending, Consent::Given] {
        assert_eq!(
            step(&traffic, Position { consent, paused: true, ..START }),
            Move::RollBack(Harm::Quality)
        );
    }
}

#[test]
fn a_skills_own_terms_hold_a_promotion_back() {
    let mut traffic = winning();
    add(&mut traffic, 10, None, Some(false), Some(false));
    assert_eq!(
        finding(&traffic, Terms { min_gain: Some(0.05), min_satisfaction: Some(0.7), ..Terms::default() }),
        Finding::Sound
    );
    for terms in [
        Terms { min_gain: Some(0.7), ..Terms::default() },
        Terms { min_satisfaction: Some(0.85), ..Terms::default() },
        Terms { max_error_rate: Some(0.005), ..Terms::default() },
    ] {
        assert_eq!(finding(&traffic, terms), Finding::Undecided, "{terms:?}");
    }
    let policy = Policy::default();
    let terms = Terms { min_minutes: Some(60), ..Terms::default() };
    let evidence = Evidence::new(&traffic, Comparison::Concurrent, &policy, &terms);
    assert_eq!(next_move(START, &evidence), Move::Widen);
    assert_eq!(next_move(Position { age: SignedDuration::from_hours(1), ..START }, &evidence), Move::Promote);
}

#[test]
fn a_promoted_version_is_compared_with_the_record_of_the_one_before() {
    let rating = |arm, right: bool| Observation { arm, user: None, value: Score::from(right) };
    let mut traffic = Traffic::default();
    traffic.ratings.extend((0..200).map(|n| rating(Arm::Control, n % 5 > 0)));
    traffic.ratings.extend((0..500).map(|n| rating(Arm::Candidate, n % 5 > 0)));
    let policy = Policy::default();
    let terms = Terms::default();
    let watch = Position { phase: Phase::Watch, ..START };
    let step = |traffic: &Traffic, position| {
        next_move(position, &Evidence::new(traffic, Comparison::Historical, &policy, &terms))
    };
    assert_eq!(step(&traffic, watch), Move::Wait);
    assert_eq!(step(&traffic, Position { age: policy.watch, ..watch }), Move::Close);
    traffic.ratings.extend([rating(Arm::Candidate, false); 20]);
    assert_eq!(step(&traffic, watch), Move::RollBack(Harm::Quality));
}

#[test]
fn a_user_keeps_their_arm_and_widening_only_adds_to_the_candidates() {
    let policy = Policy::default();
    let id = CandidateId::from("cand_1".to_owned());
    let on_candidate = |widenings| -> Vec<u32> {
        (0..4000).filter(|user| policy.assign(&id, widenings, &user.to_string()) == Arm::Candidate).collect()
    };
    let slices = [0, 1, 2].map(on_candidate);
    assert_eq!(slices.each_ref().map(|users| (users.len() + 100) / 200 * 5), [5, 25, 50]);
    assert!(slices[0].iter().all(|user| slices[1].contains(user)));
}

#[test]
fn only_wording_and_examples_are_free_of_risk() {
    let live = Skill { allowed_tools: vec!["read_file".into()], ..Skill::default() };
    assert!(live.risks(&Skill { instructions: "Be brief.".into(), ..Skill::default() }).is_empty());
    let script = ("scripts/run.py".to_owned(), Attachment { digest: Digest::of(""), executable: false });
    let wider = Skill {
        allowed_tools: vec!["shell".into()],
        attachments: [script].into(),
        model: Some("openai/m".into()),
        ..live.clone()
    };
    assert_eq!(live.risks(&wider), ["adds the tool shell", "changes scripts/run.py", "moves to openai/m"]);
}
