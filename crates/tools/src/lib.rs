//! The tools that Workers use. A tool sees one workspace, and never the store or a key.

mod data;
mod files;
mod mcp;
mod office;
mod readable;
mod sandbox;
mod shell;
mod tool;
mod web;
mod workspace;

pub use data::{data_tools, describe_table};
pub use files::file_tools;
pub use mcp::{McpServer, connect_mcp};
pub use readable::readable_text;
pub use sandbox::{Finished, Sandbox, SandboxMode, SandboxOptions, run_helper_if_asked};
pub use shell::{script_tool, shell_tool};
pub use tool::{Tool, ToolError};
pub use web::{fetch_tool, search_tool};
pub use workspace::Workspace;
