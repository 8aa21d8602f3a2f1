//! Meta revising the strategy.

use std::num::NonZeroU8;

use hivewright_colony::meta::{self, Study};
use hivewright_core::Score;
use hivewright_core::case::Split;
use hivewright_core::chat::Request;
use hivewright_core::gate::Verdict;
use hivewright_core::lifecycle::CandidateState;
use hivewright_store::{Actor, OperationKind, Standing};
use serde_json::{Value, json};

use crate::hive::*;
use crate::steps::failing_after;

fn is_revision(request: &Request) -> bool {
    system(request).starts_with("You revise the strategy")
}

fn add(file: &str, text: &str) -> Value {
    json!({ "file": file, "find": "", "replace": text })
}

/// Worm finds only the words that its prompt points to. Magic helps with limes, and charms with everything.
fn world(request: &Request) -> Answer {
    let says = |word: &str| system(request).contains(word);
    if is_reflection(request) {
        let word = ["charms", "magic"].into_iter().find(|word| says(word)).unwrap_or("care");
        return reflection(json!([{ "find": "", "replace": format!("Use {word}.") }]), json!([]));
    }
    if says("charms") || (says("magic") && number(request) % 4 == 1) {
        right(request)
    } else {
        Ok("red".into())
    }
}

/// Meta thinks of charms only once its own prompt tells it to.
fn learns(request: &Request) -> Answer {
    let edits = match system(request).contains("Next, try charms.") {
        _ if !is_revision(request) => return world(request),
        true => json!([add("reflect.md", "Think of charms.")]),
        false => json!([add("reflect.md", "Think of magic."), add("revise.md", "Next, try charms.")]),
    };
    Ok(json!({ "edits": edits, "reason": "Nothing was gained." }).to_string())
}

fn writes(revision: Value) -> impl FnMut(&Request) -> Answer {
    move |request| if is_revision(request) { Ok(revision.to_string()) } else { world(request) }
}

/// A hive whose first round has gained nothing.
async fn stuck(script: impl FnMut(&Request) -> Answer + Send + 'static) -> Hive {
    let mut hive = Hive::new(500, script).await;
    hive.colony.settings_mut().budgets.evolution.calls = Some(800);
    let settings = &mut hive.colony.settings_mut().meta;
    settings.effectiveness_bar = Score::share(1, 2);
    settings.patience = NonZeroU8::MIN;
    settings.bout_rounds = NonZeroU8::MIN;
    settings.bouts = NonZeroU8::new(2).unwrap();
    assert_eq!(hive.evolve("sort").await.unwrap().id, None);
    hive
}

async fn live(hive: &Hive) -> u32 {
    meta::live(hive.colony.store()).await.unwrap().0.version
}

fn state(study: &Study) -> Option<CandidateState> {
    study.revision.as_ref().map(|revision| revision.version.state)
}

#[tokio::test]
async fn a_revised_strategy_revises_its_successor_and_can_be_rolled_back() {
    let mut hive = stuck(learns).await;
    let first = hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert_eq!((first.effectiveness.value, state(&first)), (Some(0.0), Some(CandidateState::Promoted)));
    assert_eq!(hive.evolve("sort").await.unwrap().rationale.unwrap().changes, ["add \"Use magic.\""]);

    let content = hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert!(content.effectiveness.value > Some(0.5) && content.revision.is_none());
    hive.colony.settings_mut().meta.effectiveness_bar = Score::ONE;
    let second = hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert_eq!(second.race.unwrap().candidate_score, Some(1.0));

    let store = hive.colony.store();
    let history = meta::history(store, 10).await.unwrap();
    let third = &history[2];
    assert_eq!(
        (third.live, third.version.parent, third.version.standing),
        (true, Some(2), Some(Standing::Proven))
    );
    assert!(history[1].diff.contains("+Next, try charms.") && third.diff.contains("+Think of charms."));
    let audit = store.audit(3).await.unwrap();
    let trail: Vec<_> = audit.iter().map(|entry| (&*entry.actor, &*entry.action)).collect();
    assert_eq!(
        trail,
        [("meta", "strategy.propose"), ("meta", "strategy.studied"), ("queen", "strategy.promoted")]
    );

    store.roll_back_strategy(Expected::default(), &person(), "test").await.unwrap();
    hive.evolve("sort").await.unwrap();
    let asked = hive.answered().into_iter().rfind(is_reflection).unwrap();
    assert!(system(&asked).ends_with("Think of magic."));
    let again = hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert!(again.summary.contains("tried before, as strategy 3"), "{}", again.summary);
}

