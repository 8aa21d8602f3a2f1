//! The `chart` tool: choosing the points to draw.

use std::collections::HashSet;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::numbers::{Notation, is_missing};
use hivewright_core::text::one_line;
use hivewright_core::toolkit::Effect;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cell::Cell;
use super::notes::read_with_notes;
use super::number;
use super::plot::{self, Kind, Series};
use super::table::{Table, count_rows};
use crate::blocking::blocking;
use crate::extension::require_extension;
use crate::tool::{parse, spec};
use crate::{Tool, ToolError, Workspace};

const MAX_BARS: usize = 60;
const MAX_POINTS: usize = 20_000;
/// Ticks are found by repeated division, which needs room below the largest float.
const MAX_MAGNITUDE: f64 = 1e100;

pub(crate) struct Chart;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    kind: Kind,
    title: String,
    file: String,
    x: String,
    y: String,
}

#[async_trait]
impl Tool for Chart {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "The .svg to write"},
            "kind": {"type": "string", "enum": ["bar", "line", "scatter"]},
            "title": {"type": "string"},
            "file": {"type": "string", "description": "The table to read"},
            "x": {"type": "string", "description": "Column"},
            "y": {"type": "string", "description": "Numeric column"},
        });
        let required = ["path", "kind", "title", "file", "x", "y"];
        spec(
            "chart",
            "Draw two columns of a table file, one point per row. For totals, run sql with save_as first.",
            json!({"type": "object", "properties": properties, "required": required}),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Workspace
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        let arguments: Arguments = parse(arguments)?;
        require_extension(&arguments.path, "svg")?;
        let path = arguments.path.clone();
        let bytes = workspace.read(&arguments.file)?;
        let (svg, drawn, rows, notes) = blocking(move || {
            let (table, notes) = read_with_notes(&arguments.file, &bytes)?;
            let series = series(&table, &arguments)?;
            Ok((
                plot::svg(arguments.kind, &arguments.title, &series)?,
                series.points.len(),
                table.rows.len(),
                notes,
            ))
        })
        .await?;
        workspace.write(&path, svg.as_bytes())?;
        let left_out = match rows - drawn {
            0 => String::new(),
            rows => format!(" Left out {} with no x or y.", count_rows(rows)),
        };
        Ok(format!("Wrote {path} from {}.{left_out}{notes}", count_rows(drawn)))
    }
}

fn series(table: &Table, arguments: &Arguments) -> Result<Series, ToolError> {
    let Arguments { kind, file, .. } = arguments;
    let x = table.column(file, &arguments.x)?;
    let y = table.column(file, &arguments.y)?;
    let pairs = table.rows.iter().map(|row| (&row[x], &row[y]));
    let pairs: Vec<(&Cell, &Cell)> = pairs.filter(|(x, y)| **x != Cell::Null && **y != Cell::Null).collect();
    if pairs.is_empty() {
        return Err(ToolError(format!("no row of {file} has a value in both columns")));
    }
    let ys = numbers(&table.columns[y], pairs.iter().map(|(_, y)| *y))?;
    let is_labelled = *kind == Kind::Bar || (*kind == Kind::Line && table.sql_type(x) == "TEXT");
    let (xs, labels) = if is_labelled {
        let labels: Vec<String> = pairs.iter().map(|(x, _)| x.to_string()).collect();
        check_distinct(&table.columns[x], &labels)?;
        ((0..labels.len()).map(|index| index as f64).collect(), labels)
    } else {
        (numbers(&table.columns[x], pairs.iter().map(|(x, _)| *x))?, Vec::new())
    };
    let most = if *kind == Kind::Bar { MAX_BARS } else { MAX_POINTS };
    if pairs.len() > most {
        return Err(ToolError(format!(
            "{} rows are too many for this kind of chart; use sql with GROUP BY or LIMIT {most} and save_as, \
             then chart that file",
            pairs.len()
        )));
    }
    let mut points: Vec<(f64, f64)> = xs.into_iter().zip(ys).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(Series { x_name: table.columns[x].clone(), y_name: table.columns[y].clone(), points, labels })
}

fn numbers<'a>(column: &str, cells: impl Iterator<Item = &'a Cell> + Clone) -> Result<Vec<f64>, ToolError> {
    let drawable = |cell: &Cell| cell.number().filter(|number| number.abs() < MAX_MAGNITUDE);
    cells.clone().map(drawable).collect::<Option<_>>().ok_or_else(|| {
        let is_word = |text: &String| !is_missing(text) && number::parse(Notation::Point, text).is_none();
        let word = cells.map(Cell::to_string).find(is_word);
        let example = word.map(|word| format!(", but has {:?}", one_line(&word, 40))).unwrap_or_default();
        ToolError(format!(
            "column {column:?} must hold numbers that can be drawn{example}; choose another, or make one with \
             sql and save_as"
        ))
    })
}

/// Repeated labels mean raw rows, where whoever asks nearly always wants a total or a mean for each.
fn check_distinct(column: &str, labels: &[String]) -> Result<(), ToolError> {
    let mut seen = HashSet::new();
    let Some(repeated) = labels.iter().find(|label| !seen.insert(*label)) else { return Ok(()) };
    Err(ToolError(format!(
        "{:?} is in several rows; use sql with GROUP BY {column:?} and save_as, then chart that file",
        one_line(repeated, 40)
    )))
}
