//! A column of a table, or a dotted path into the JSON that its cells hold.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::value::RawValue;

use super::json;
use super::rows::{Row, Table};
use crate::text::fold;
use crate::{Invalid, invalid};

/// Each key is looked up in each row, so their number bounds the time.
const MAX_KEYS: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Column {
    /// As the file spells it, with dots between the steps of a path.
    pub(crate) name: String,
    position: usize,
    /// Folded keys, or positions in lists.
    path: Vec<String>,
}

/// Whether two names differ only in letter case and in how their words are parted, as `Ticket Title` and
/// `ticketTitle` do. Leading underscores count, since tools mark their own columns with them.
pub(crate) fn is_named(name: &str, wanted: &str) -> bool {
    let letters = |name: &str| {
        let folded = fold(name);
        let words = folded.trim_start_matches('_');
        (folded.len() - words.len(), words.replace([' ', '_', '-'], ""))
    };
    letters(name) == letters(wanted)
}

impl Column {
    /// The last step of its name.
    pub(crate) fn key(&self) -> &str {
        if self.path.is_empty() { &self.name } else { self.name.rsplit('.').next().unwrap_or_default() }
    }

    /// Whether `other` is this column or a part of it.
    pub(crate) fn holds(&self, other: &Self) -> bool {
        self.position == other.position && other.path.starts_with(&self.path)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.position == other.position && self.path == other.path
    }

    pub(crate) fn child(&self, key: &str) -> Self {
        let path = self.path.iter().cloned().chain([fold(key)]).collect();
        Self { name: format!("{}.{key}", self.name), position: self.position, path }
    }

    /// Its text in a row; empty where the row has none.
    pub(crate) fn text<'a>(&self, row: &'a Row) -> Result<Cow<'a, str>, Invalid> {
        let cell = row.text(self.position)?;
        if self.path.is_empty() {
            return Ok(cell.into());
        }
        let text = self.descend(cell).map(json::cell).transpose().map_err(Invalid)?;
        Ok(text.unwrap_or_default().into())
    }

    fn descend<'a>(&self, cell: &'a str) -> Option<&'a RawValue> {
        let (first, rest) = self.path.split_first()?;
        rest.iter().try_fold(step(cell, first)?, |value, key| step(value.get(), key))
    }
}

fn step<'a>(source: &'a str, key: &str) -> Option<&'a RawValue> {
    let Some(members) = json::members(source) else {
        let index: usize = key.parse().ok()?;
        return serde_json::from_str::<Vec<&RawValue>>(source).ok()?.get(index).copied();
    };
    let exact = members.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
    exact.or_else(|| members.iter().find(|(name, _)| fold(name) == key)).map(|(_, value)| *value)
}

impl Table {
    pub(crate) fn columns(&self) -> impl Iterator<Item = Column> {
        let column = |(position, name): &(usize, String)| Column {
            name: name.clone(),
            position: *position,
            path: Vec::new(),
        };
        self.header.iter().map(column)
    }

    /// The column with this name, or else the path that it spells, if any row has it.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Column>, Invalid> {
        if let Some(column) = self.named(name)? {
            return Ok(Some(column));
        }
        for (dot, _) in name.rmatch_indices('.') {
            if let Some(root) = self.named(&name[..dot])? {
                let column = name[dot + 1..].split('.').fold(root, |column, key| column.child(key));
                let has_it =
                    |row: &Row| row.text(column.position).is_ok_and(|cell| column.descend(cell).is_some());
                return Ok(self.rows.iter().any(has_it).then_some(column));
            }
        }
        Ok(None)
    }

    /// The column with exactly this name, letter case and spacing aside.
    pub(crate) fn exactly(&self, name: &str) -> Result<Option<Column>, Invalid> {
        let position = self.column(name)?;
        Ok(self.columns().find(|column| Some(column.position) == position))
    }

    fn named(&self, name: &str) -> Result<Option<Column>, Invalid> {
        if let Some(column) = self.exactly(name)? {
            return Ok(Some(column));
        }
        let mut alike = self.columns().filter(|column| is_named(&column.name, name));
        match (alike.next(), alike.next()) {
            (Some(first), Some(second)) => Err(invalid!(
                "{}: the columns {:?} and {:?} could both be {name:?}; rename or remove one",
                self.name,
                first.name,
                second.name
            )),
            (first, _) => Ok(first),
        }
    }

    /// The first keys of the objects in a column, in the order in which they appear.
    pub(crate) fn children(&self, parent: &Column) -> Vec<Column> {
        let mut seen = HashSet::new();
        let keys = self.rows.iter().flat_map(|row| {
            let text = parent.text(row).unwrap_or_default();
            Vec::from_iter(json::members(&text).into_iter().flatten().map(|(key, _)| key))
        });
        let mut folded = HashSet::new();
        let distinct = keys.filter(|key| seen.insert(key.clone()) && folded.insert(fold(key)));
        distinct.take(MAX_KEYS + 1).map(|key| parent.child(&key)).collect()
    }

    /// [`Self::children`], for a caller that must have them all.
    pub(crate) fn all_children(&self, parent: &Column) -> Result<Vec<Column>, Invalid> {
        Some(self.children(parent)).filter(|children| children.len() <= MAX_KEYS).ok_or_else(|| {
            invalid!(
                "{}: {:?} has more than {MAX_KEYS} keys; name those to read with --input",
                self.name,
                parent.name
            )
        })
    }
}
