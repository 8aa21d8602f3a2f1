//! The tools that Workers use. A tool sees one workspace, and never the store or a key.

mod tool;
mod workspace;

pub use tool::{Tool, ToolError};
pub use workspace::Workspace;
