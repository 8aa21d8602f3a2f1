//! `watch runbook`.

use std::time::Duration;

use clap::Subcommand;
use hivewright_core::text::word;
use hivewright_store::Actor;
use hivewright_supervisor::{Phase, Supervisor};
use serde_json::json;

use super::status;
use crate::cli::output::{Output, WatchResult};
use crate::cli::terminal::table;

const CHECK_EVERY: Duration = Duration::from_secs(2);

#[derive(Subcommand)]
pub(in crate::cli) enum Command {
    /// List the runbooks, each with its record and its breaker
    List,
    /// Show what a runbook would do about an incident, and run only its dry run
    DryRun { runbook: String, incident: String },
    /// Carry a runbook out for an incident; one of high risk waits for `hivewright approve`
    Run { runbook: String, incident: String },
    /// Close a runbook's breaker
    Reset { runbook: String },
}

impl Command {
    pub(super) async fn run(self, supervisor: &Supervisor, person: &Actor) -> WatchResult {
        match self {
            Self::List => list(supervisor).await,
            Self::DryRun { runbook, incident } => {
                let (plan, impact) =
                    supervisor.plan(&runbook, &supervisor.incident(&incident).await?).await?;
                let tried = supervisor.dry_run(&plan).await;
                let result = tried.as_ref().map(|(Ok(text) | Err(text))| text);
                let said = result
                    .map_or("It has no dry run.".to_owned(), |text| format!("The dry run gave: {text}"));
                let text = format!("{runbook} is of {impact}.\n{plan}\n\n{said}");
                let output = Output::new(json!({ "plan": plan, "impact": impact, "dry_run": result }), text);
                Ok(output.failing(matches!(tried, Some(Err(_))).then(|| "the dry run failed".to_owned())))
            }
            Self::Run { runbook, incident } => {
                let requested =
                    supervisor.request(&runbook, &supervisor.incident(&incident).await?, person).await?;
                let mut action = supervisor.advance(requested).await?;
                // A server may have taken the action up, and then this only follows it.
                while matches!(action.phase, Phase::Running | Phase::RollingBack)
                    || action.phase == Phase::Checking && action.plan.check.is_some()
                {
                    tokio::time::sleep(CHECK_EVERY).await;
                    action = supervisor.advance(action).await?;
                }
                let has_failed = !action.phase.is_open() && action.phase != Phase::Succeeded;
                let failure = has_failed.then(|| format!("the action ended as {}", word(&action.phase)));
                Ok(Output::new(&action, status::action(&action)).failing(failure))
            }
            Self::Reset { runbook } => {
                let record = supervisor.reset_breaker(&runbook, person).await?;
                Ok(Output::new(record, format!("{runbook} may run again.")))
            }
        }
    }
}

async fn list(supervisor: &Supervisor) -> WatchResult {
    let all = supervisor.runbooks().await?;
    let rows = all.iter().map(|one| {
        let worked = one.record.successes;
        let failed = one.record.failures;
        [
            one.name.clone(),
            word(&one.runbook.risk),
            format!("{worked} of {}", worked + failed),
            if one.record.is_breaker_open { "open" } else { "closed" }.to_owned(),
            one.runbook.description.clone(),
        ]
    });
    let none = "There are no runbooks. Declare one under [supervisor.runbooks], or name a shipped one in use_runbooks.";
    Ok(Output::new(&all, table(["RUNBOOK", "RISK", "WORKED", "BREAKER", "DESCRIPTION"], rows, none)))
}
