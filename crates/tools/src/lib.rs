//! The tools that Workers use. A tool sees one workspace, and never the store or a key.

mod blocking;
mod data;
mod data_tools;
mod error;
mod extension;
mod files;
mod mcp;
mod office;
mod pdf;
mod private_folder;
mod readable;
mod sandbox;
mod shell;
mod tool;
mod web;
mod workspace;
mod xml;

pub use data::{add_table_facts, describe_table, query_problem};
pub use data_tools::data_tools;
pub use error::ToolError;
pub use files::file_tools;
pub use mcp::{ListedTool, McpServer, connect_mcp, import_mcp, list_mcp};
pub use pdf::pdf_text;
pub use private_folder::create_private_folder;
pub use readable::{is_pdf, readable_text};
pub use sandbox::{
    Finished, OwnProgram, ProgramEnding, Sandbox, SandboxMode, SandboxOptions, run_helper_if_asked,
};
pub use shell::{script_tool, shell_tool};
pub use tool::Tool;
pub use web::{fetch_tool, search_tool};
pub use workspace::Workspace;
