//! A task is one request to a skill, and feedback is what a person made of the result.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::brief::{Brief, Criterion, Planning};
use crate::budget::{Limit, Usd};
use crate::case::{Case, Recorded, Setup, checked};
use crate::chat::Usage;
use crate::plan::Plan;
use crate::toolkit::Snapshot;
use crate::{Invalid, Score, TaskId, invalid};

/// From this score up, an answer is taken to be the right one.
const APPROVING_SCORE: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Queued,
    Running,
    AwaitingApproval,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    pub model: String,
    #[serde(flatten)]
    pub brief: Brief,
    #[serde(flatten)]
    pub handling: Handling,
    #[serde(flatten)]
    pub work: Work,
    /// Where the files that the task made were written, or else their paths in its workspace.
    pub deliverables: Vec<String>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Used {
    pub usage: Usage,
    pub cost_usd: Usd,
}

/// How a task is to be run, as against what it asks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handling {
    /// From 1 to 5; higher goes first in the queue.
    pub priority: u8,
    pub budget: Limit,
    /// The folder to deliver to.
    pub out: Option<PathBuf>,
    pub overwrite: bool,
    /// The task that this one tries again.
    pub follows: Option<TaskId>,
}

impl Default for Handling {
    fn default() -> Self {
        Self { priority: 3, budget: Limit::default(), out: None, overwrite: false, follows: None }
    }
}

/// What came of a brief.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub output: Option<String>,
    pub error: Option<String>,
    /// The first plan, then each that replaced the rest of one.
    pub plans: Vec<Plan>,
    /// The files that are new or differ from the inputs.
    pub files: Snapshot,
    pub criteria: Vec<Criterion>,
    /// The share of checked criteria that are met, and what it was before any repair.
    pub score: Option<Score>,
    pub first_score: Option<Score>,
    pub repairs: u32,
    /// What analysers had to say.
    pub findings: Vec<String>,
    pub usage: Usage,
    pub cost_usd: Usd,
    /// Time in models and tools.
    pub latency_ms: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub score: Option<Score>,
    pub comment: Option<String>,
    pub expected: Option<String>,
}

impl Feedback {
    pub fn new(score: Option<Score>, comment: Option<&str>, expected: Option<&str>) -> Result<Self, Invalid> {
        let comment = checked("the comment", comment.unwrap_or_default())?;
        let feedback =
            Self { score, comment, expected: checked("the expected answer", expected.unwrap_or_default())? };
        if feedback == Self::default() {
            return Err(invalid!("feedback needs a score, a comment or the expected answer"));
        }
        Ok(feedback)
    }

    /// This feedback, with what `earlier` said where it says nothing.
    pub fn over(self, earlier: Self) -> Self {
        Self {
            score: self.score.or(earlier.score),
            comment: self.comment.or(earlier.comment),
            expected: self.expected.or(earlier.expected),
        }
    }

    /// The case that this feedback makes of `task`, whose calls to the outside world were answered as `recorded`.
    pub fn case(&self, task: &Task, recorded: Recorded) -> Result<Case, Invalid> {
        let Work { output, files, .. } = &task.work;
        let approved =
            task.status == TaskStatus::Succeeded && self.score.is_some_and(|s| s.get() >= APPROVING_SCORE);
        // Where the result is files, the closing words are not the answer.
        let expected =
            self.expected.as_deref().or(output.as_deref().filter(|_| approved && files.is_empty()));
        let low_rating = self.score.filter(|_| !approved).map(|score| {
            let answer = crate::text::one_line(output.as_deref().unwrap_or_default(), 200);
            format!("The answer {answer:?} was rated {} out of 1.", score.get())
        });
        let case = Case::new(&task.brief.goal, expected)?;
        let planning =
            if task.brief.planning == Planning::Skipped { Planning::Skipped } else { Planning::First };
        let setup = Setup { brief: Brief { planning, ..task.brief.clone() }, recorded };
        let is_plain = setup.brief == case.brief() && setup.recorded.is_empty();
        Ok(Case {
            note: self
                .comment
                .clone()
                .or(low_rating)
                .or(self.expected.as_ref().map(|_| "A person gave the right answer.".to_owned())),
            setup: (!is_plain).then(|| Box::new(setup)),
            ..case
        })
    }
}
