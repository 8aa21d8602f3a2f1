//! The layout that `cases export` writes, which holds all of a case but for commands and a task's own files.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::distinct::Distinct;
use super::links::{self, Beside, Links};
use super::plan::Columns;
use super::reading::Reading;
use super::{advice, row};
use crate::brief::{Brief, Requirements};
use crate::case::Case;
use crate::grader::{Grader, Weighted};
use crate::input::Input;
use crate::sheet::unguarded;
use crate::table::{Column, Row, Table};
use crate::template::Variables;
use crate::text::checked;
use crate::{Digest, Invalid, invalid};

/// The column that marks the layout, and holds its version.
pub(super) const MARK: &str = "hivewright";
const VERSION: u32 = 1;

/// In a sheet, the start of the name of a variable's own column.
pub(super) const VARIABLE_PREFIX: &str = "variables.";

pub(super) fn runs_command(grader: &Weighted) -> bool {
    matches!(grader.grader, Grader::Check { .. })
}

/// Where a case's files go in `folder`, beside the export, each with its hash.
pub(super) fn file_paths<'a>(case: &'a Case, folder: &'a str) -> impl Iterator<Item = (String, &'a Digest)> {
    case.input.files.iter().map(move |(name, file)| {
        let extension = name.rsplit('.').next().unwrap_or_default();
        (format!("{folder}/{}.{extension}", file.digest), &file.digest)
    })
}

/// A case's fields, without those that are empty.
pub(super) fn record(case: &Case, folder: &str) -> Map<String, Value> {
    let files = Vec::from_iter(file_paths(case, folder).map(|(path, _)| format!("{}{path}", links::PREFIX)));
    let requirements = Some(&case.requirements).filter(|given| **given != Requirements::default());
    let fields = [
        ("input", json!(case.input.text)),
        ("variables", json!(case.input.variables)),
        ("files", json!(files)),
        ("file_names", json!(case.file_paths)),
        ("context", json!(case.input.context)),
        ("conversation", json!(case.input.conversation)),
        ("expected", json!(case.expected)),
        ("alternatives", json!(case.alternatives)),
        ("graders", json!(case.graders)),
        ("requirements", json!(requirements)),
        ("recorded", json!(case.recorded)),
        ("group", json!(case.group)),
        ("note", json!(case.note)),
        ("private", json!(case.private.then_some(true))),
        (MARK, json!(VERSION)),
    ];
    let empty = [Value::Null, json!([]), json!({})];
    let filled = fields.into_iter().filter(|(_, value)| !empty.contains(value));
    filled.map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Another file may have a column of that name, but not with a version in it.
pub(super) fn is_export(table: &Table) -> bool {
    let Ok(Some(mark)) = table.exactly(MARK) else { return false };
    table.rows.iter().any(|row| is_marked(&mark, row))
}

/// A spreadsheet may save the version as `1.0`.
fn is_marked(mark: &Column, row: &Row) -> bool {
    mark.text(row).is_ok_and(|text| text.trim().replace(',', ".").parse() == Ok(f64::from(VERSION)))
}

pub(super) fn read(
    table: &Table,
    columns: &Columns,
    beside: Beside<'_>,
    accept: &dyn Fn(&Case) -> Result<(), Invalid>,
) -> Result<Reading, Invalid> {
    let keeps_input = columns.input.iter().all(|name| name == "input");
    if !keeps_input || columns.expected.as_ref().is_some_and(|name| name != "expected") {
        return Err(invalid!("{} is an export of cases; leave out --input and --expected", table.name));
    }
    let group =
        |name: &String| table.find(name)?.ok_or_else(|| advice::missing(table, name, "--group", None));
    let groups = columns.group.iter().map(group).collect::<Result<Vec<_>, _>>()?;
    let all = Vec::from_iter(table.columns());
    for name in ["input", "expected", "private"] {
        // Fails where there are two.
        table.column(name)?;
    }
    let is_recased =
        |name: &str| name.to_lowercase().starts_with(VARIABLE_PREFIX) && !name.starts_with(VARIABLE_PREFIX);
    if let Some(column) = all.iter().find(|column| is_recased(&column.name)) {
        return Err(invalid!(
            "{}: the letter case of {:?} was changed; spell it as it was exported",
            table.name,
            column.name
        ));
    }
    let mark = table.exactly(MARK)?;
    let mut cases = Distinct::default();
    for row in table.rows.iter().filter(|row| !row.is_blank()) {
        let mut add = || {
            let mut case = case(&all, row, table.is_sheet(), beside)?;
            case.group = row::group(&groups, row)?.or(case.group);
            // A case that was made from a comment has nothing to grade. A row that was added since must have.
            let was_exported = mark.as_ref().is_some_and(|mark| is_marked(mark, row));
            if !was_exported || case.expected.is_some() || !case.graders.is_empty() {
                accept(&case)?;
            }
            cases.add(case, row.place)
        };
        add().map_err(|cause| table.error(row, cause))?;
    }
    Ok(Reading { cases: cases.list, layout: "Hivewright export", ..Reading::default() })
}

fn case(columns: &[Column], row: &Row, is_sheet: bool, beside: Beside<'_>) -> Result<Case, Invalid> {
    let mut input = Input::default();
    let mut case = Case::default();
    let mut variables = Variables::new();
    let mut links = Links::new(Some(beside));
    for column in columns {
        let cell = column.text(row)?;
        let text = if is_sheet { unguarded(&cell) } else { &cell };
        if let Some(name) = column.name.strip_prefix(VARIABLE_PREFIX) {
            variables.insert(name.to_owned(), text.to_owned());
        }
        match column.name.to_lowercase().as_str() {
            _ if text.trim().is_empty() => {}
            "input" => input.text = text.to_owned(),
            "variables" => input.variables = field(column, text)?,
            "files" => {
                field::<Vec<String>>(column, text)?.iter().try_for_each(|it| links.input(it).map(drop))?
            }
            "file_names" => case.file_paths = field(column, text)?,
            "context" => input.context = Some(text.to_owned()),
            "conversation" => input.conversation = field(column, text)?,
            "expected" => case.expected = checked("the expected answer", text)?,
            "alternatives" => case.alternatives = field(column, text)?,
            "graders" => case.graders = field(column, text)?,
            "requirements" => case.requirements = field(column, text)?,
            "recorded" => case.recorded = field(column, text)?,
            "group" => case.group = checked("the group", text)?,
            "note" => case.note = checked("the note", text)?,
            "private" => case.private = field(column, &text.to_lowercase())?,
            _ => {}
        }
    }
    let Requirements { checks, hidden_checks, .. } = &case.requirements;
    if !checks.is_empty() || !hidden_checks.is_empty() || case.graders.iter().any(runs_command) {
        return Err(invalid!("it has a command as a check, which a file of cases may not bring; remove it"));
    }
    case.alternatives.iter().try_for_each(|answer| checked("an alternative answer", answer).map(drop))?;
    input.variables.extend(variables);
    input.files = links.into_files();
    if input.label().trim().is_empty() {
        return Err(invalid!("the input is empty"));
    }
    input.trim_for_storage();
    if input.is_partial() {
        return Err(invalid!("its conversation is not whole, or is too long to store"));
    }
    let Brief { input, requirements } = Brief { input, requirements: case.requirements }.checked()?;
    Ok(Case { input, requirements, ..case })
}

fn field<T: DeserializeOwned>(column: &Column, text: &str) -> Result<T, Invalid> {
    serde_json::from_str(text)
        .map_err(|error| invalid!("the column {} is not as it was exported ({error})", column.name))
}
