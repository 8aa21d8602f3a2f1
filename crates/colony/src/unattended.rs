//! The loop that needs nobody: when a skill has enough new evidence, a round of evolution, and then a canary.

use hivewright_core::feedback::APPROVING_SCORE;
use hivewright_core::gate::Verdict;
use hivewright_core::lifecycle::Conflict;
use hivewright_core::signals::SignalWeights;
use hivewright_store::{Actor, LastRound, Operation, OperationKind, Store, StoreError, Version};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::budget::Accounts;
use crate::evolution::{Evolution, OnPass};
use crate::planner::Target;
use crate::queen::Report;
use crate::{Error, Eval, LoopSettings, Result, Toolbox, refits};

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

/// Runs the loop's rounds, and the long operations that people ask the server for.
pub struct OperationRunner<'a> {
    pub(crate) store: &'a Store,
    pub(crate) settings: &'a LoopSettings,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) evolution: Evolution<'a>,
    pub(crate) eval: Eval<'a>,
}

impl OperationRunner<'_> {
    /// Queues a round for each skill that is due one, and says whether any was.
    pub async fn queue_rounds(&self) -> Result<bool> {
        let Status { paused, skills, .. } = status(self.store, self.settings).await?;
        let is_short = !self.accounts.have_some_to_spare().await?;
        let due: Vec<_> =
            skills.into_iter().filter(|skill| skill.waiting_for.is_none() && !paused && !is_short).collect();
        for skill in &due {
            self.store.queue_operation(OperationKind::Round, &skill.skill, &Actor::Scout).await?;
        }
        Ok(!due.is_empty())
    }

    /// Queues a new fit for each student that is due one.
    pub async fn queue_refits(&self) -> Result<()> {
        for skill in self.store.skills_with_students().await? {
            if refits::is_due(self.store, self.settings, &self.store.live_version(&skill).await?).await?
                && !self.store.is_paused().await?
                && self.accounts.have_some_to_spare().await?
            {
                self.store.queue_operation(OperationKind::Refit, &skill, &Actor::Scout).await?;
            }
        }
        Ok(())
    }

    /// Carries out the oldest operation that is queued, or whose process has died or gone silent. False if there is none.
    pub async fn run_next(&self) -> Result<bool> {
        let process = self.toolbox.process().await?;
        let paused = self.store.is_paused().await?;
        for operation in self.store.open_operations().await? {
            // This process runs one at a time, so one that it still holds was dropped when the store failed.
            let gone = operation.owner.as_deref().filter(|owner| process.may_take_from(owner));
            if !self.must_wait(&operation, paused).await?
                && let Some(lease) = self.store.claim_operation(&operation.id, gone, &process.owner()).await?
            {
                let outcome = match self.store.fenced(&lease, Box::pin(self.perform(&operation))).await? {
                    Err(error @ Error::Store(StoreError::Database(_))) => return Err(error),
                    outcome => outcome.map_err(|error| error.to_string()),
                };
                self.store.finish_operation(&lease, outcome).await?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn must_wait(&self, operation: &Operation, paused: bool) -> Result<bool> {
        match operation.kind {
            OperationKind::Round | OperationKind::Refit if paused => Ok(true),
            OperationKind::Round | OperationKind::Refit | OperationKind::Evolve => {
                self.evolution.locks.is_taken(&operation.subject).await
            }
            OperationKind::Eval | OperationKind::Replay => Ok(false),
        }
    }

    /// Each is boxed: held inline, they are copied into every frame above, and overflow a debug build's stack.
    async fn perform(&self, Operation { kind, subject, created_at, .. }: &Operation) -> Result<Value> {
        Ok(match kind {
            OperationKind::Eval => Box::pin(self.eval.run(subject, None)).await?.abridged(),
            OperationKind::Evolve => {
                json!(Box::pin(self.evolution.round(subject, OnPass::Report)).await?.report)
            }
            OperationKind::Replay => {
                json!(Box::pin(self.evolution.replayer.replay(&subject.clone().into())).await?)
            }
            OperationKind::Round => json!(Box::pin(self.loop_round(subject, *created_at)).await?),
            OperationKind::Refit => json!(Box::pin(self.refit(subject)).await?),
        })
    }

    /// `None` if the student has gone since the refit was queued.
    async fn refit(&self, skill: &str) -> Result<Option<Report>> {
        let live = self.store.live_version(skill).await?;
        let Some((student, promise)) = refits::promising_student(self.store, &live).await? else {
            return Ok(None);
        };
        // Noted first, so that a fit which fails waits for more answers too.
        let known = self.store.student_record(skill, &student).await?.known_rows;
        self.store.note_fit(skill, &student, known).await?;
        tracing::info!("{skill} has enough new answers, so its student is fitted again");
        let report = self.evolution.refit(skill, &student, promise).await?.report;
        tracing::info!("{skill}: {}", report.summary);
        Ok(Some(report))
    }

    async fn loop_round(&self, skill: &str, queued_at: Timestamp) -> Result<Report> {
        let at = Timestamp::now();
        let last = self.store.last_round(skill).await?.unwrap_or_default();
        // Its process stopped after the round itself, which is not to be paid for twice.
        if last.at >= queued_at {
            return Ok(Report { skill: skill.to_owned(), summary: last.note, ..Report::default() });
        }
        tracing::info!("{skill} has enough new evidence, so Worm looks for a better version");
        let report = self.evolution.round(skill, OnPass::RollOut).await.map(|outcome| outcome.report);
        // Neither says anything about the skill.
        if matches!(
            report,
            Err(Error::Store(StoreError::Database(_)) | Error::Conflict(Conflict::RoundUnderWay { .. }))
        ) {
            return report;
        }
        let passed = report.as_ref().is_ok_and(|report| report.verdict == Some(Verdict::Passed));
        let note = match &report {
            Ok(report) => report.summary.clone(),
            Err(Error::Invalid(why)) => {
                format!("{why}. Worm learns only from feedback by [server] trusted_role or above.")
            }
            Err(error) => error.to_string(),
        };
        tracing::info!("{skill}: {note}");
        let fruitless = if passed { 0 } else { last.fruitless + 1 };
        self.store.set_last_round(skill, &LastRound { at, fruitless, note }).await?;
        if report.is_ok() {
            // The round stands, whatever comes of Meta's look at the record.
            match self.evolution.meta.reflect_on_strategy().await {
                Ok(study) => tracing::info!("{}", study.summary),
                Err(error) => tracing::warn!("Meta could not study the strategy: {error}"),
            }
        }
        report
    }
}
