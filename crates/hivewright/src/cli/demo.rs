//! `demo`: the whole path on a bundled skill, through the same functions as the other commands.

use std::time::Instant;

use hivewright_colony::evolution::{OnPass, RoundOutcome};
use hivewright_colony::queen::Report;
use hivewright_colony::{Colony, Error, Settings, Teacher};
use hivewright_core::chat::Constraint;
use hivewright_core::evaluation::Evaluation;
use hivewright_core::skill::Skill;
use hivewright_core::skill::delta::Operator;
use hivewright_core::text::word;
use hivewright_model::Provider;
use hivewright_store::Version;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::terminal::percent;
use super::usage::OWN_MODEL;
use super::{audit, evaluating, report};
use crate::bundled;
use crate::config::Role;

const BASELINE_CASES: usize = 40;
const RESULT_CASES: usize = 300;
const AGREEMENT: f64 = 0.9;
const CALLS_ON_THE_BUILT_IN_MODEL: u64 = 200;
const PAIRS_ON_THE_BUILT_IN_MODEL: usize = 30;
/// The harmful edit names each queue after its team, which reads well and breaks whatever routes by the old names.
const TEAMS: [(&str, &str); 8] = [
    ("billing", "finance"),
    ("delivery", "logistics"),
    ("returns", "warehouse"),
    ("defect", "quality"),
    ("account", "identity"),
    ("bug", "engineering"),
    ("membership", "loyalty"),
    ("presales", "sales"),
];

const OWN_FILE: &str = "\
To do the same with your own prompt and a spreadsheet of examples:

  hivewright skill new my-skill --prompt prompt.txt
  hivewright cases import my-skill examples.xlsx --input Question --expected Answer
  hivewright evolve my-skill --promote
  hivewright distill my-skill --promote";

pub(super) async fn run(context: &Context) -> Result<Output> {
    let started = Instant::now();
    let colony = colony(context)?;
    let store = &context.store;
    let on_pass = OnPass::Promote(&context.person);
    let earlier = store.audit(1).await?.pop().map_or(0, |entry| entry.seq);
    let (skill, first) = install(context).await?;
    let name = &skill.name;
    let messages = bundled::support_messages()?;
    store.import_cases(name, &messages, &context.person, "the demo's model-labelled messages").await?;

    tracing::info!("1/6  The baseline: {name} sorts support messages into eight queues.\n");
    let baseline = colony.eval().run(name, Some(BASELINE_CASES)).await?;
    tracing::info!("{}\n", evaluating::describe(&(&baseline).into()));

    let count = messages.len();
    tracing::info!(
        "2/6  Worm searches half of the {count} messages for a change, and Queen tests it on the other half. \
         Only what passes is promoted.\n"
    );
    let evolved = shown(colony.evolution().round(name, on_pass).await?);

    tracing::info!("3/6  A student learns the labels, and answers in the model's place where it is sure.\n");
    let distilled = match colony.evolution().distill(name, AGREEMENT, Teacher::Labels, on_pass).await {
        // There is no encoder, or it cannot be had.
        Err(error) if context.config.encoder.is_none() || matches!(error, Error::Model(_)) => {
            tracing::info!("This step is left out: {error}\n");
            None
        }
        outcome => Some(shown(outcome?)),
    };

    tracing::info!(
        "4/6  The live version, on messages that neither Worm nor the student has learned from.\n"
    );
    let result = colony.eval().run(name, Some(RESULT_CASES)).await?;
    tracing::info!("{}\n", evaluating::describe(&(&result).into()));

    tracing::info!("5/6  A harmful edit renames every queue after its team, and meets the same test.\n");
    let live = store.live_version(name).await?;
    let harmful =
        store.propose(&live, &renamed(&store.skill(&live.digest).await?), &[], None, &context.person).await?;
    let harmful = colony.replayer().replay(&harmful.id).await?;
    tracing::info!("{}\n", report::describe(&Report { diff: String::new(), ..harmful.clone() }));

    let mut trail = store.audit(20).await?;
    trail.retain(|entry| entry.seq > earlier);
    let chain = audit::verified(&store.verify_audit().await?);
    tracing::info!("6/6  The audit trail.\n\n{}\n{}\n", audit::describe(&trail), chain.text);

    let seconds = started.elapsed().as_secs();
    let is_promoted = live.version != first.version;
    let (outcome, undo) = if is_promoted {
        (outcome(&live, &baseline, &result), format!("\n  hivewright skill rollback {name}"))
    } else {
        (format!("Nothing was promoted, because no gain was proved. {}", evolved.summary), String::new())
    };
    let text = format!(
        "{outcome}\nThe demo took {} min {} s. Try it:\n\n  hivewright run \"My parcel never arrived\" --skill {name}{undo}\n\n{OWN_FILE}\n\n{OWN_MODEL}",
        seconds / 60,
        seconds % 60,
    );
    let json = json!({
        "skill": name, "version": live.version, "promoted": is_promoted, "baseline": baseline, "evolved": evolved,
        "distilled": distilled, "result": result, "harmful": harmful, "audit": trail, "seconds": seconds,
    });
    Ok(Output::new(json, text).failing(chain.failure))
}

