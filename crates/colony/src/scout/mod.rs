//! Scout: takes in tasks, picks their skill, and patrols for what has been forgotten or goes badly.

mod choose;
mod draft;
mod intake;
mod patrol;

pub use intake::{Scout, TaskRequest};
pub use patrol::{Patrol, patrol};