#[tokio::test]
async fn a_race_has_equal_budgets_and_touches_no_held_out_case() {
    let hive = stuck(learns).await;
    let before = hive.answered().len();
    let study = hive.colony.meta().reflect_on_strategy().await.unwrap();
    let race = study.race.unwrap();
    let answered = hive.answered();
    assert_eq!(study.spend.calls as usize, answered.len() - before);
    assert!(study.spend.calls <= 800);
    assert!(
        [race.baseline_spend, race.candidate_spend].iter().all(|it| Some(it.calls) <= race.allowance.calls)
    );
    let held_out = hive.cases(Split::HeldOut).await;
    let texts = answered.iter().flat_map(|request| &request.messages).map(|message| &message.content);
    assert!(!texts.into_iter().any(|text| held_out.iter().any(|case| text.contains(&case.input.text))));
    assert_eq!(
        hive.colony.store().rounds(None, 10).await.unwrap().len(),
        1,
        "a race leaves no rounds behind"
    );
}

/// Meta proposes a smaller race, and few cases are enough to show that it is no worse.
async fn thrifty() -> Hive {
    let mut hive =
        stuck(writes(json!({ "steps": [{ "parameter": "first_rung_cases", "step": "least" }] }))).await;
    hive.colony.settings_mut().replay.rules.quality_margin = 0.2;
    hive
}

#[tokio::test]
async fn finding_as_much_for_fewer_tokens_wins_a_race() {
    let hive = thrifty().await;
    hive.adopt(&[("State general rules", "Think of charms")]).await;
    hive.evolve("sort").await.unwrap();
    let summary = hive.colony.meta().revise_strategy().await.unwrap().summary;
    assert!(summary.contains("Strategy 3 is cheaper and no worse"), "{summary}");
}

#[tokio::test]
async fn a_revision_that_gains_nothing_stays_out_and_each_attempt_is_stricter() {
    let hive = thrifty().await;
    let study = hive.colony.meta().reflect_on_strategy().await.unwrap();
    let race = study.race.unwrap();
    assert!(race.candidate_spend.tokens < race.baseline_spend.tokens, "finding nothing for less is no merit");
    assert_eq!((race.verdict, race.attempt, live(&hive).await), (Verdict::Inconclusive, 1, 1));
    let calls = hive.answered().len();
    hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert_eq!(hive.answered().len(), calls, "Meta waits for fresh rounds");
    assert_eq!(hive.colony.strategy_racer().race(2, &[]).await.unwrap().attempt, 2);
}

#[tokio::test]
async fn meta_cannot_get_past_its_constraints() {
    let step = |name: &str| json!({ "parameter": name, "step": "double" });
    let revisions = [
        (
            json!({ "steps": [step("rungs"), step("variants")], "edits": [add("reflect.md", "A."), add("reflect.md", "B.")] }),
            "at most 3 changes",
        ),
        (json!({ "steps": [step("budget.evolution.calls")] }), "cannot set"),
        (json!({ "edits": [add("strategy.toml", "[gate]")] }), "cannot edit"),
        (json!({ "edits": [add("../hivewright.toml", "improvement = 0")] }), "cannot edit"),
        (json!({ "grader": "lenient" }), "not a revision"),
        (json!({ "edits": [add("policy.rhai", "loop {}")] }), "Too many operations"),
        (json!({ "edits": [add("revise.md", "Anything goes.")] }), "lists revise_prompt"),
        (json!({ "steps": [] }), "changes nothing"),
    ];
    let mut hive = stuck(world).await;
    hive.forbid("revise_prompt");
    for (revision, cause) in revisions {
        hive.rescript(writes(revision));
        let study = hive.colony.meta().revise_strategy().await.unwrap();
        assert!(study.summary.contains(cause), "{}", study.summary);
        assert!(hive.colony.store().audit(1).await.unwrap()[0].reason.contains(cause));
    }
    assert_eq!(hive.colony.store().strategies(10).await.unwrap().len(), 1);
}

#[tokio::test]
async fn meta_waits_for_enough_rounds_and_can_be_switched_off() {
    let mut hive = stuck(learns).await;
    for (enabled, patience) in [(true, 2), (false, 1)] {
        hive.colony.settings_mut().meta.enabled = enabled;
        hive.colony.settings_mut().meta.patience = NonZeroU8::new(patience).unwrap();
        assert_eq!(hive.colony.meta().reflect_on_strategy().await.unwrap().spend.calls, 0);
    }
}

#[tokio::test]
async fn a_new_script_does_not_race_until_a_person_approves() {
    let revision = json!({ "edits": [add("policy.rhai", "private fn spare() { 1 }"), add("reflect.md", "Think of charms.")] });
    for (approved, version) in [(true, 2), (false, 1)] {
        let hive = stuck(writes(revision.clone())).await;
        let colony = &hive.colony;
        let study = hive.colony.meta().reflect_on_strategy().await.unwrap();
        assert_eq!((state(&study), study.spend.calls), (Some(CandidateState::AwaitingApproval), 1));
        assert!(colony.strategy_racer().race(2, &[]).await.is_err());
        assert!(
            colony.store().override_strategy(2, "trust me", Expected::default(), &Actor::Meta).await.is_err()
        );

        let asked = colony.store().pending_approvals(10).await.unwrap().remove(0);
        assert!(asked.summary.contains("+private fn spare"));
        assert!(colony.store().answer_strategy(&asked, &person()).await.is_err(), "nobody has answered yet");
        colony.queen().answer(&asked.id, approved, &person(), "test").await.unwrap();
        colony.meta().reflect_on_strategy().await.unwrap();
        assert_eq!(live(&hive).await, version);
    }
}

