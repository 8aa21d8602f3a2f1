//! Hivewright runs LLM agents, improves them from feedback, and proves each improvement before it ships.
//!
//! The library is for adding your own [`Tool`]s and [`Analyser`]s. Start with [`Hive`], or `examples/library.rs`.

mod bundled;
mod cli;
mod config;
mod files;
mod hive;
mod server;
mod setup;
mod shift;
mod tokens;
#[cfg(feature = "otel")]
mod traces;
mod versions;

pub use async_trait::async_trait;
#[doc(hidden)]
pub use cli::main;
pub use hive::{Error, Evolution, Hive, Outcome, Request};
pub use hivewright_colony::{Analyser, Review};
pub use hivewright_core::chat::ToolSpec;
pub use hivewright_core::toolkit::Effect;
pub use hivewright_tools::{Tool, ToolError, Workspace};

/// Call this first in `main`. The sandbox starts commands through your own executable, and in such a process this
/// runs the command and never returns.
pub fn sandbox_entry() {
    hivewright_tools::run_helper_if_asked();
}
