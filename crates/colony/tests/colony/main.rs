//! The roles together, on a real store and a scripted model.
#![allow(clippy::unwrap_used)]

mod archive;
mod evolve;
mod groups;
mod hive;
mod iterate;
mod learning;
mod meta;
mod patrol;
mod replay;
mod rules;
mod run;
mod sizes;
mod steps;
mod strategy;