#[tokio::test]
async fn a_script_that_fails_on_real_work_loses_its_race() {
    let find = "fn failures(failures) {";
    let edit = json!({ "file": "policy.rhai", "find": find, "replace": format!("{find} if failures.len() in 2..60 {{ loop {{}} }}") });
    let mut hive = stuck(writes(json!({ "edits": [edit] }))).await;
    hive.colony.settings_mut().meta.approve_scripts = false;
    let study = hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert_eq!(state(&study), Some(CandidateState::Rejected), "{}", study.summary);
}

#[tokio::test]
async fn an_interrupted_race_pays_for_nothing_twice() {
    let whole = stuck(learns).await;
    whole.colony.meta().reflect_on_strategy().await.unwrap();
    let hive = stuck(learns).await;
    hive.rescript(failing_after(200, learns));
    assert!(hive.colony.meta().reflect_on_strategy().await.is_err());
    hive.rescript(learns);
    hive.colony.meta().reflect_on_strategy().await.unwrap();
    assert_eq!((live(&hive).await, hive.answered().len()), (2, whole.answered().len()));
}

#[tokio::test]
async fn a_race_with_too_small_a_budget_uses_up_no_attempt() {
    let mut hive = stuck(learns).await;
    let store = hive.colony.store().clone();
    let new = edited(&[("State general rules", "Think of charms")]).unwrap();
    meta::propose(&store, &hive.colony.settings().meta, &new, meta::Extent::Step, "test", &person())
        .await
        .unwrap();
    for calls in [4, 30, 30] {
        hive.colony.settings_mut().budgets.evolution.calls = Some(calls);
        let before = hive.answered().len();
        let race = hive.colony.strategy_racer().race(2, &[]).await.unwrap();
        assert!(race.summary.contains("counts as no attempt"), "{}", race.summary);
        assert_eq!(race.spend.calls as usize, hive.answered().len() - before);
    }
    assert_eq!(store.strategy(2).await.unwrap().state, CandidateState::Proposed);
    hive.colony.settings_mut().budgets.evolution.calls = Some(800);
    let race = hive.colony.strategy_racer().race(2, &[]).await.unwrap();
    assert_eq!((race.verdict, race.attempt), (Verdict::Passed, 1));
}

#[tokio::test]
async fn the_study_is_left_to_the_server_whose_round_began_first() {
    let hive = stuck(learns).await;
    let store = hive.colony.store();
    let round = store.queue_operation(OperationKind::Round, "sort", &Actor::Scout).await.unwrap();
    let lease = store.claim_operation(&round.id, None, "elsewhere/server").await.unwrap().unwrap();
    assert_eq!(hive.colony.meta().reflect_on_strategy().await.unwrap().spend.calls, 0);
    store.finish_operation(&lease, Ok(Value::Null)).await.unwrap();
    assert_eq!(
        state(&hive.colony.meta().reflect_on_strategy().await.unwrap()),
        Some(CandidateState::Promoted)
    );
}

#[tokio::test]
async fn a_round_whose_process_stopped_after_it_is_not_paid_for_again() {
    let hive = stuck(learns).await;
    let store = hive.colony.store();
    let spent = async || hive.colony.store().spent(&hivewright_colony::today()).await.unwrap();
    let round = store.queue_operation(OperationKind::Round, "sort", &Actor::Scout).await.unwrap();
    let done = hivewright_store::LastRound {
        at: jiff::Timestamp::now(),
        fruitless: 1,
        note: "Nothing better.".into(),
    };
    store.set_last_round("sort", &done).await.unwrap();
    let before = spent().await;
    let runner = hive.colony.operations();
    runner.run(runner.claim_next().await.unwrap().unwrap()).await.unwrap();
    assert_eq!(store.operation(&round.id).await.unwrap().result["summary"], "Nothing better.");
    assert_eq!(spent().await, before);
}

#[tokio::test]
async fn long_prompts_cannot_push_a_script_out_of_the_question_about_it() {
    let hive = Hive::new(0, world).await;
    let store = hive.colony.store();
    let mut texts = meta::Strategy::default().texts();
    texts[1] = "a\n".repeat(8000);
    texts[2] = "b\n".repeat(8000);
    texts[3] += "private fn spare() { 1 }";
    let new = meta::Strategy::parse(texts.each_ref().map(String::as_str)).unwrap();
    meta::propose(store, &hive.colony.settings().meta, &new, meta::Extent::Step, "test", &person())
        .await
        .unwrap();
    assert!(store.pending_approvals(1).await.unwrap()[0].summary.contains("+private fn spare"));
}
