//! `candidate`.

use clap::Subcommand;
use hivewright_colony::queen;
use hivewright_core::CandidateId;
use hivewright_core::candidate::CandidateState;
use hivewright_core::text::word;
use hivewright_store::Candidate;
use serde_json::json;

use super::evolve::{Limits, reported};
use super::screen::{local_time, table};
use super::{Context, Output, Result};

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the latest candidates
    List {
        /// Only this skill's
        #[arg(long, value_name = "NAME")]
        skill: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Show a candidate's diff and evidence
    Show { id: String },
    /// Run a candidate beside the live version on held-out cases
    Replay {
        id: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// Give a validated candidate a slice of the server's traffic
    Canary {
        id: String,
        /// Start it without a replay that passed, for this reason; only a person can then promote it
        #[arg(long = "override", value_name = "REASON")]
        override_reason: Option<String>,
    },
    /// Approve a validated candidate and make it live
    Promote {
        id: String,
        /// Promote it without proof, for this reason; the version is marked unproven
        #[arg(long = "override", value_name = "REASON")]
        override_reason: Option<String>,
    },
    /// Turn a candidate down and end its canary; Worm will not propose it again
    Reject {
        id: String,
        /// Why, for the audit log
        #[arg(long, default_value = "no reason given", hide_default_value = true)]
        reason: String,
    },
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let store = &context.store;
        match self {
            Self::List { skill, limit } => {
                let candidates = store.candidates(skill.as_deref(), limit).await?;
                let row = |candidate: &Candidate| {
                    let base = format!("{} v{}", candidate.skill, candidate.base_version);
                    let (id, author) = (candidate.id.to_string(), candidate.author.clone());
                    [id, local_time(candidate.created_at), word(&candidate.state), base, author]
                };
                let empty = "No candidates yet. `hivewright evolve SKILL` looks for one.";
                let text =
                    table(["id", "proposed", "state", "follows", "by"], candidates.iter().map(row), empty);
                Ok(Output::new(&candidates, text))
            }
            Self::Show { id } => reported(queen::report(store, &id.into()).await),
            Self::Replay { id, limits } => reported(limits.colony(context)?.replay(&id.into()).await),
            Self::Canary { id, override_reason } => reported(
                queen::start_canary(store, &id.into(), override_reason.as_deref(), &context.person).await,
            ),
            Self::Promote { id, override_reason } => {
                let id = CandidateId::from(id);
                let live = queen::promote(store, &id, override_reason.as_deref(), &context.person).await?;
                let (name, version, standing) = (&live.name, live.version, live.standing);
                let json = json!({ "id": id, "state": CandidateState::Promoted, "skill": name, "version": version, "standing": standing });
                let text = format!(
                    "{name} version {version} is live, {}. To undo: hivewright skill rollback {name}",
                    word(&standing)
                );
                Ok(Output::new(json, text))
            }
            Self::Reject { id, reason } => {
                let id = CandidateId::from(id);
                store.decide(&id, CandidateState::Rejected, &context.person, &reason).await?;
                Ok(Output::new(store.candidate(&id).await?, format!("{id} is rejected.")))
            }
        }
    }
}
