//! Hivewright's rules as plain data and pure functions. Nothing here does IO or waits.

pub mod agent;
pub mod brief;
pub mod budget;
pub mod canary;
pub mod candidate;
pub mod case;
pub mod case_file;
pub mod chat;
pub mod check_output;
pub mod clusters;
pub mod content;
pub mod digits;
pub mod doubt;
pub mod edit;
pub mod episode;
pub mod evaluation;
pub mod evidence;
mod example;
pub mod excerpt;
pub mod feedback;
pub mod gate;
pub mod grader;
pub mod grouping;
mod id;
pub mod input;
pub mod judge;
pub mod keywords;
pub mod lifecycle;
mod marks;
pub mod media;
pub mod openai;
pub mod openai_media;
pub mod personal;
pub mod pheromone;
pub mod plan;
pub mod reasoning;
pub mod regression;
pub mod retrieval;
mod score;
pub mod search;
pub mod sheet;
pub mod signals;
pub mod skill;
pub mod student;
mod table;
pub mod task;
pub mod template;
pub mod test_files;
pub mod text;
mod text_file;
pub mod toolkit;
pub mod trajectory;

pub use id::{
    ApprovalId, CandidateId, Digest, EvaluationId, EvolutionId, ImportId, OperationId, ReplayId, RolloutId,
    TaskId,
};
pub use score::Score;
pub use table::{Grid, dates, numbers};
pub use text_file::{decode, parse_toml};

/// Input that breaks a rule. The message names the cause and, where there is one, the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Builds an [`Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Invalid(format!($($message)*)) };
}
