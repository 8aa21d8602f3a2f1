//! Cases that repeat each other, and rare labels, through the store's grouping and a whole replay.
//! `GROUP_RUNS=200` with `--nocapture` gives the figures in docs/benchmarks.md.

use hivewright_colony::evolution::OnPass;
use hivewright_colony::queen::Report;
use hivewright_core::Digest;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::{Message, Request, Speaker};
use hivewright_core::feedback::Feedback;
use hivewright_core::gate::Verdict;
use hivewright_core::input::Conversation;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::skill::{Example, Nearest, Skill};

use crate::hive::*;

/// As long as the live version's instructions, so that it is no cheaper.
const CHANGED: &str = "Pick the colour.";

/// A number from 0 to 1 that depends only on `parts`.
fn luck(parts: impl std::fmt::Debug) -> f64 {
    let digest = Digest::of(format!("{parts:?}"));
    fastrand::Rng::with_seed(u64::from_str_radix(&digest.as_str()[..15], 16).unwrap()).f64()
}

/// Eight of 2,000 words, and the number by which a scripted model knows it.
fn message(seed: u64, n: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed << 20 | n as u64);
    let words = Vec::from_iter((0..8).map(|_| format!("w{}", random.usize(..2000))));
    format!("{} #{n};", words.join(" "))
}

fn case(input: &str, expected: &str) -> Case {
    Case::new(input, Some(expected)).unwrap()
}

fn turn(before: &[Message], text: &str, expected: &str) -> Case {
    let mut case = case(text, expected);
    let conversation = Conversation { before: before.to_vec(), ..Conversation::default() };
    case.input.conversation = (!before.is_empty()).then(|| Box::new(conversation));
    case
}

fn is_candidate(request: &Request) -> bool {
    system(request) == CHANGED
}

fn red_if(is_right: bool) -> Answer {
    if is_right { Ok("red".into()) } else { wrong() }
}

async fn hive_of(cases: &[Case], script: impl FnMut(&Request) -> Answer + Send + 'static) -> Hive {
    let hive = Hive::new(0, script).await;
    hive.import_cases(cases).await;
    hive
}

/// The share of seeds on which the candidate could go live with no person looking.
async fn share_passed(what: &str, run: impl AsyncFn(u64) -> Report) -> f64 {
    let runs = std::env::var("GROUP_RUNS").map_or(20, |runs| runs.parse().unwrap());
    let mut passed = 0;
    for seed in 0..runs {
        let report = run(seed).await;
        passed += u32::from(report.verdict == Some(Verdict::Passed) && report.regressions.is_empty());
    }
    println!("{what}: passed in {passed} of {runs} runs");
    f64::from(passed) / runs as f64
}

#[tokio::test]
async fn memorising_coin_flips_that_come_again_as_replies_rarely_passes() {
    let run = async |seed| {
        let copies = |n| {
            let label = if luck((seed, n)) < 0.5 { "red" } else { "green" };
            ["", "Re: "].map(|prefix| case(&format!("{prefix}{}", message(seed, n)), label))
        };
        let hive = hive_of(&Vec::from_iter((0..150).flat_map(copies)), copies_examples).await;
        let seen = hive.cases(Split::Search).await.into_iter();
        let pool = seen.map(|case| Example { input: case.input, output: case.expected.unwrap() }).collect();
        hive.replay(Skill { nearest: Some(Nearest { count: 1, pool, encoder: None }), ..skill(CHANGED) })
            .await
    };
    assert!(share_passed("memorised near-copies", run).await <= 0.05);
}

#[tokio::test]
async fn luck_that_near_copies_share_rarely_passes() {
    let run = async |seed| {
        let copies = |n| {
            let prefixes = ["", "Re: ", "RE: Re: ", "Fwd: ", "Hello, ", "Urgent! "];
            prefixes.map(|prefix| case(&format!("{prefix}{}", message(seed, n)), "red"))
        };
        let script =
            move |request: &Request| red_if(luck((seed, number(request), is_candidate(request))) < 0.6);
        hive_of(&Vec::from_iter((0..60).flat_map(copies)), script).await.replay(skill(CHANGED)).await
    };
    assert!(share_passed("six copies of each case", run).await <= 0.05);
}

