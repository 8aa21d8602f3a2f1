//! The `sql` tool.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::text::{clip, one_line};
use hivewright_core::toolkit::Effect;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::describe::{is_table, read_table};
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

        let report = move |result: Table, notes: String| {
            Ok((show(&result) + &notes, encode.map(|encode| encode(&result)).transpose()?))
        };
        let (mut shown, saved) = run(|| read_files(workspace, &file), query, report).await?;
        if let Some((path, bytes)) = save_as.zip(saved) {
            workspace.write(&path, &bytes)?;
            shown += &format!("\nSaved all rows to {path}.");
        }
        Ok(shown)
    }
}

/// Runs a query in its turn, and hands its result and the notes on its tables to `then`.
async fn run<T: Send + 'static>(
    files: impl FnOnce() -> Result<Vec<(String, Vec<u8>)>, ToolError>,
    query: String,
    then: impl FnOnce(Table, String) -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let guard = QUERY_LOCK.lock().await;
    let files = files()?;
    let waiting = Arc::new(());
    let caller = Arc::downgrade(&waiting);
    blocking(move || {
        let _turn = guard;
        let (tables, notes) = tables(files)?;
        then(query::run(&tables, &query, caller)?, notes)
    })
    .await
}

/// Runs `query` on the tables among `inputs`, and says what is wrong unless it gives the table that is `saved`.
pub async fn query_problem(
    inputs: &BTreeMap<String, Vec<u8>>,
    query: &[u8],
    path: &str,
    saved: &[u8],
) -> Option<String> {
    let tables = inputs.iter().filter(|(name, bytes)| is_table(name, bytes)).take(MAX_FILES);
    let files = || Ok(tables.map(|(name, bytes)| (name.clone(), bytes.clone())).collect());
    let path = path.to_owned();
    let saved = saved.to_vec();
    let compare = move |result: Table, _| {
        let rows = |bytes: &[u8]| read_table(&path, bytes).map(|table| (table.columns, table.rows));
        let expected = encoder(&path)?(&result)?;
        Ok((expected != saved && rows(&saved).is_none_or(|saved| Some(saved) != rows(&expected))).then(|| {
            let start = Vec::from_iter(show(&result).lines().take(4).map(str::to_owned)).join("\n");
            let count = count_rows(result.rows.len());
            format!("The query gives another table, of {count}. Run it with sql, with save_as set to {path}.\n{start}")
        }))
    };
    let compared = run(files, String::from_utf8_lossy(query).into_owned(), compare).await;
    compared.unwrap_or_else(|error| Some(format!("The query fails on the inputs: {error}")))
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
    let read = |name: &str| workspace.read_if_exists(name)?.ok_or_else(|| missing_table(workspace, name));
    names.into_iter().map(|name| Ok((name.to_owned(), read(name)?))).collect()
}

/// A model that is to make a table often gives its name as the one to read.
fn missing_table(workspace: &Workspace, name: &str) -> ToolError {
    let ToolError(mut cause) = workspace.missing(name);
    if encoder(name).is_ok() {
        cause +=
            &format!(". To make {name}, call sql again with one of those as file, and {name} as save_as.");
    }
    ToolError(cause)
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
