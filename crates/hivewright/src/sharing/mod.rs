//! Skills that pass between hives as folders, usually in a git repository.

mod fetch;
mod publish;
mod update;

pub(crate) use self::fetch::{Fetched, fetch};
pub(crate) use self::publish::publish;
pub(crate) use self::update::{Updated, update};