/// Numbers below 160 are one user's, whom the candidate always gets right. For the others it is right this often.
fn helps_one_user(seed: u64, others: f64) -> impl FnMut(&Request) -> Answer + Send + 'static {
    move |request| {
        let chance = match (is_candidate(request), number(request) < 160) {
            (false, _) => 0.6,
            (true, true) => 1.0,
            (true, false) => others,
        };
        red_if(luck((seed, number(request), is_candidate(request))) < chance)
    }
}

#[tokio::test]
async fn helping_only_the_user_who_makes_most_of_the_traffic_rarely_passes() {
    let run = async |seed| {
        let of_user =
            |n: usize| Case { group: Some(format!("user {}", n.max(159))), ..case(&message(seed, n), "red") };
        let hive = hive_of(&Vec::from_iter((0..240).map(of_user)), helps_one_user(seed, 0.6)).await;
        hive.replay(skill(CHANGED)).await
    };
    assert!(share_passed("one heavy user", run).await <= 0.05);
}

#[tokio::test]
async fn a_long_chat_that_nothing_names_counts_once() {
    let seed = (0..).find(|&seed| Split::of(&message(seed, 0)) == Split::HeldOut).unwrap();
    let mut said = Vec::new();
    let mut cases = Vec::new();
    for n in 0..160 {
        cases.push(turn(&said, &message(seed, n), "red"));
        said.extend([
            Message::new(Speaker::User, message(seed, n)),
            Message::new(Speaker::Assistant, "Yes?"),
        ]);
    }
    cases.extend((160..170).map(|n| case(&message(seed, n), "red")));
    let hive = hive_of(&cases, helps_one_user(seed, 0.3)).await;
    let others = hive.cases(Split::HeldOut).await.len() - 160;
    let report = hive.replay(skill(CHANGED)).await;
    assert_eq!((report.groups, report.verdict), (others + 1, Some(Verdict::Inconclusive)));
    assert!(report.summary.starts_with("There are too few cases to tell"), "{}", report.summary);
}

#[tokio::test]
async fn an_end_users_corrections_are_one_group() {
    let hive = Hive::new(0, |_: &Request| wrong()).await;
    for (n, user) in ["a", "a", "b", "a", "a", "a", "b"].into_iter().enumerate() {
        let task = hive.run_for(user, &message(0, n)).await;
        let correction = Feedback::new(None, None, Some("red")).unwrap();
        hive.colony.store().add_feedback(&task, correction, &person()).await.unwrap();
    }
    let cases = hive.colony.store().cases("sort", None).await.unwrap();
    let groups = hivewright_core::grouping::by_group(cases, Case::group_id);
    assert_eq!(Vec::from_iter(groups.iter().map(Vec::len)), [5, 2]);
}

#[tokio::test]
async fn conversations_that_end_alike_are_split_by_all_that_was_said() {
    let conversation = |n: usize| {
        let before = [Message::new(Speaker::User, message(0, n)), Message::new(Speaker::Assistant, "Sure?")];
        turn(&before, ["yes", "no"][n % 2], "red")
    };
    let hive = hive_of(&Vec::from_iter((0..300).map(conversation)), right).await;
    assert!((120..=180).contains(&hive.cases(Split::Search).await.len()));
}

#[tokio::test]
async fn a_copy_of_a_case_that_the_search_has_seen_is_never_held_out() {
    let originals = Vec::from_iter((0..60).map(|n| case(&message(0, n), "red")));
    let hive = hive_of(&originals, right).await;
    let before = [hive.cases(Split::Search).await, hive.cases(Split::HeldOut).await];
    let replies = Vec::from_iter((0..60).map(|n| case(&format!("Re: {}", message(0, n)), "red")));
    hive.import_cases(&replies).await;
    for (split, before) in [Split::Search, Split::HeldOut].into_iter().zip(before) {
        let now = hive.cases(split).await;
        assert_eq!((now.len(), &now[..before.len()]), (2 * before.len(), &before[..]));
    }
}

/// One case in twenty is fraud.
fn payments(seed: u64) -> Vec<Case> {
    Vec::from_iter((0..600).map(|n| case(&message(seed, n), if n % 20 == 0 { "fraud" } else { "ok" })))
}

