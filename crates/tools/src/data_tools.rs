//! The set of tools for tables, charts and documents.

use std::sync::Arc;

use crate::Tool;
use crate::data::{Chart, Sql};
use crate::office::{WriteDocx, WriteHtml, WriteXlsx};

/// `sql`, `chart`, `write_docx`, `write_xlsx` and `write_html`.
pub fn data_tools() -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(Sql), Arc::new(Chart), Arc::new(WriteDocx), Arc::new(WriteXlsx), Arc::new(WriteHtml)]
}
