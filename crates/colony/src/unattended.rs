//! The loop that needs nobody: when a skill has enough new evidence for its next round of evolution.

use hivewright_core::feedback::APPROVING_SCORE;
use hivewright_core::signals::SignalWeights;
use hivewright_store::{LastRound, OperationKind, Store, Version};
use serde::Serialize;
use utoipa::ToSchema;

use crate::planner::Target;
use crate::{LoopSettings, Result};

/// With fewer poor results than this there is nothing to learn from.
const LEAST_POOR: u32 = 3;
/// Each round in a row that validates nothing doubles the evidence that the next waits for, this many times at most.
const MOST_DOUBLINGS: u32 = 5;

#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = LoopStatus)]
pub struct Status {
    pub paused: bool,
    pub skills: Vec<SkillStatus>,
    /// How much a task counts towards a round, by what gave it its score.
    pub weights: SignalWeights,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct SkillStatus {
    pub skill: String,
    /// What the next round waits for. With nothing, it is due.
    pub waiting_for: Option<String>,
    pub last_round: Option<LastRound>,
}

pub async fn status(store: &Store, settings: &LoopSettings) -> Result<Status> {
    let mut skills = Vec::new();
    let open = store.open_operations().await?;
    let weights = store.signal_weights().await?;
    for live in
        store.live_versions().await?.into_iter().filter(|live| Target::of(&live.name) == Target::Skill)
    {
        let last_round = store.last_round(&live.name).await?;
        let waiting_for =
            if open.iter().any(|open| open.kind != OperationKind::Eval && open.subject == live.name) {
                Some("the evolution that is under way".to_owned())
            } else {
                waiting_for(store, settings, &weights, &live, last_round.clone().unwrap_or_default()).await?
            };
        skills.push(SkillStatus { skill: live.name, waiting_for, last_round });
    }
    Ok(Status { paused: store.is_paused().await?, skills, weights })
}

async fn waiting_for(
    store: &Store,
    settings: &LoopSettings,
    weights: &SignalWeights,
    live: &Version,
    last: LastRound,
) -> Result<Option<String>> {
    if let Some(canary) = store.canary_of(&live.name).await? {
        return Ok(Some(format!("the decision on {}", canary.candidate)));
    }
    let rollback = store
        .rollback_page(Some(&live.name), None, 1)
        .await?
        .items
        .pop()
        .and_then(|rollout| rollout.incident);
    let since = rollback.map_or(last.at, |incident| incident.at.max(last.at));
    let needed = settings.min_feedback.max(1).saturating_mul(1 << last.fruitless.min(MOST_DOUBLINGS));
    let scored = store.scored_since(live, since, SignalWeights::most_tasks_for(needed)).await?;
    let evidence = scored.iter().map(|(signal, _)| weights.of(*signal)).sum::<f64>().round() as u32;
    let poor = scored.iter().filter(|(_, score)| score.get() < APPROVING_SCORE).count() as u32;
    Ok(match needed.saturating_sub(evidence) {
        0 if poor >= LEAST_POOR.min(needed) => None,
        0 => Some("results that fall short".to_owned()),
        more => Some(format!("{more} more scored tasks")),
    })
}
