//! Running the loop's rounds, and the long operations that people ask the server for.

use std::collections::HashMap;
use std::time::Duration;

use hivewright_core::gate::Verdict;
use hivewright_core::lifecycle::Conflict;
use hivewright_core::{CandidateId, OperationId};
use hivewright_store::{Actor, LastRound, Lease, Operation, OperationKind, Store, StoreError};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::budget::Accounts;
use crate::evolution::{Evolution, OnPass};
use crate::progress::STAGE;
use crate::queen::Report;
use crate::unattended::{Status, status};
use crate::{Error, Eval, LoopSettings, Result, Teacher, Toolbox, refits};

/// Progress is stored no more often than this.
const PROGRESS_EVERY: Duration = Duration::from_millis(500);

/// The operations that this process is running. The store cannot tell those from one that was dropped midway.
#[derive(Default)]
pub(crate) struct Running(Mutex<HashMap<OperationId, OperationKind>>);

/// An operation that this process has taken, and is to run.
pub struct Claimed<'a> {
    operation: Operation,
    lease: Lease,
    running: &'a Running,
}

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        self.running.0.lock().remove(&self.operation.id);
    }
}

fn is_unattended(kind: OperationKind) -> bool {
    matches!(kind, OperationKind::Round | OperationKind::Refit)
}

pub struct OperationRunner<'a> {
    pub(crate) store: &'a Store,
    pub(crate) settings: &'a LoopSettings,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) evolution: Evolution<'a>,
    pub(crate) eval: Eval<'a>,
    pub(crate) running: &'a Running,
}

impl<'a> OperationRunner<'a> {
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

    /// Takes the oldest operation that is queued, or whose process has died or gone silent. Only one caller in a process
    /// may look at a time.
    pub async fn claim_next(&self) -> Result<Option<Claimed<'a>>> {
        let process = self.toolbox.process().await?;
        let paused = self.store.is_paused().await?;
        for operation in self.store.open_operations().await? {
            // One that this process holds and is not running was dropped when the store failed.
            let gone = operation.owner.as_deref().filter(|owner| process.may_take_from(owner));
            if !self.must_wait(&operation, paused).await?
                && let Some(lease) = self.store.claim_operation(&operation.id, gone, &process.owner()).await?
            {
                self.running.0.lock().insert(operation.id.clone(), operation.kind);
                return Ok(Some(Claimed { operation, lease, running: self.running }));
            }
        }
        Ok(None)
    }

    pub async fn run(&self, claimed: Claimed<'_>) -> Result<()> {
        let Claimed { operation, lease, .. } = &claimed;
        let (stage, mut stages) = watch::channel(None);
        let work = self.store.fenced(lease, STAGE.scope(stage, Box::pin(self.perform(operation))));
        let show_progress = async {
            while stages.changed().await.is_ok() {
                let latest = stages.borrow_and_update().clone();
                if let Some(stage) = latest {
                    // The work itself finds out if the store has failed.
                    drop(self.store.set_operation_progress(lease, &stage).await);
                }
                tokio::time::sleep(PROGRESS_EVERY).await;
            }
            std::future::pending().await
        };
        let ended = tokio::select! { ended = work => ended, never = show_progress => never };
        let outcome = match ended {
            // It was cancelled, or taken over.
            Err(StoreError::ClaimLapsed) => return Ok(()),
            Err(error) => return Err(error.into()),
            Ok(Err(error @ Error::Store(StoreError::Database(_)))) => return Err(error),
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
        };
        Ok(self.store.finish_operation(lease, outcome).await?)
    }

    /// What it has paid for is kept, and a later round goes on from there. The loop waits for new evidence first.
    pub async fn cancel(&self, id: &OperationId, person: &Actor) -> Result<Operation> {
        let operation = self.store.operation(id).await?;
        if operation.kind == OperationKind::Round && !operation.status.has_ended() {
            let last = self.store.last_round(&operation.subject).await?.unwrap_or_default();
            let cancelled = LastRound { at: Timestamp::now(), note: "It was cancelled.".to_owned(), ..last };
            self.store.set_last_round(&operation.subject, &cancelled).await?;
        }
        Ok(self.store.cancel_operation(id, person).await?)
    }

    async fn must_wait(&self, operation: &Operation, paused: bool) -> Result<bool> {
        // The loop takes one skill at a time, which leaves room for what people ask for.
        let is_in_the_way = |(id, kind): (&OperationId, &OperationKind)| {
            *id == operation.id || (is_unattended(*kind) && is_unattended(operation.kind))
        };
        if self.running.0.lock().iter().any(is_in_the_way) || (paused && is_unattended(operation.kind)) {
            return Ok(true);
        }
        match operation.kind {
            OperationKind::Round | OperationKind::Refit | OperationKind::Evolve | OperationKind::Distill => {
                self.evolution.locks.is_taken(&operation.subject).await
            }
            // The round may be replaying this very candidate.
            OperationKind::Replay => {
                let candidate = self.store.candidate(&operation.subject.clone().into()).await?;
                self.evolution.locks.is_taken(&candidate.skill).await
            }
            OperationKind::Eval | OperationKind::Compare => Ok(false),
        }
    }

    /// Each is boxed: held inline, they are copied into every frame above, and overflow a debug build's stack.
    async fn perform(
        &self,
        Operation { kind, subject, arguments, created_at, .. }: &Operation,
    ) -> Result<Value> {
        let candidate = CandidateId::from(subject.clone());
        Ok(match kind {
            OperationKind::Eval => Box::pin(self.eval.run(subject, None)).await?.abridged(),
            OperationKind::Evolve => {
                json!(Box::pin(self.evolution.round(subject, OnPass::Report)).await?.report)
            }
            OperationKind::Replay => json!(Box::pin(self.evolution.replayer.replay(&candidate)).await?),
            OperationKind::Round => json!(Box::pin(self.loop_round(subject, *created_at)).await?),
            OperationKind::Refit => json!(Box::pin(self.refit(subject)).await?),
            OperationKind::Distill => {
                let agreement = arguments["agreement"].as_f64().unwrap_or(f64::NAN);
                json!(
                    Box::pin(self.evolution.distill(subject, agreement, Teacher::Both, OnPass::Report))
                        .await?
                        .report
                )
            }
            OperationKind::Compare => {
                let margin = self.evolution.replayer.settings.rules.quality_margin;
                json!(Box::pin(self.eval.beside_live(&candidate, margin)).await?)
            }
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
