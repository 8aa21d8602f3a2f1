//! A task is one request to a skill.

use std::ops::Not;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::brief::{Brief, Criterion};
use crate::budget::{Limit, Usd};
use crate::canary::{Arm, Failure};
use crate::chat::Usage;
use crate::plan::Plan;
use crate::student::{self, Answerer, PassedOn};
use crate::toolkit::Snapshot;
use crate::trajectory::{self, Entry, Record};
use crate::{CandidateId, RolloutId, Score, TaskId, episode};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Queued,
    Running,
    AwaitingApproval,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Task {
    pub id: TaskId,
    pub status: TaskStatus,
    pub skill: String,
    pub version: u32,
    /// Why this skill.
    pub reason: String,
    /// What choosing it used, which `work` includes once the task has run.
    #[serde(default)]
    pub choosing: Used,
    /// Scout has yet to pick its skill, for which `skill` stands in.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub awaits_skill: bool,
    pub model: String,
    #[serde(flatten)]
    pub brief: Brief,
    #[serde(flatten)]
    pub handling: Handling,
    #[serde(flatten)]
    pub work: Work,
    #[serde(flatten)]
    pub origin: Origin,
    /// Where the files that the task made were written, or else their paths in its workspace.
    pub deliverables: Vec<String>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Used {
    pub usage: Usage,
    pub cost_usd: Usd,
}

/// Where a task came from, and what a canary made of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Origin {
    /// The name of the token that submitted it. Only such tasks are live traffic.
    pub submitter: Option<String>,
    /// The application's name for its end user.
    pub user: Option<String>,
    /// The application's name for the conversation or the agent's run that this is one call of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub episode: Option<String>,
    pub canary: Option<Assignment>,
}

/// A task's place in a canary. On the candidate's arm it ran the candidate, and not its `version`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Assignment {
    pub rollout: RolloutId,
    pub candidate: CandidateId,
    pub arm: Arm,
}

impl Origin {
    /// The candidate that served the task, if one did.
    pub fn candidate(&self) -> Option<&CandidateId> {
        self.canary.as_ref().filter(|canary| canary.arm == Arm::Candidate).map(|canary| &canary.candidate)
    }

    pub fn episode_key(&self) -> Option<String> {
        Some(episode::key(self.submitter.as_deref()?, self.episode.as_deref()?))
    }
}

impl Task {
    /// Takes what came of its brief.
    pub fn set_work(&mut self, work: Work) {
        if work.is_students() {
            student::MODEL_NAME.clone_into(&mut self.model);
        }
        self.work = work;
    }

    /// Takes the tokens and time that its trajectory shows. `charged` is its account's total.
    pub fn count_used(&mut self, records: &[Record], charged: Usd) {
        let work = &mut self.work;
        work.usage = self.choosing.usage;
        for record in records {
            if let Entry::Reply(reply) = &record.entry {
                work.usage += reply.usage;
            }
        }
        work.latency_ms = records.iter().map(|record| record.entry.elapsed_ms()).sum();
        work.cost_usd = charged;
    }

    /// Takes those, and its plans and files, for a task that ends with no Worker to say.
    pub fn salvage(&mut self, records: &[Record], charged: Usd) {
        self.count_used(records, charged);
        let work = &mut self.work;
        let mut attempt = 1;
        let mut plans = Vec::new();
        let mut files = Snapshot::new();
        for Record { lane, entry, .. } in records {
            match entry {
                Entry::Plan { plan } => plans.push(plan.clone()),
                Entry::Observation(seen) if !seen.changes.0.is_empty() => {
                    if std::mem::replace(&mut attempt, trajectory::attempt_of(lane)) != attempt {
                        files.clear();
                    }
                    seen.changes.apply_to(&mut files);
                }
                _ => {}
            }
        }
        files.retain(|path, file| self.brief.input.files.get(path) != Some(file));
        if plans.len() > work.plans.len() {
            work.plans = plans;
        }
        self.deliverables = files.keys().cloned().collect();
        work.files = files;
    }

    /// What a canary keeps on one arm and counts once: the end user, or else the episode, or else the conversation.
    /// `None` for a request that stands alone.
    pub fn traffic_group(&self) -> Option<String> {
        let named = self.origin.user.clone().or_else(|| self.origin.episode_key());
        named.or_else(|| Some(self.brief.input.opening()?.to_string()))
    }
}

impl Work {
    pub fn is_students(&self) -> bool {
        self.answered_by == Some(Answerer::Student)
    }
}

impl TaskStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

/// How a task is to be run, as against what it asks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Handling {
    /// From 1 to 5; higher goes first in the queue.
    pub priority: u8,
    pub budget: Limit,
    /// The folder to deliver to.
    #[schema(value_type = Option<String>)]
    pub out: Option<PathBuf>,
    /// The machine that has that folder. A Worker on another leaves the files in the store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    pub overwrite: bool,
    /// The task that this one tries again.
    pub follows: Option<TaskId>,
}

impl Default for Handling {
    fn default() -> Self {
        Self {
            priority: 3,
            budget: Limit::default(),
            out: None,
            machine: None,
            overwrite: false,
            follows: None,
        }
    }
}

/// What came of a brief.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Work {
    pub output: Option<String>,
    /// Who gave the output. Tasks from before there were students have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<Answerer>,
    /// Why the version's student did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed_on: Option<PassedOn>,
    pub error: Option<String>,
    /// What a canary holds against the version. A spent daily budget is not, and an error that a fallback hid is.
    pub failure: Option<Failure>,
    /// The first plan, then each that replaced the rest of one.
    pub plans: Vec<Plan>,
    /// The files that are new or differ from the inputs.
    #[schema(value_type = std::collections::BTreeMap<String, crate::toolkit::Attachment>)]
    pub files: Snapshot,
    pub criteria: Vec<Criterion>,
    /// The share of checked criteria that are met, and what it was before any repair.
    pub score: Option<Score>,
    pub first_score: Option<Score>,
    pub repairs: u32,
    /// The attempts that were made after the first.
    #[serde(skip_serializing_if = "is_zero")]
    pub fresh_attempts: u32,
    /// The calls that a person did not allow.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    /// Why a success may not be one: what was denied, what could not be checked, and what was not met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// What analysers had to say.
    pub findings: Vec<String>,
    /// Variables that nothing filled, and values that filled nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub usage: Usage,
    /// What its budget was charged, which includes calls that failed and may have been billed.
    pub cost_usd: Usd,
    /// A model that it called has no price, so it may have cost more.
    #[serde(skip_serializing_if = "Not::not")]
    pub cost_unknown: bool,
    /// Time in models, tools and checks.
    pub latency_ms: u64,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
