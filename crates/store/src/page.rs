//! Lists that are read a page at a time, at the same cost however far in.

use std::str::FromStr;

use hivewright_core::{Invalid, invalid};
use serde::Serialize;

use crate::Result;
use crate::sql::Row;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

/// The last row of the page before: the number that orders it, and its id, which settles ties.
#[derive(Debug, Clone)]
pub struct Cursor {
    pub(crate) number: i64,
    pub(crate) id: String,
}

impl Cursor {
    /// Before the first row of a list that has the newest first.
    pub(crate) fn or_newest(cursor: Option<Self>) -> Self {
        cursor.unwrap_or(Self { number: i64::MAX, id: String::new() })
    }
}

impl FromStr for Cursor {
    type Err = Invalid;

    fn from_str(text: &str) -> std::result::Result<Self, Invalid> {
        let cursor = text
            .split_once('.')
            .and_then(|(number, id)| Some(Self { number: number.parse().ok()?, id: id.into() }));
        cursor.ok_or_else(|| invalid!("that is not a cursor; pass the `next` of the page before"))
    }
}

/// The rows to show, and the cursor after them. `rows` were selected with a limit of one more than `limit`, in the order
/// of these two columns.
pub(crate) fn split<'a>(
    rows: &'a [Row],
    limit: u32,
    [number, id]: [&str; 2],
) -> Result<(&'a [Row], Option<String>)> {
    let (shown, rest) = rows.split_at(rows.len().min(limit as usize));
    let cursor = |row: &Row| -> Result<String> {
        Ok(format!("{}.{}", row.number::<i64>(number)?, row.text::<String>(id)?))
    };
    Ok((shown, shown.last().filter(|_| !rest.is_empty()).map(cursor).transpose()?))
}

impl<T> Page<T> {
    /// The rows that [`split`] shows, each as an `item`.
    pub(crate) fn of(
        rows: &[Row],
        limit: u32,
        order: [&str; 2],
        item: impl Fn(&Row) -> Result<T>,
    ) -> Result<Self> {
        let (shown, next) = split(rows, limit, order)?;
        Ok(Self { items: shown.iter().map(item).collect::<Result<_>>()?, next })
    }
}
