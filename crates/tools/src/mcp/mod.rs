//! Tools that Model Context Protocol servers offer.

mod config;
mod connection;
mod import;
mod names;
mod output;
mod process;
mod secrets;
mod tool;

pub use config::McpServer;
pub use import::import_mcp;
pub use tool::{ListedTool, connect_mcp, list_mcp};