/// Right on 90% of fraud and 70% of the rest.
fn wary(seed: u64, request: &Request) -> Answer {
    let alarms = if number(request).is_multiple_of(20) { 0.9 } else { 0.3 };
    Ok(if luck((seed, number(request), is_candidate(request))) < alarms { "fraud" } else { "ok" }.into())
}

#[tokio::test]
async fn giving_up_a_rare_label_rarely_passes_unnamed() {
    let run = async |seed| {
        let script = move |request: &Request| {
            if is_candidate(request) { Ok("ok".into()) } else { wary(seed, request) }
        };
        hive_of(&payments(seed), script).await.replay(skill(CHANGED)).await
    };
    assert!(share_passed("a rare label given up", run).await <= 0.05);
}

#[tokio::test]
async fn an_equal_candidate_rarely_passes_beside_a_rare_label() {
    let run = async |seed| {
        hive_of(&payments(seed), move |request: &Request| wary(seed, request))
            .await
            .replay(skill(CHANGED))
            .await
    };
    assert!(share_passed("an equal candidate, with a rare label", run).await <= 0.05);
}

#[tokio::test]
async fn a_real_gain_on_independent_cases_usually_passes() {
    let run = async |seed| {
        let script = move |request: &Request| {
            let shares_luck = luck((seed, number(request), "shared")) < 0.5;
            let own = luck((seed, number(request), is_candidate(request) && !shares_luck));
            red_if(own < if is_candidate(request) { 0.75 } else { 0.6 })
        };
        let cases = Vec::from_iter((0..460).map(|n| case(&message(seed, n), "red")));
        hive_of(&cases, script).await.replay(skill(CHANGED)).await
    };
    assert!(share_passed("a gain of 15 points", run).await >= 0.7);
}

#[tokio::test]
async fn a_collapse_is_named_and_waits_for_a_person() {
    let script = |request: &Request| match system(request) {
        _ if is_reflection(request) => {
            reflection(serde_json::json!([{ "find": "", "replace": "Be calm." }]), serde_json::json!([]))
        }
        instructions if instructions.contains("calm") => Ok("ok".into()),
        _ => wary(1, request),
    };
    let hive = hive_of(&payments(1), script).await;
    let report = hive.colony.evolution().round("sort", OnPass::Promote(&person())).await.unwrap().report;
    assert_eq!((report.verdict, report.state), (Some(Verdict::Passed), Some(CandidateState::Validated)));
    assert!(report.risks.iter().any(|risk| risk.contains("the label \"fraud\" (0 of")), "{:?}", report.risks);
    assert_eq!(hive.promote(&report.id.unwrap(), None).await.unwrap().version, 2);
}

#[tokio::test]
async fn worse_and_no_better_are_told_apart() {
    for (live, candidate, words) in [(82, 27, "is worse"), (91, 92, "is no better")] {
        let script = move |request: &Request| {
            red_if(number(request) % 100 < if is_candidate(request) { candidate } else { live })
        };
        let cases = Vec::from_iter((0..460).map(|n| case(&message(0, n), "red")));
        let report = hive_of(&cases, script).await.replay(skill(CHANGED)).await;
        assert!(report.summary.starts_with(&format!("The candidate {words}")), "{}", report.summary);
    }
}

#[tokio::test]
async fn a_pass_is_not_validated_until_every_label_is_checked() {
    let cases = Vec::from_iter((0..600).map(|n| case(&message(0, n), &format!("label {}", n % 60))));
    let script = |request: &Request| {
        if is_candidate(request) { Ok(format!("label {}", number(request) % 60)) } else { wrong() }
    };
    let mut hive = hive_of(&cases, script).await;
    hive.colony.settings_mut().replay.max_pairs = Some(25);
    let first = hive.replay(skill(CHANGED)).await;
    assert_eq!(
        (first.verdict, first.state),
        (Some(Verdict::Inconclusive), Some(CandidateState::Inconclusive))
    );
    let second = hive.colony.replayer().replay(&first.id.unwrap()).await.unwrap();
    assert_eq!((second.state, second.groups), (Some(CandidateState::Validated), 20));
}
