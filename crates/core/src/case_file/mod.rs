//! Reading cases from the files that people keep them in, and writing them out again.
//!
//! A file is read as a table. Its `Layout` says where a tool keeps inputs and answers, a `Plan` settles that with
//! the user's flags and the skill's variables, and each row is then read by the plan.

mod advice;
mod braintrust;
mod chat;
mod distinct;
mod export;
mod fine_tuning;
mod langfuse;
mod langsmith;
mod layout;
mod links;
mod listed;
mod logs;
mod openai;
mod own;
mod plan;
mod promptfoo;
pub mod ratings;
mod read;
mod reading;
mod row;
mod turns;

pub use export::{Export, export};
pub use fine_tuning::fine_tuning;
pub use links::{Beside, Linked};
pub use listed::Listed;
pub use plan::Columns;
pub use read::{read, read_beside};
pub use reading::{Reading, Sources, Summary};

pub const MAX_FILE_BYTES: u64 = crate::table::MAX_FILE_BYTES;
