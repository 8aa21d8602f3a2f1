//! `demo`: the whole path on a bundled skill, through the same functions as the other commands.

use std::time::Instant;

use hivewright_colony::evolution::{OnPass, RoundOutcome};
use hivewright_colony::queen::Report;
use hivewright_core::chat::Constraint;
use hivewright_core::skill::Skill;
use hivewright_store::Version;
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::usage::OWN_MODEL;
use super::{audit, evaluating, report};
use crate::bundled;

const BASELINE_CASES: usize = 100;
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
  hivewright evolve my-skill --promote";

pub(super) async fn run(context: &Context) -> Result<Output> {
    let started = Instant::now();
    let colony = context.colony()?;
    let store = &context.store;
    let earlier = store.audit(1).await?.pop().map_or(0, |entry| entry.seq);
    let (skill, version) = install(context).await?;
    let name = &skill.name;
    let messages = bundled::support_messages()?;
    store.import_cases(name, &messages, &context.person, "the demo's model-labelled messages").await?;

    tracing::info!("1/5  The baseline: {name} sorts support messages into eight queues.\n");
    let baseline = colony.eval().run(name, Some(BASELINE_CASES)).await?;
    tracing::info!("{}\n", evaluating::describe(&(&baseline).into()));

    let count = messages.len();
    tracing::info!(
        "2/5  Worm searches half of the {count} messages for a change, and Queen tests it on the other half.\n"
    );
    let RoundOutcome { report: evolved, promoted } =
        colony.evolution().round(name, OnPass::Promote(&context.person)).await?;
    tracing::info!("\n{}\n", report::describe(&evolved));

    tracing::info!("3/5  Only a validated candidate is promoted.\n");
    let outcome = match &promoted {
        Some(live) => format!("{name} version {} is live. {}", live.version, evolved.summary),
        None => format!("Nothing was promoted, because no gain was proved. {}", evolved.summary),
    };
    tracing::info!("{outcome}\n");

    tracing::info!("4/5  A harmful edit renames every queue after its team, and meets the same test.\n");
    let live = promoted.as_ref().unwrap_or(&version);
    let harmful =
        store.propose(live, &renamed(&store.skill(&live.digest).await?), &[], None, &context.person).await?;
    let harmful = colony.replayer().replay(&harmful.id).await?;
    tracing::info!("{}\n", report::describe(&Report { diff: String::new(), ..harmful.clone() }));

    let mut trail = store.audit(20).await?;
    trail.retain(|entry| entry.seq > earlier);
    let chain = audit::verified(&store.verify_audit().await?);
    tracing::info!("5/5  The audit trail.\n\n{}\n{}\n", audit::describe(&trail), chain.text);

    let seconds = started.elapsed().as_secs();
    let undo =
        if promoted.is_some() { format!("\n  hivewright skill rollback {name}") } else { String::new() };
    let text = format!(
        "{outcome}\nThe demo took {} min {} s. Try it:\n\n  hivewright run \"My parcel never arrived\" --skill {name}{undo}\n\n{OWN_FILE}\n\n{OWN_MODEL}",
        seconds / 60,
        seconds % 60,
    );
    let json = json!({
        "skill": name, "version": live.version, "promoted": promoted.is_some(),
        "baseline": baseline, "evolved": evolved, "harmful": harmful, "audit": trail, "seconds": seconds,
    });
    Ok(Output::new(json, text).failing(chain.failure))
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
