//! The `write_xlsx` tool.

use async_trait::async_trait;
use hivewright_core::Grid;
use hivewright_core::chat::ToolSpec;
use hivewright_core::toolkit::Effect;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::blocking::blocking;
use crate::data::export;
use crate::data::table::{Table, count_rows};
use crate::extension::require_extension;
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

pub(crate) struct WriteXlsx;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    csv: String,
}

#[async_trait]
impl Tool for WriteXlsx {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string"},
            "csv": {"type": "string", "description": "CSV text, header first"},
        });
        spec(
            "write_xlsx",
            "Write an Excel .xlsx file.",
            json!({"type": "object", "properties": properties, "required": ["path", "csv"]}),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Workspace
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let Arguments { path, csv } = parse(arguments)?;
        require_extension(&path, "xlsx")?;
        let (bytes, summary) = blocking(move || {
            let table = table(&csv)?;
            Ok((
                export::xlsx(&table)?,
                format!("{} under {}", count_rows(table.rows.len()), table.column_list()),
            ))
        })
        .await?;
        workspace.write(&path, &bytes)?;
        Ok(format!("Wrote {path}: {summary}."))
    }
}

fn table(csv: &str) -> Result<Table, ToolError> {
    let grid = Grid::read("the csv", csv.as_bytes())?;
    // The reader passes over titles, but nothing that a model wrote should vanish unnoticed.
    if grid.titles > 0 {
        return Err(ToolError("the first line of csv must name every column, with no title above it".into()));
    }
    if grid.rows.is_empty() && grid.columns.len() == 1 {
        return Err(ToolError(
            "csv must be the rows themselves, one a line; to convert a file, use sql with save_as".into(),
        ));
    }
    Ok(Table::typed_by_cell(&grid))
}
