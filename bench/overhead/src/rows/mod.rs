//! The measurements. Each prints its figures as it goes, and returns its lines of the closing table.

pub(crate) mod gateway;
pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod local;
mod ratio;
pub(crate) mod replay;
pub(crate) mod skills;
pub(crate) mod student;
pub(crate) mod task;
pub(crate) mod waiting;
