//! The queue, and a Worker's hold on the task that it runs.

use std::sync::atomic::Ordering;

use hivewright_core::pheromone::{OLDEST_EVERY, Pheromone, base_strength};
use hivewright_core::task::{Task, TaskStatus};
use hivewright_core::text::word;
use hivewright_core::{Score, TaskId, invalid};
use jiff::Timestamp;
use serde::Serialize;

use crate::sql::{Connection, Row, query};
use crate::{Actor, Lease, Result, Steps, Store, approvals, spend, tallies, tasks, trajectories};

/// A task that has outlived this many Workers is probably what ended them.
const MOST_LAPSES: i64 = 5;

/// The right to work on a task. It lapses when the task is cancelled or claimed again.
#[derive(Debug, Clone)]
pub struct Claim {
    pub task: Task,
    pub lease: Lease,
}

impl Claim {
    /// Nobody has held the task before, so it has no trajectory.
    pub fn is_first(&self) -> bool {
        self.lease.fence == 1
    }
}

/// A task that has not ended.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Job {
    pub task: TaskId,
    pub skill: String,
    pub status: TaskStatus,
    pub owner: Option<String>,
    pub strength: f64,
    pub queued_at: Timestamp,
}

async fn trail(connection: &mut Connection, skill: &str) -> Result<Pheromone> {
    let stored = query("SELECT pheromone FROM trails WHERE skill = $1").bind(skill);
    Ok(Pheromone(stored.fetch_optional(connection).await?.map_or(Ok(0), |row| row.number(0))?))
}

/// A new job's pheromone, from its priority, its skill's trail and the load.
async fn first_pheromone(connection: &mut Connection, task: &Task) -> Result<Pheromone> {
    let waiting =
        "SELECT COUNT(*) FROM (SELECT 1 FROM jobs WHERE state = 'queued' AND skill = $1 LIMIT 100) AS few";
    let waiting = query(waiting).bind(&task.skill).fetch_number(connection).await?;
    let trail = trail(connection, &task.skill).await?.strength(task.created_at);
    Ok(Pheromone::deposit(base_strength(task.handling.priority, trail, waiting as usize), task.created_at))
}

/// A task that ends with no Worker to say how, with the plans, files and cost that it has come to.
async fn salvaged(connection: &mut Connection, id: &TaskId, status: TaskStatus) -> Result<Task> {
    let mut task = Task { status, ..tasks::load(connection, id).await? };
    let records = trajectories::load(connection, id, 0).await?;
    task.salvage(&records, spend::total(connection, id.as_str()).await?.usd);
    Ok(task)
}

/// Passes a rating on to the skill's trail, and to the task's own pheromone if it is still waiting.
pub(crate) async fn reward(
    connection: &mut Connection,
    task: &Task,
    score: Score,
    earlier: Option<Score>,
    weight: f64,
) -> Result<()> {
    let rewarded = |pheromone: Pheromone| pheromone.rewarded(score, earlier, weight, Timestamp::now()).0;
    let on_trail = rewarded(trail(connection, &task.skill).await?);
    let upsert = "INSERT INTO trails (skill, pheromone) VALUES ($1, $2)
                  ON CONFLICT (skill) DO UPDATE SET pheromone = $2";
    query(upsert).bind(&task.skill).bind(on_trail).execute(connection).await?;
    tallies::mark_trail(connection, &task.skill, on_trail).await?;
    let own = query("SELECT pheromone FROM jobs WHERE task_id = $1").bind(task.id.as_str());
    if let Some(own) = own.fetch_optional(connection).await? {
        let update = query("UPDATE jobs SET pheromone = $1 WHERE task_id = $2");
        update.bind(rewarded(Pheromone(own.number(0)?))).bind(task.id.as_str()).execute(connection).await?;
    }
    Ok(())
}

