//! Turning a request into a task: its skill, its version, and its arm in a canary.

use hivewright_core::brief::Brief;
use hivewright_core::canary::{Arm, Policy};
use hivewright_core::task::{Assignment, Handling, Origin, Task, TaskStatus, Work};
use hivewright_core::{Digest, TaskId, invalid};
use hivewright_store::{Claim, Routes, Store, StoreError};
use tokio::sync::Notify;

use super::choose::{Choice, Chooser};
use super::episode_arms::EpisodeArms;
use crate::budget::Accounts;
use crate::library::GENERAL;
use crate::{Error, Library, Models, Result, Toolbox};

/// A request for a task.
#[derive(Debug, Clone, Default)]
pub struct TaskRequest {
    pub brief: Brief,
    /// Without one, Scout picks.
    pub skill: Option<String>,
    pub handling: Handling,
    /// Deliver to a new folder under `handling.out`, named after the task.
    pub own_folder: bool,
}

#[derive(Clone, Copy)]
pub struct Scout<'a> {
    pub(crate) store: &'a Store,
    pub(crate) library: &'a Library,
    pub(crate) models: &'a Models,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) accounts: Accounts<'a>,
    pub(crate) canary: &'a Policy,
    pub(crate) episode_arms: &'a EpisodeArms,
    /// Wakes this process's idle Workers.
    pub(crate) queued: &'a Notify,
}

impl Scout<'_> {
    /// Leaves a task in the queue for a Worker.
    pub async fn enqueue(&self, request: TaskRequest) -> Result<Task> {
        self.enqueue_from(request, Origin::default()).await
    }

    /// The same, for live traffic, which takes part in its skill's canary.
    pub async fn enqueue_from(&self, request: TaskRequest, origin: Origin) -> Result<Task> {
        let task = self.prepare(request, origin).await?;
        if !task.awaits_skill {
            return self.queue(&task).await.map(|()| task);
        }
        // It is stored before the choice is paid for. If this process stops meanwhile, a Worker makes the choice.
        let owner = self.toolbox.process().await?.owner();
        let Some(claim) = self.store.submit(&task, Some(&owner)).await? else { return Ok(task) };
        let lease = claim.lease.clone();
        let choose = async {
            let claim = self.assign(claim).await?;
            let status = if claim.task.status.has_ended() { claim.task.status } else { TaskStatus::Queued };
            Ok(self
                .store
                .hand_back(&claim, Task { status, ..claim.task.clone() }, Default::default())
                .await?)
        };
        let chosen = self.store.holding(&lease, Box::pin(choose)).await;
        self.queued.notify_one();
        match chosen.unwrap_or_else(|lapsed| Err(lapsed.into())) {
            Err(Error::Store(StoreError::ClaimLapsed)) => Ok(self.store.task(&task.id).await?),
            other => other,
        }
    }

    /// Picks the skill of a claimed task that has none. If that fails, the task is returned as failed, and not stored.
    pub(crate) async fn assign(&self, mut claim: Claim) -> Result<Claim> {
        let task = &mut claim.task;
        if !std::mem::take(&mut task.awaits_skill) {
            return Ok(claim);
        }
        let chooser = Chooser { store: self.store, library: self.library, model: &self.models.scout };
        let choose = async {
            let Choice { skill, reason, used } =
                chooser.choose(&task.brief.input, &self.accounts.of_task(task)).await?;
            let mut chosen = Task { skill, reason, choosing: used, ..task.clone() };
            self.route(&mut chosen, &self.store.routes().await?).await.map(|_| chosen)
        };
        match choose.await {
            Ok(chosen) => claim.task = chosen,
            Err(error @ Error::Store(_)) => return Err(error),
            Err(error) => {
                task.status = TaskStatus::Failed;
                task.work.error = Some(error.to_string());
                task.work.cost_usd = self.store.spent(task.id.as_str()).await?.usd;
                return Ok(claim);
            }
        }
        self.store.assign_skill(&claim).await?;
        Ok(claim)
    }

    /// Stores a prepared task, and wakes a Worker for it.
    pub(crate) async fn queue(&self, task: &Task) -> Result<()> {
        self.store.submit(task, None).await?;
        self.queued.notify_one();
        Ok(())
    }

    /// A task that is ready to be queued.
    pub(crate) async fn prepare(&self, request: TaskRequest, origin: Origin) -> Result<Task> {
        let mut task = self.draft(request, origin).await?;
        self.route(&mut task, &self.store.routes().await?).await?;
        Ok(task)
    }

    /// A task with no version yet. The store is not used.
    pub(crate) async fn draft(
        &self,
        TaskRequest { brief, skill, mut handling, own_folder }: TaskRequest,
        origin: Origin,
    ) -> Result<Task> {
        if !(1..=5).contains(&handling.priority) {
            return Err(invalid!("a priority is from 1 to 5, not {}", handling.priority).into());
        }
        let id = TaskId::generate();
        handling.out = handling.out.map(|out| if own_folder { out.join(id.as_str()) } else { out });
        if handling.out.is_some() {
            handling.machine = Some(self.toolbox.process().await?.machine.clone());
        }
        let task = Task {
            id,
            status: TaskStatus::Queued,
            reason: if skill.is_some() { "It was named." } else { "" }.to_owned(),
            awaits_skill: skill.is_none(),
            skill: skill.unwrap_or_else(|| GENERAL.to_owned()),
            version: 0,
            choosing: Default::default(),
            model: self.models.worker.name(),
            brief: brief.checked()?,
            handling,
            work: Work { cost_unknown: !self.models.worker.is_priced, ..Work::default() },
            origin,
            deliverables: Vec::new(),
            created_at: jiff::Timestamp::now(),
        };
        Ok(task)
    }

    /// Gives the task its version, and its arm if it is live traffic for a canary. Returns the hash of what it is to run.
    pub(crate) async fn route(&self, task: &mut Task, routes: &Routes) -> Result<Digest> {
        let route = self.library.route(self.store, routes, &task.skill).await?;
        task.skill.clone_from(&route.live.name);
        task.version = route.live.version;
        let is_traffic = task.origin.submitter.is_some() && !task.awaits_skill;
        let Some(canary) = route.canary.as_ref().filter(|_| is_traffic) else {
            return Ok(route.live.digest.clone());
        };
        let key = task.traffic_group().unwrap_or_else(|| task.id.to_string());
        let arm = self.canary.assign(&canary.candidate, canary.widenings, &key);
        let episode = task.origin.episode_key();
        let arm = episode.map_or(arm, |episode| self.episode_arms.settle(&canary.rollout, &episode, arm));
        task.origin.canary =
            Some(Assignment { rollout: canary.rollout.clone(), candidate: canary.candidate.clone(), arm });
        Ok(if arm == Arm::Candidate { &canary.digest } else { &route.live.digest }.clone())
    }
}
