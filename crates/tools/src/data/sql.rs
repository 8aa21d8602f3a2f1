//! The `sql` tool.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::text::{clip, one_line};
use hivewright_core::toolkit::Effect;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::notes::read_with_notes;
use super::table::{Table, count_rows, sql_name, unique};
use super::{export, query};
use crate::blocking::blocking;
use crate::extension::extension;
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const MAX_FILES: usize = 8;
const SHOWN_ROWS: usize = 30;
const SHOWN_CHARS: usize = 4_000;
const LINE_CHARS: usize = 1_000;
const CELL_CHARS: usize = 200;

/// Queries run one at a time, so that SQLite's growth can be attributed to the one that is running.
static QUERY_LOCK: Mutex<()> = Mutex::const_new(());

pub(crate) struct Sql;

#[derive(Deserialize)]
struct Arguments {
    file: String,
    query: String,
    save_as: Option<String>,
}

#[async_trait]
impl Tool for Sql {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "file": {"type": "string", "description": "File name, or several with commas"},
            "query": {"type": "string"},
            "save_as": {"type": "string", "description": "Optional .csv or .xlsx for the result"},
        });
        spec(
            "sql",
            "Run one SQLite SELECT on a CSV, TSV or xlsx file. The table in sales.csv is named sales.",
            json!({"type": "object", "properties": properties, "required": ["file", "query"]}),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Workspace
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let Arguments { file, query, save_as } = parse(arguments)?;
        // Small models fill in every property, even with nothing to say.
        let save_as = save_as.filter(|path| !path.trim().is_empty());
        let encode = save_as.as_deref().map(encoder).transpose()?;

        let guard = QUERY_LOCK.lock().await;
        let files = read_files(workspace, &file)?;
        let waiting = Arc::new(());
        let caller = Arc::downgrade(&waiting);
        let (mut shown, saved) = blocking(move || {
            let _turn = guard;
            let (tables, warnings) = tables(files)?;
            let result = query::run(&tables, &query, caller)?;
            Ok((show(&result) + &warnings, encode.map(|encode| encode(&result)).transpose()?))
        })
        .await?;
        if let Some((path, bytes)) = save_as.zip(saved) {
            workspace.write(&path, &bytes)?;
            shown += &format!("\nSaved all rows to {path}.");
        }
        Ok(shown)
    }
}

type Encoder = fn(&Table) -> Result<Vec<u8>, ToolError>;

fn encoder(path: &str) -> Result<Encoder, ToolError> {
    match extension(path).as_str() {
        "csv" => Ok(export::csv),
        "xlsx" => Ok(export::xlsx),
        _ => Err(ToolError(format!("save_as must end in .csv or .xlsx, and {path:?} does not"))),
    }
}

fn read_files(workspace: &Workspace, list: &str) -> Result<Vec<(String, Vec<u8>)>, ToolError> {
    // The comma may be part of one file's name.
    if let Ok(bytes) = workspace.read(list) {
        return Ok(vec![(list.to_owned(), bytes)]);
    }
    let names: Vec<&str> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    if !(1..=MAX_FILES).contains(&names.len()) {
        return Err(ToolError(format!("file must name 1 to {MAX_FILES} files, as in sales.csv")));
    }
    names.into_iter().map(|name| Ok((name.to_owned(), workspace.read(name)?))).collect()
}

/// The tables by their SQL names, and the notes on them.
fn tables(files: Vec<(String, Vec<u8>)>) -> Result<(Vec<(String, Table)>, String), ToolError> {
    let mut tables = Vec::new();
    let mut taken = HashSet::new();
    let mut warnings = String::new();
    for ((file, bytes), position) in files.into_iter().zip(1..) {
        let (table, notes) = read_with_notes(&file, &bytes)?;
        warnings += &notes;
        tables.push((unique(&sql_name(&file), position, &mut taken), table));
    }
    Ok((tables, warnings))
}

fn show(result: &Table) -> String {
    let mut text = line(&result.columns);
    let mut shown = 0;
    for row in result.rows.iter().take(SHOWN_ROWS).map(|row| line(row)) {
        if text.chars().count() + row.chars().count() > SHOWN_CHARS {
            break;
        }
        text += &row;
        shown += 1;
    }
    let rest = if shown < result.rows.len() { format!(", first {shown} shown") } else { String::new() };
    format!("{text}({}{rest})", count_rows(result.rows.len()))
}

fn line(cells: &[impl ToString]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| one_line(&cell.to_string(), CELL_CHARS)).collect();
    clip(&cells.join(" | "), LINE_CHARS) + "\n"
}