/// Locks a task's job, if it has one, and returns its state. Whoever changes a task does this first.
pub(crate) async fn lock(connection: &mut Connection, id: &TaskId) -> Result<Option<TaskStatus>> {
    let lock = query("SELECT state FROM jobs WHERE task_id = $1 {lock}").bind(id.as_str());
    lock.fetch_optional(connection).await?.map(|row| row.word("state")).transpose()
}

/// Stores `task`, and brings its job into line with its status. Any claim on it lapses.
pub(crate) async fn release(connection: &mut Connection, task: &Task) -> Result<()> {
    tasks::update(connection, task).await?;
    let id = task.id.as_str();
    if matches!(task.status, TaskStatus::Queued | TaskStatus::AwaitingApproval) {
        let update = query("UPDATE jobs SET state = $2, owner = NULL, fence = fence + 1 WHERE task_id = $1");
        update.bind(id).bind(word(&task.status)).execute(connection).await?;
        return Ok(());
    }
    query("DELETE FROM jobs WHERE task_id = $1").bind(id).execute(connection).await?;
    approvals::withdraw(connection, id).await
}

impl Store {
    /// Claims a job that `from` holds, or a queued one if `from` is `None`.
    async fn take(
        &self,
        tx: &mut Connection,
        id: &TaskId,
        from: Option<&str>,
        owner: &str,
    ) -> Result<Option<Claim>> {
        let update = "UPDATE jobs SET state = 'running', owner = $2, fence = fence + 1, lease_until = {clock} + $4
                      WHERE task_id = $1 AND state <> 'awaiting_approval' AND COALESCE(owner, '') = $3 RETURNING fence";
        let update = query(update).bind(id.as_str()).bind(owner).bind(from.unwrap_or_default());
        let Some(row) = update.bind(self.lease_micros()).fetch_optional(tx).await? else { return Ok(None) };
        let task = Task { status: TaskStatus::Running, ..tasks::load(tx, id).await? };
        tasks::update(tx, &task).await?;
        let lease = Lease { table: ["jobs", "task_id"], id: id.to_string(), fence: row.number("fence")? };
        Ok(Some(Claim { task, lease }))
    }

    /// Takes a job from a Worker that has stopped, or fails it if that keeps happening. `job` is its locked row.
    async fn take_lapsed(&self, tx: &mut Connection, job: &Row, owner: &str) -> Result<Option<Claim>> {
        let id: TaskId = job.text("task_id")?;
        if job.number::<i64>("lapses")? + 1 < MOST_LAPSES {
            query("UPDATE jobs SET lapses = lapses + 1 WHERE task_id = $1")
                .bind(id.as_str())
                .execute(tx)
                .await?;
            return self.take(tx, &id, job.maybe_text::<String>("owner")?.as_deref(), owner).await;
        }
        let mut task = salvaged(tx, &id, TaskStatus::Failed).await?;
        task.work.error = Some(format!(
            "{MOST_LAPSES} Workers in turn stopped, or could not go on, while they held this task; their logs say why"
        ));
        release(tx, &task).await?;
        Ok(None)
    }

