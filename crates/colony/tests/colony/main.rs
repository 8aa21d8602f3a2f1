//! The roles together, on a real store and a scripted model.
#![allow(clippy::unwrap_used)]

mod evolve;
mod hive;
mod replay;
mod run;
