//! Where one tool's files keep the parts of a case.

use std::collections::HashMap;

use crate::Invalid;
use crate::table::{Column, Row, Table, is_named};

const USER_NAMES: [&str; 3] = ["user_id", "user", "safety_identifier"];
const CONVERSATION_NAMES: [&str; 7] =
    ["conversation_id", "conversation", "session_id", "session", "thread_id", "thread", "source_trace_id"];

#[derive(Default)]
pub(super) struct Layout {
    pub(super) name: &'static str,
    /// What the input is made of. Those that a variable names fill it, and the others are the text.
    pub(super) inputs: Vec<Column>,
    pub(super) spreading: Spreading,
    /// Every input must be a chat request or its turns.
    pub(super) has_requests: bool,
    /// A chat request's other parts, such as its tools, where they have columns of their own.
    pub(super) request_parts: Vec<Column>,
    /// More places in which to look for a variable, each with the name that it goes by.
    pub(super) variables: Vec<(String, Column)>,
    /// Where the answer may be. More than one is a question for the user.
    pub(super) answers: Vec<Column>,
    /// For each row, by its index, another row that holds its answer.
    pub(super) answer_rows: HashMap<usize, usize>,
    /// An answer may be a model's whole reply.
    pub(super) has_replies: bool,
    pub(super) assertions: Vec<Column>,
    /// The first of these that a row fills is its group.
    pub(super) groups: Vec<Column>,
    /// The rows that are not cases, by their index, each with why, or with nothing if that is not worth saying.
    pub(super) left_out: HashMap<usize, Option<&'static str>>,
    /// It records traffic, which nobody curated, so a row that cannot be a case is left out and counted.
    pub(super) is_log: bool,
}

/// What becomes of an input column that holds objects.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Spreading {
    /// They are the input as JSON text, unless one of their keys fills a variable.
    #[default]
    ForVariables,
    /// Each key is an input of its own.
    Always,
}

pub(super) fn has_any(table: &Table, names: &[&str]) -> bool {
    table.columns().any(|column| names.iter().any(|name| is_named(&column.name, name)))
}

/// The first of these columns that the table has.
pub(super) fn first_of(table: &Table, names: &[&str]) -> Result<Option<Column>, Invalid> {
    names.iter().find_map(|name| table.find(name).transpose()).transpose()
}

pub(super) fn is_filled(column: &Column, row: &Row) -> bool {
    column.text(row).is_ok_and(|text| !matches!(text.trim(), "" | "[]"))
}

/// The rows that `applies` picks, for [`Layout::left_out`].
pub(super) fn rows_where(
    table: &Table,
    why: &'static str,
    applies: impl Fn(&Row) -> bool,
) -> HashMap<usize, Option<&'static str>> {
    let picked = table.rows.iter().enumerate().filter(|(_, row)| applies(row));
    picked.map(|(index, _)| (index, Some(why))).collect()
}

/// The columns, and the keys under `parents`, that say which user or conversation a row belongs to.
pub(super) fn group_columns(table: &Table, parents: &[&str]) -> Result<Vec<Column>, Invalid> {
    let mut candidates = Vec::from_iter(table.columns());
    for parent in parents {
        candidates.extend(table.find(parent)?.iter().flat_map(|parent| table.children(parent)));
    }
    let named = |name| candidates.iter().filter(move |column| is_named(column.key(), name));
    // Users come first, since one user's conversations are not independent of each other.
    let users = USER_NAMES.into_iter().flat_map(named).filter(|column| varies(table, column));
    let all = users.chain(CONVERSATION_NAMES.into_iter().flat_map(named));
    Ok(all.filter(|column| holds_ids(table, column)).cloned().collect())
}

/// One user in every row is a service's account, and tells no rows apart.
fn varies(table: &Table, column: &Column) -> bool {
    let mut texts = table.rows.iter().map(|row| column.text(row).unwrap_or_default());
    texts.next().is_some_and(|first| texts.any(|text| text != first))
}

fn holds_ids(table: &Table, column: &Column) -> bool {
    let mut texts = table.rows.iter().filter_map(|row| column.text(row).ok());
    texts.find(|text| !text.is_empty()).is_some_and(|first| !first.starts_with(['[', '{']))
}
