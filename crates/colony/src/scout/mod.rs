//! Scout: takes in tasks, picks their skill, plans them, and patrols for what has been forgotten or goes badly.

mod choose;
mod draft;
mod patrol;
mod plan;

use hivewright_core::brief::Brief;
use hivewright_core::canary::Phase;
use hivewright_core::task::{Assignment, Handling, Origin, Task, TaskStatus, Work};
use hivewright_core::{TaskId, invalid};
pub use patrol::{Patrol, patrol};

use crate::library::GENERAL;
use crate::{Colony, Error, Result};

/// A request for a task.
#[derive(Debug, Clone, Default)]
pub struct Order {
    pub brief: Brief,
    /// Without one, Scout picks.
    pub skill: Option<String>,
    pub handling: Handling,
    /// Deliver to a new folder under `handling.out`, named after the task.
    pub own_folder: bool,
}

impl Colony {
    /// Runs a task until it ends or waits for a person. Its failure is recorded in it rather than returned.
    pub async fn run(&self, order: Order) -> Result<Task> {
        self.run_as(order, |_| {}).await
    }

    /// `adjust` changes the task as it is run here, and not as it is first stored.
    pub(crate) async fn run_as(&self, order: Order, adjust: fn(&mut Task)) -> Result<Task> {
        let owner = self.toolbox.station().await?.owner();
        let task = self.prepare(order, Origin::default()).await?;
        if task.status == TaskStatus::Queued
            && let Some(mut claim) = self.store.submit(&task, Some(&owner)).await?
        {
            adjust(&mut claim.task);
            return self.work(claim).await;
        }
        Ok(task)
    }

    /// Leaves a task in the queue for a Worker.
    pub async fn enqueue(&self, order: Order) -> Result<Task> {
        self.enqueue_from(order, Origin::default()).await
    }

    /// The same, for live traffic, which takes part in its skill's canary.
    pub async fn enqueue_from(&self, order: Order, origin: Origin) -> Result<Task> {
        let task = self.prepare(order, origin).await?;
        if task.status == TaskStatus::Queued {
            self.queue(&task).await?;
        }
        Ok(task)
    }

    /// Stores a prepared task, and wakes a Worker for it.
    pub(crate) async fn queue(&self, task: &Task) -> Result<()> {
        self.store.submit(task, None).await?;
        self.memory.queued.notify_one();
        Ok(())
    }

    /// A task that is ready to be queued, or one that has failed and is stored as such.
    pub(crate) async fn prepare(
        &self,
        Order { brief, skill, mut handling, own_folder }: Order,
        origin: Origin,
    ) -> Result<Task> {
        if !(1..=5).contains(&handling.priority) {
            return Err(invalid!("a priority is from 1 to 5, not {}", handling.priority).into());
        }
        let id = TaskId::generate();
        handling.out = handling.out.map(|out| if own_folder { out.join(id.as_str()) } else { out });
        if handling.out.is_some() {
            handling.machine = Some(self.toolbox.station().await?.machine.clone());
        }
        let mut task = Task {
            id,
            status: TaskStatus::Queued,
            skill: skill.clone().unwrap_or_else(|| GENERAL.to_owned()),
            version: 0,
            reason: "It was named.".to_owned(),
            choosing: Default::default(),
            model: self.models.worker.client.name().to_string(),
            brief: brief.checked()?,
            handling,
            work: Work::default(),
            origin,
            deliverables: Vec::new(),
            created_at: jiff::Timestamp::now(),
        };
        if skill.is_none() {
            match Box::pin(self.choose(&task)).await {
                Ok(choice) => (task.skill, task.reason, task.choosing) = choice,
                Err(error @ Error::Store(_)) => return Err(error),
                Err(error) => {
                    (task.status, task.reason, task.work.error) =
                        (TaskStatus::Failed, String::new(), Some(error.to_string()))
                }
            }
        }
        task.version = self.library.live_version(&self.store, &task.skill).await?.version;
        if task.status == TaskStatus::Failed {
            self.store.record_task(&task).await?;
        } else if task.origin.submitter.is_some() {
            task.origin.canary = self.assign(&task).await?;
        }
        Ok(task)
    }

    /// The task's arm, if its skill has a canary. It is read afresh each time, so a rollback takes effect at once.
    async fn assign(&self, task: &Task) -> Result<Option<Assignment>> {
        let canary = self.store.canary_of(&task.skill).await?;
        Ok(canary.filter(|canary| canary.phase == Phase::Canary && canary.base_version == task.version).map(
            |canary| {
                let key = task.origin.user.as_deref().unwrap_or(task.id.as_str());
                let arm = self.canary.assign(&canary.candidate, canary.widenings, key);
                Assignment { rollout: canary.id, candidate: canary.candidate, arm }
            },
        ))
    }
}
