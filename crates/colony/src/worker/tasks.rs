//! Taking a stored task to its end.

use std::collections::BTreeSet;
use std::sync::Arc;

use hivewright_core::TaskId;
use hivewright_core::canary::Failure;
use hivewright_core::candidate::CandidateState;
use hivewright_core::skill::Prompter;
use hivewright_core::task::{Task, TaskStatus};
use hivewright_store::{Claim, StoreError};

use super::job::Job;
use super::lane::Mode;
use crate::purse::Purse;
use crate::toolbox::is_light;
use crate::{Colony, Error, Result};

const MAX_RESUMED: u32 = 10_000;

impl Colony {
    /// Finishes the tasks that were running on this machine when their process ended.
    pub async fn resume(&self) -> Result<Vec<Task>> {
        let station = self.toolbox.station().await?;
        let mut tasks = Vec::new();
        for job in self.store.jobs(TaskStatus::Running, MAX_RESUMED).await? {
            if let Some(owner) = job.owner.filter(|owner| station.has_died(owner))
                && let Some(claim) = self.store.claim(&job.task, Some(&owner), &station.owner()).await?
            {
                match self.work(claim).await {
                    Err(error @ Error::CannotResume(_)) => tracing::warn!("{}: {error}", job.task),
                    ended => tasks.push(ended?),
                }
            }
        }
        Ok(tasks)
    }

    /// Lets any Worker take the tasks that were running on this machine when their process ended.
    pub async fn free_orphans(&self) -> Result<()> {
        let station = self.toolbox.station().await?;
        let jobs = self.store.jobs(TaskStatus::Running, MAX_RESUMED).await?;
        let owners: BTreeSet<String> = jobs.into_iter().filter_map(|job| job.owner).collect();
        for owner in owners {
            if station.has_died(&owner) {
                self.store.end_leases(&owner).await?;
            }
        }
        Ok(())
    }

    /// Runs a task whose Worker has gone silent, or else the next in the queue, if there is one.
    pub async fn work_next(&self) -> Result<Option<Task>> {
        match self.claim_next().await? {
            Some(claim) => self.work(claim).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn claim_next(&self) -> Result<Option<Claim>> {
        Ok(self.store.claim_next(&self.toolbox.station().await?.owner()).await?)
    }

    /// Whether a task can never keep its thread busy for long.
    pub async fn is_light(&self, task: &Task) -> bool {
        self.analysers.is_empty()
            && self.version_for(task).await.is_ok_and(|version| is_light(&task.brief, version.skill()))
    }

    /// Runs one queued task, unless another process has taken it.
    pub async fn work_on(&self, id: &TaskId) -> Result<Task> {
        match self.store.claim(id, None, &self.toolbox.station().await?.owner()).await? {
            Some(claim) => self.work(claim).await,
            None => Ok(self.store.task(id).await?),
        }
    }

    /// A failure of the work is recorded in the task. One of the store is returned, and the task goes on when its
    /// lease has lapsed.
    pub async fn work(&self, claim: Claim) -> Result<Task> {
        let id = claim.task.id.clone();
        let lease = claim.lease.clone();
        let run = async {
            let claim = self.reassigned(claim).await?;
            Ok(self.store.hand_back(&claim, self.run_claimed(&claim).await?).await?)
        };
        match self.store.holding(&lease, Box::pin(run)).await.unwrap_or_else(|lapsed| Err(lapsed.into())) {
            Err(Error::Store(StoreError::ClaimLapsed)) => Ok(self.store.task(&id).await?),
            other => other,
        }
    }

    /// A task keeps the version or candidate that it was given, whatever has been promoted since.
    pub(crate) async fn version_for(&self, task: &Task) -> Result<Arc<Prompter>> {
        let digest = match task.origin.candidate() {
            Some(candidate) => self.store.candidate(candidate).await?.digest,
            None => self.version(&task.skill, task.version).await?.digest.clone(),
        };
        self.ready(&digest).await
    }

    /// A task that waited in the queue while its candidate or version was withdrawn goes to the live version instead.
    async fn reassigned(&self, mut claim: Claim) -> Result<Claim> {
        let task = &mut claim.task;
        let version = self.version(&task.skill, task.version).await?;
        if let Some(id) = task.origin.candidate().or(version.candidate.as_ref())
            && matches!(
                self.store.candidate(id).await?.state,
                CandidateState::RolledBack | CandidateState::Rejected
            )
            && self.store.trajectory(&task.id).await?.is_empty()
        {
            task.origin.canary = None;
            task.version = self.store.live_version(&task.skill).await?.version;
            self.store.amend(&claim).await?;
        }
        Ok(claim)
    }

    async fn run_claimed(&self, claim: &Claim) -> Result<Task> {
        let mut task = claim.task.clone();
        let skill = self.version_for(&claim.task).await?;
        task.model =
            skill.skill().model.clone().unwrap_or_else(|| self.models.worker.client.name().to_string());
        let purse = Purse::of_task(self, &task);
        let past = if claim.is_first() { Vec::new() } else { self.store.trajectory(&task.id).await? };
        let mode = Mode::Live { claim, past };
        let (draft, result) = Job::new(self, &purse, &claim.task.brief, &skill, mode).run().await;
        task.work = draft.work;
        task.work.usage += task.choosing.usage;
        task.work.cost_usd.0 += task.choosing.cost_usd.0;
        match result {
            Err(Error::Waiting) => {
                // One of several attempts runs without its folder, but whoever finishes it later is to deliver.
                task.handling.out = self.store.task(&task.id).await?.handling.out;
                return Ok(Task { status: TaskStatus::AwaitingApproval, ..task });
            }
            Err(error @ (Error::Store(_) | Error::CannotResume(_))) => return Err(error),
            Err(error) => {
                (task.work.failure, task.work.error) = (error.failure(&task), Some(error.to_string()))
            }
            Ok(()) => task.work.failure = task.work.error.as_ref().map(|_| Failure::Error),
        }
        // A failed task's files are delivered too: they may be nearly right. But they replace nothing.
        task.deliverables = task.work.files.keys().cloned().collect();
        let here = &self.toolbox.station().await?.machine;
        if let Some(out) = &task.handling.out
            && task.handling.machine.as_ref().is_none_or(|machine| machine == here)
        {
            match super::deliver(
                &self.store,
                &task,
                out,
                task.handling.overwrite && task.work.error.is_none(),
            )
            .await
            {
                Ok(paths) => task.deliverables = paths,
                Err(error) => {
                    task.work.error =
                        Some(format!("{error}; get the files with `hivewright task deliver {} DIR`", task.id))
                }
            }
        }
        Ok(Task {
            status: if task.work.error.is_none() { TaskStatus::Succeeded } else { TaskStatus::Failed },
            ..task
        })
    }
}