    /// Claims a job whose lease has lapsed.
    async fn take_over(&self, tx: &mut Connection, owner: &str) -> Result<Option<Claim>> {
        let lapsed =
            "SELECT task_id, owner, lapses FROM jobs WHERE state = 'running' AND lease_until < {clock}
                      LIMIT 1 {lock or skip}";
        while let Some(job) = query(lapsed).fetch_optional(tx).await? {
            if let Some(claim) = self.take_lapsed(tx, &job, owner).await? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    /// Claims the queued job with the strongest pheromone or, on this process's every fourth claim, the oldest.
    async fn take_queued(&self, tx: &mut Connection, owner: &str) -> Result<Option<Claim>> {
        let pick = if (self.process.claims.load(Ordering::Relaxed) + 1).is_multiple_of(OLDEST_EVERY) {
            "SELECT task_id FROM jobs WHERE state = 'queued' ORDER BY queued_at LIMIT 1 {lock or skip}"
        } else {
            "SELECT task_id FROM jobs WHERE state = 'queued' ORDER BY pheromone DESC LIMIT 1 {lock or skip}"
        };
        let Some(row) = query(pick).fetch_optional(tx).await? else { return Ok(None) };
        self.process.claims.fetch_add(1, Ordering::Relaxed);
        self.take(tx, &row.text("task_id")?, None, owner).await
    }

    /// Queues a task. With an `owner`, it is claimed in the same transaction.
    pub async fn submit(&self, task: &Task, owner: Option<&str>) -> Result<Option<Claim>> {
        let mut tx = self.begin().await?;
        let pheromone = first_pheromone(&mut tx, task).await?;
        tasks::insert(&mut tx, task).await?;
        let insert = "INSERT INTO jobs (task_id, skill, state, fence, pheromone, queued_at)
                      VALUES ($1, $2, 'queued', 0, $3, $4)";
        let insert = query(insert).bind(task.id.as_str());
        insert
            .bind(&task.skill)
            .bind(pheromone.0)
            .bind(task.created_at.as_microsecond())
            .execute(&mut tx)
            .await?;
        let claim = match owner {
            Some(owner) => self.take(&mut tx, &task.id, None, owner).await?,
            None => None,
        };
        tx.commit().await?;
        Ok(claim)
    }

    /// Claims a task whose Worker has gone silent, or else the next in the queue.
    pub async fn claim_next(&self, owner: &str) -> Result<Option<Claim>> {
        let mut tx = self.begin().await?;
        let claim = match self.take_over(&mut tx, owner).await? {
            None => self.take_queued(&mut tx, owner).await?,
            lapsed => lapsed,
        };
        tx.commit().await?;
        Ok(claim)
    }

    /// Ends the leases of a process that is known to have died.
    pub async fn end_leases(&self, owner: &str) -> Result<()> {
        let update = query("UPDATE jobs SET lease_until = 0 WHERE state = 'running' AND owner = $1");
        update.bind(owner).write_to(self).await.map(drop)
    }

    /// Whether there is a task to claim. It only reads.
    pub async fn has_work(&self) -> Result<bool> {
        let select = "SELECT 1 WHERE EXISTS (SELECT 1 FROM jobs WHERE state = 'queued')
                      OR EXISTS (SELECT 1 FROM jobs WHERE state = 'running' AND lease_until < {clock})";
        Ok(query(select).fetch_optional(&mut self.pool()).await?.is_some())
    }

    /// Claims one task: from an owner that has died, or from the queue. `None` if another got there first.
    pub async fn claim(&self, id: &TaskId, from: Option<&str>, owner: &str) -> Result<Option<Claim>> {
        let mut tx = self.begin().await?;
        let claim = match from {
            None => self.take(&mut tx, id, None, owner).await?,
            Some(gone) => {
                let held =
                    query("SELECT task_id, owner, lapses FROM jobs WHERE task_id = $1 AND owner = $2 {lock}");
                match held.bind(id.as_str()).bind(gone).fetch_optional(&mut tx).await? {
                    Some(job) => self.take_lapsed(&mut tx, &job, owner).await?,
                    None => None,
                }
            }
        };
        tx.commit().await?;
        Ok(claim)
    }

    /// Up to `limit` jobs with this status, the oldest first.
    pub async fn jobs(&self, status: TaskStatus, limit: u32) -> Result<Vec<Job>> {
        let select = query("SELECT * FROM jobs WHERE state = $1 ORDER BY queued_at LIMIT $2");
        let job = |row: &Row| {
            Ok(Job {
                task: row.text("task_id")?,
                skill: row.text("skill")?,
                status,
                owner: row.maybe_text("owner")?,
                strength: Pheromone(row.number("pheromone")?).strength(Timestamp::now()),
                queued_at: row.time("queued_at")?,
            })
        };
        select
            .bind(word(&status))
            .bind(i64::from(limit))
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(job)
            .collect()
    }

    /// The oldest `limit` queued jobs, the strongest first.
    pub async fn queue(&self, limit: u32) -> Result<Vec<Job>> {
        let mut queued = self.jobs(TaskStatus::Queued, limit).await?;
        queued.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        Ok(queued)
    }

    pub async fn count_jobs(&self, status: TaskStatus) -> Result<u64> {
        let count = query("SELECT COUNT(*) FROM jobs WHERE state = $1").bind(word(&status));
        Ok(count.fetch_number(&mut self.pool()).await? as u64)
    }

    /// A transaction in which the claim is known to hold.
    async fn begin_claimed(&self, claim: &Claim) -> Result<Connection> {
        let mut tx = self.begin().await?;
        claim.lease.check(&mut tx).await?;
        Ok(tx)
    }

    /// Adds to the claimed task's trajectory.
    pub async fn append(&self, claim: &Claim, steps: Steps) -> Result<()> {
        let mut tx = self.begin_claimed(claim).await?;
        trajectories::append(&mut tx, &claim.task.id, steps).await?;
        tx.commit().await
    }

    /// Stores a change that the claim's holder has made to its task.
    pub async fn amend(&self, claim: &Claim) -> Result<()> {
        let mut tx = self.begin_claimed(claim).await?;
        tasks::update(&mut tx, &claim.task).await?;
        tx.commit().await
    }

    /// The same, where the change is that Scout has picked the task's skill.
    pub async fn assign_skill(&self, claim: &Claim) -> Result<()> {
        let task = &claim.task;
        let mut tx = self.begin_claimed(claim).await?;
        let update = query("UPDATE tasks SET skill = $2 WHERE id = $1").bind(task.id.as_str());
        update.bind(&task.skill).execute(&mut tx).await?;
        let pheromone = first_pheromone(&mut tx, task).await?;
        let update =
            query("UPDATE jobs SET skill = $2, pheromone = $3 WHERE task_id = $1").bind(task.id.as_str());
        update.bind(&task.skill).bind(pheromone.0).execute(&mut tx).await?;
        tasks::update(&mut tx, task).await?;
        tx.commit().await
    }

    /// Stores a claimed task's `last` steps, and how it ended or that it waits. If its questions are already answered,
    /// it is queued.
    pub async fn hand_back(&self, claim: &Claim, mut task: Task, last: Steps) -> Result<Task> {
        let mut tx = self.begin_claimed(claim).await?;
        trajectories::append(&mut tx, &task.id, last).await?;
        let pending =
            query("SELECT 1 FROM approvals WHERE task_id = $1 AND state = 'pending'").bind(task.id.as_str());
        if task.status == TaskStatus::AwaitingApproval && pending.fetch_optional(&mut tx).await?.is_none() {
            task.status = TaskStatus::Queued;
        }
        release(&mut tx, &task).await?;
        tx.commit().await?;
        Ok(task)
    }

    /// `task` with what it has used so far, which its own row holds only once a Worker has handed it back.
    pub async fn with_use_so_far(&self, mut task: Task) -> Result<Task> {
        if !task.status.has_ended() {
            let records = self.trajectory(&task.id).await?;
            let charged = spend::total(&mut self.pool(), task.id.as_str()).await?.usd;
            task.count_used(&records, charged);
        }
        Ok(task)
    }

    pub async fn cancel_task(&self, id: &TaskId, actor: &Actor) -> Result<Task> {
        let mut change = self.begin_audited().await?;
        let is_open = lock(&mut change.tx, id).await?.is_some();
        let found = tasks::load(&mut change.tx, id).await?;
        if !is_open {
            return Err(invalid!("{id} has already ended as {}", word(&found.status)).into());
        }
        let reason = format!("it was {}", word(&found.status));
        let task = salvaged(&mut change.tx, id, TaskStatus::Cancelled).await?;
        release(&mut change.tx, &task).await?;
        change.commit(actor, "task.cancel", id.as_str(), &reason).await?;
        Ok(task)
    }
}
