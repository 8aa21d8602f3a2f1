//! Reading cases from the files that people keep them in.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::case::Case;
use crate::table::{self, Place, Table};
use crate::text::one_line;
use crate::{Invalid, invalid};

pub const MAX_FILE_BYTES: u64 = table::MAX_FILE_BYTES;

/// The columns that the user named. The defaults are `input` and `expected`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Columns {
    pub input: Option<String>,
    pub expected: Option<String>,
}

/// A file's cases in order, one for each input. `accept` says why a case cannot be graded.
pub fn read(
    file_name: &str,
    bytes: &[u8],
    columns: &Columns,
    accept: &dyn Fn(&Case) -> Result<(), Invalid>,
) -> Result<Vec<Case>, Invalid> {
    let input_name = columns.input.as_deref().unwrap_or("input");
    let expected_name = columns.expected.as_deref().unwrap_or("expected");
    let table = table::read(file_name, bytes, &[input_name, expected_name])?;
    let no_cases = || invalid!("{} has no cases; it needs a header and a row for each case", table.name);
    if table.rows.is_empty() {
        return Err(no_cases());
    }
    let expected = table.column(expected_name)?;
    let input = (table.column(input_name)?)
        .ok_or_else(|| missing(&table, input_name, "--input", wordiest_column(&table, expected)))?;
    let no_expected = || {
        let last = table.header.iter().map(|(column, _)| *column).rfind(|column| *column != input);
        missing(&table, expected_name, "--expected", last)
    };
    if expected.is_none() && columns.expected.is_some() {
        return Err(no_expected());
    }
    if expected == Some(input) {
        return Err(invalid!("--input and --expected are both the column {input_name:?}; name two columns"));
    }

    let mut cases = Distinct::default();
    for row in &table.rows {
        let at_row = |cause| table.error(row, cause);
        let text = row.text(input).map_err(at_row)?;
        let answer = expected.map_or(Ok(""), |column| row.text(column)).map_err(at_row)?;
        if text.trim().is_empty() && answer.trim().is_empty() {
            continue;
        }
        let case = Case::new(text, Some(answer)).map_err(at_row)?;
        accept(&case).map_err(|cause| if expected.is_some() { at_row(cause) } else { no_expected() })?;
        cases.add(case, row.place).map_err(at_row)?;
    }
    if cases.list.is_empty() { Err(no_cases()) } else { Ok(cases.list) }
}

#[derive(Default)]
struct Distinct {
    list: Vec<Case>,
    /// For each input, its index in `list` and the row that gave its answer.
    seen: HashMap<String, (usize, Place)>,
}

impl Distinct {
    fn add(&mut self, case: Case, place: Place) -> Result<(), Invalid> {
        let (index, earlier_place) = match self.seen.entry(case.input.text.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((self.list.len(), place));
                self.list.push(case);
                return Ok(());
            }
        };
        match (&self.list[*index].expected, &case.expected) {
            (Some(earlier), Some(answer)) if earlier != answer => {
                return Err(invalid!(
                    "its answer is {:?}, but {earlier_place} has the same input with the answer {:?}; keep one",
                    one_line(answer, 60),
                    one_line(earlier, 60)
                ));
            }
            (None, Some(_)) => (self.list[*index], *earlier_place) = (case, place),
            _ => {}
        }
        Ok(())
    }
}

/// The column with the most text, which is likely to be the input.
fn wordiest_column(table: &Table, except: Option<usize>) -> Option<usize> {
    let mut sizes: HashMap<usize, usize> = HashMap::new();
    for (column, text) in table.rows.iter().flat_map(|row| row.texts()) {
        *sizes.entry(column).or_default() += text.len();
    }
    let columns = table.header.iter().rev().map(|(column, _)| *column);
    columns.filter(|column| Some(*column) != except).max_by_key(|column| sizes.get(column))
}

fn missing(table: &Table, name: &str, flag: &str, likely: Option<usize>) -> Invalid {
    let found: Vec<String> = table.header.iter().map(|(_, name)| one_line(name, 40)).collect();
    let likely = table.header.iter().find(|(column, _)| Some(*column) == likely);
    let remedy = match likely.map(|(_, name)| one_line(name, 80)) {
        Some(name) if name.chars().all(|c| c.is_alphanumeric() || c == '_') => format!("pass {flag} {name}"),
        Some(name) => format!("pass {flag} {name:?}"),
        None => "add that column".to_owned(),
    };
    invalid!("{} has no column {name:?} (found: {}); {remedy}", table.name, one_line(&found.join(", "), 400))
}
