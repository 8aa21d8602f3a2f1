//! The binary as users run it, against a scripted model server on loopback.
#![allow(clippy::unwrap_used)]

mod case_files;
mod curation;
mod durability;
mod graders;
mod guides;
mod inputs;
mod journey;
mod learning;
mod limits;
mod links;
mod meta;
mod mistakes;
mod scout;
#[path = "../support/mod.rs"]
mod support;
mod watch;
mod work;
