//! Hivewright runs LLM skills, improves them from feedback, and proves each improvement before it ships.
//!
//! The supported interface is the `hivewright` command.

mod bundled;
mod cli;
mod config;
mod files;
mod setup;

pub use cli::main;
