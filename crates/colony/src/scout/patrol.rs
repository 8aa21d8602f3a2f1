//! A look over recent work for what needs a person's attention. It needs no model.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::brief::{Brief, CriterionStatus};
use hivewright_core::feedback::Feedback;
use hivewright_core::input::Input;
use hivewright_core::pheromone::TIME_TO_LIVE_SECONDS;
use hivewright_core::task::{Handling, Origin, Task, TaskStatus};
use hivewright_core::text::one_line;
use hivewright_core::{TaskId, invalid};
use hivewright_store::{Job, Store};
use jiff::Timestamp;
use serde::Serialize;

use super::intake::{Scout, TaskRequest};
use crate::Result;

/// How many of the latest tasks a patrol reads, so that its cost does not grow with history.
const WINDOW: u32 = 500;
const POOR_SCORE: f64 = 0.5;
const CLUSTER_SIZE: usize = 3;
/// A task that has been running, or waiting for a person, this long has been forgotten.
const STALE_SECONDS: i64 = 24 * 3600;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Patrol {
    pub forgotten: Vec<Job>,
    pub clusters: Vec<Cluster>,
    pub recommendations: Vec<Recommendation>,
}

/// Poor results of one skill's live version that have one cause.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Cluster {
    pub skill: String,
    pub cause: String,
    pub tasks: Vec<TaskId>,
}

/// A task worth trying again, known by the id of the one that it would follow.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Recommendation {
    pub id: TaskId,
    pub goal: String,
    pub why: String,
    #[serde(skip)]
    request: TaskRequest,
    /// The new task repeats an end user's words, so it must go when they are forgotten.
    #[serde(skip)]
    user: Option<String>,
}

pub async fn patrol(store: &Store, now: Timestamp) -> Result<Patrol> {
    let mut forgotten = Vec::new();
    let waits = [
        (TaskStatus::Queued, TIME_TO_LIVE_SECONDS),
        (TaskStatus::Running, STALE_SECONDS),
        (TaskStatus::AwaitingApproval, STALE_SECONDS),
    ];
    for (status, seconds) in waits {
        let jobs = store.jobs(status, WINDOW).await?;
        forgotten
            .extend(jobs.into_iter().filter(|job| now.as_second() - job.queued_at.as_second() > seconds));
    }
    let live: BTreeMap<String, u32> =
        store.live_versions().await?.into_iter().map(|live| (live.name, live.version)).collect();
    let tasks = store.rated_tasks(WINDOW).await?;
    let followed: BTreeSet<&TaskId> =
        tasks.iter().filter_map(|(task, _)| task.handling.follows.as_ref()).collect();
    let mut groups = BTreeMap::<_, Vec<TaskId>>::new();
    let mut recommendations = Vec::new();
    for (task, feedback) in &tasks {
        let Some(cause) = cause(task, feedback.as_ref()) else { continue };
        let is_current = live.get(&task.skill) == Some(&task.version);
        if is_current {
            groups.entry((task.skill.clone(), cause)).or_default().push(task.id.clone());
        }
        if !followed.contains(&task.id) {
            recommendations.extend(recommend(task, feedback.as_ref(), is_current));
        }
    }
    let clusters = groups.into_iter().filter(|(_, tasks)| tasks.len() >= CLUSTER_SIZE);
    Ok(Patrol {
        forgotten,
        clusters: clusters.map(|((skill, cause), tasks)| Cluster { skill, cause, tasks }).collect(),
        recommendations,
    })
}

/// What was poor about a result, in words that like results share.
fn cause(task: &Task, feedback: Option<&Feedback>) -> Option<String> {
    let unmet = task.work.criteria.iter().find(|criterion| criterion.status == CriterionStatus::Unmet);
    match (feedback.and_then(|feedback| feedback.score), &task.work.error, unmet) {
        (Some(score), ..) => (score.get() < POOR_SCORE).then(|| "rated poorly".to_owned()),
        (None, Some(_), Some(unmet)) => Some(format!("not met: {}", one_line(&unmet.text, 60))),
        (None, Some(error), None) => Some(one_line(&error.replace(|c: char| c.is_ascii_digit(), ""), 60)),
        (None, None, _) => None,
    }
}

/// Trying again is worth it only where something is different now.
fn recommend(task: &Task, feedback: Option<&Feedback>, is_current: bool) -> Option<Recommendation> {
    let comment = feedback.and_then(|feedback| feedback.comment.as_deref());
    let why = match comment {
        Some(comment) => format!("A person said: {}", one_line(comment, 100)),
        None if !is_current => {
            format!("It went badly on version {} of {}, which is no longer live.", task.version, task.skill)
        }
        None => return None,
    };
    let lesson = comment.map(|comment| format!("A person said of an earlier attempt: {comment}"));
    let context = task
        .brief
        .input
        .context
        .clone()
        .into_iter()
        .chain(lesson)
        .reduce(|context, lesson| format!("{context}\n\n{lesson}"));
    let request = TaskRequest {
        brief: Brief { input: Input { context, ..task.brief.input.clone() }, ..task.brief.clone() },
        skill: Some(task.skill.clone()),
        handling: Handling { follows: Some(task.id.clone()), overwrite: false, ..task.handling.clone() },
        own_folder: false,
    };
    Some(Recommendation {
        id: task.id.clone(),
        goal: task.brief.input.label(),
        why,
        request,
        user: task.origin.user.clone(),
    })
}

impl Scout<'_> {
    /// Queues the task that a patrol recommends.
    pub async fn accept(&self, id: &TaskId) -> Result<Task> {
        let found = patrol(self.store, Timestamp::now())
            .await?
            .recommendations
            .into_iter()
            .find(|found| found.id == *id);
        let Recommendation { request, user, .. } =
            found.ok_or_else(|| invalid!("{id} is not recommended; `hivewright patrol` shows what is"))?;
        self.enqueue_from(request, Origin { user, ..Origin::default() }).await
    }
}
