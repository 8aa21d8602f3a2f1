//! Tools that Model Context Protocol servers offer.

mod config;
mod connection;
mod names;
mod output;
mod process;
mod tool;

pub use config::McpServer;
pub use tool::connect_mcp;
