//! Tools that query and draw tables, and what the tools that write documents share with them.

mod chart;
mod column;
mod describe;
pub(crate) mod export;
mod notes;
mod number;
mod plot;
mod query;
mod sql;
pub(crate) mod table;

use std::sync::Arc;

pub use describe::describe_table;

use crate::office::{WriteDocx, WriteHtml, WriteXlsx};
use crate::{Tool, ToolError};

/// `sql`, `chart`, `write_docx`, `write_xlsx` and `write_html`.
pub fn data_tools() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(sql::Sql),
        Arc::new(chart::Chart),
        Arc::new(WriteDocx),
        Arc::new(WriteXlsx),
        Arc::new(WriteHtml),
    ]
}

/// Keeps long computations off the threads that run other tasks.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ToolError(format!("the tool failed: {error}")))?
}

fn extension(path: &str) -> String {
    path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
}

/// Other programs go by a file's name, so it must agree with the content.
pub(crate) fn require_extension(path: &str, wanted: &str) -> Result<(), ToolError> {
    if extension(path) == wanted {
        return Ok(());
    }
    Err(ToolError(format!("path must end in .{wanted}, and {path:?} does not")))
}

/// XML has no way to write these characters, and one of them makes a whole file unreadable.
pub(crate) fn xml_text(text: &str) -> String {
    text.replace(|c| matches!(c, '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}'), "")
}

pub(crate) fn count_rows(rows: usize) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}
