//! A task is one request to a skill, and feedback is what a person made of the result.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::budget::Usd;
use crate::case::{Case, checked};
use crate::chat::Usage;
use crate::{Invalid, Score, TaskId, invalid};

/// From this score up, an answer is taken to be the right one.
const APPROVING_SCORE: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub status: TaskStatus,
    pub goal: String,
    pub skill: String,
    pub version: u32,
    pub model: String,
    pub output: Option<String>,
    pub error: Option<String>,
    /// The files that the task made. A single model call makes none.
    pub deliverables: Vec<String>,
    pub usage: Usage,
    pub cost_usd: Usd,
    pub latency_ms: u64,
    pub created_at: Timestamp,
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

    /// The case that this feedback makes of `task`.
    pub fn case(&self, task: &Task) -> Result<Case, Invalid> {
        let approved =
            task.status == TaskStatus::Succeeded && self.score.is_some_and(|s| s.get() >= APPROVING_SCORE);
        let expected = self.expected.as_deref().or(task.output.as_deref().filter(|_| approved));
        let low_rating = self.score.filter(|_| !approved).map(|score| {
            let answer = crate::text::one_line(task.output.as_deref().unwrap_or_default(), 200);
            format!("The answer {answer:?} was rated {} out of 1.", score.get())
        });
        Ok(Case { note: self.comment.clone().or(low_rating), ..Case::new(&task.goal, expected)? })
    }
}