/// With a search that is short, and leaves the student to its own step.
fn colony(context: &Context) -> Result<Colony> {
    let mut colony = context.colony()?;
    let Settings { meta, replay, budgets, .. } = colony.settings_mut();
    let mut unused = vec![Operator::Student];
    if context.config.models[&Role::Worker].provider == Provider::Local {
        // The built-in model is slow, and gains nothing from its own reflections.
        unused.extend([Operator::Edit, Operator::Lessons, Operator::FixedExamples]);
        replay.max_pairs = Some(replay.usual_pairs().min(PAIRS_ON_THE_BUILT_IN_MODEL));
        let calls = budgets.evolution.calls.unwrap_or(u64::MAX);
        budgets.evolution.calls = Some(calls.min(CALLS_ON_THE_BUILT_IN_MODEL));
    }
    for operator in unused {
        meta.forbidden.push(word(&operator).try_into()?);
    }
    Ok(colony)
}

/// Prints a round's report, and returns it.
fn shown(RoundOutcome { report, promoted }: RoundOutcome) -> Report {
    let live = promoted.map(|live| format!("\n{} version {} is live.", live.name, live.version));
    tracing::info!("\n{}{}\n", report::describe(&report), live.unwrap_or_default());
    report
}

fn outcome(live: &Version, baseline: &Evaluation, result: &Evaluation) -> String {
    let student =
        result.figures.student.map(|it| format!(" Its student answers {} of them.", percent(it.coverage)));
    format!(
        "{} version {} is live. It scores {} on {} held-out messages, where the first version scored {} on {}.{}",
        live.name,
        live.version,
        percent(result.figures.score),
        result.figures.cases,
        percent(baseline.figures.score),
        baseline.figures.cases,
        student.unwrap_or_default()
    )
}

/// An interrupted demo goes on. A finished one, or a user's own skill of the same name, is left alone.
async fn install(context: &Context) -> Result<(Skill, Version)> {
    let original = bundled::support_triage()?;
    let mut skill = original.clone();
    for copy in 2.. {
        match &context.store.history(&skill.name).await?[..] {
            [] => break,
            [only] if context.store.skill(&only.digest).await? == skill => break,
            _ => skill.name = format!("{}-{copy}", original.name),
        }
    }
    let version = context.store.add_skill(&skill, &[], &context.person).await?;
    Ok((skill, version))
}

fn renamed(skill: &Skill) -> Skill {
    let rename = |text: String, (queue, team): &(&str, &str)| {
        text.replace(&format!("- {queue}:"), &format!("- {team}:"))
    };
    Skill {
        instructions: TEAMS.iter().fold(skill.instructions.clone(), rename),
        output: Some(Constraint::Labels(TEAMS.map(|(_, team)| team.to_owned()).into())),
        ..skill.clone()
    }
}
