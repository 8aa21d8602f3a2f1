//! Scout: takes in tasks, picks their skill, and patrols for what has been forgotten or goes badly.

mod choose;
mod draft;
mod episode_arms;
mod intake;
mod patrol;

pub(crate) use episode_arms::EpisodeArms;
pub use intake::{Scout, TaskRequest};
pub use patrol::{Patrol, patrol};
