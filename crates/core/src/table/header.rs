//! Finding the header in a grid that may begin with titles.

use std::cmp::Reverse;

use super::rows::{Row, Table};
use crate::text::fold;

/// The header is among this many rows from the top, blank ones aside.
pub(super) const SEARCHED_ROWS: usize = 50;

/// A longer cell is not compared with the wanted names.
const LONGEST_NAME: usize = 4096;

/// The columns that a caller hopes for. They tell the header from titles, and one sheet from the others, but the
/// table may lack them.
#[derive(Default)]
pub(crate) struct Wanted {
    pub(super) names: Vec<String>,
    /// Other names that a header may have in their place.
    hints: Vec<String>,
}

impl Wanted {
    pub(crate) fn new(names: &[&str], hints: &[&str]) -> Self {
        let folded = |names: &[&str]| Vec::from_iter(names.iter().map(|name| fold(name)));
        let names = folded(names);
        let mut hints = folded(hints);
        hints.sort();
        hints.dedup();
        hints.retain(|hint| !names.contains(hint));
        Self { names, hints }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    pub(super) index: usize,
    /// How many of the wanted names it has. A name counts for more than all the hints.
    pub(super) matches: usize,
}

/// The first row with every wanted name. Failing that, the best row before the data seems to begin, so that a
/// value which happens to be a wanted name does not turn the rows above it into titles.
pub(super) fn find(rows: &[Row], wanted: &Wanted) -> Header {
    let rows = &rows[..rows.len().min(SEARCHED_ROWS)];
    if wanted.names.is_empty() {
        return Header { index: first_below_titles(rows).unwrap_or(0), matches: 0 };
    }
    let weight = wanted.hints.len() + 1;
    let header_at = |index: usize| {
        let short = rows[index].texts().filter(|(_, text)| text.len() <= LONGEST_NAME);
        let names: Vec<String> = short.map(|(_, text)| fold(text)).collect();
        let count = |wanted: &[String]| wanted.iter().filter(|name| names.contains(name)).count();
        Header { index, matches: count(&wanted.names) * weight + count(&wanted.hints) }
    };
    let complete = wanted.names.len() * weight;
    if let Some(header) = (0..rows.len()).map(header_at).find(|header| header.matches >= complete) {
        return header;
    }
    let mut widths: Vec<usize> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let Some(&usual) = widths.get(widths.len() / 2) else { return Header::default() };
    let first_with = |cells: usize| rows.iter().position(|row| row.cells.len() >= cells);
    let last = first_with(usual.max(2)).unwrap_or(rows.len() - 1);
    let named = (0..=last).map(header_at).filter(|header| header.matches > 0);
    let best = named.min_by_key(|header| Reverse(header.matches));
    let has_two = |header: &Header| header.matches / weight + header.matches % weight >= 2;
    let best = best.or_else(|| (0..rows.len()).map(header_at).find(has_two));
    best.unwrap_or(Header { index: first_with(usual).unwrap_or(0), matches: 0 })
}

/// With no names to go by, a title is a row that fills at most half as many cells as is usual.
fn first_below_titles(rows: &[Row]) -> Option<usize> {
    let mut by_width: Vec<&Row> = rows.iter().collect();
    by_width.sort_by_key(|row| row.cells.len());
    let usual = by_width.get(rows.len() / 2)?;
    let end = |row: &Row| row.cells.last().map(|(column, _)| *column);
    // Data frames are saved with no name over their index, as in `,total`.
    let lacks_only_a_corner = |row: &Row| row.cells.len() + 1 == usual.cells.len() && end(row) == end(usual);
    rows.iter().position(|row| row.cells.len() * 2 > usual.cells.len() || lacks_only_a_corner(row))
}

impl Header {
    /// Drops the titles, and the copies of the header that joined files and paged reports have.
    pub(super) fn table(self, name: String, rows: Vec<Row>) -> Table {
        let mut rows = rows.into_iter().skip(self.index);
        let Some(header) = rows.next() else { return Table { name, ..Table::default() } };
        let rows = rows.filter(|row| row.cells != header.cells).collect();
        let header = header.texts().map(|(column, text)| (column, text.to_owned())).collect();
        Table { name, header, rows, titles: self.index, ..Table::default() }
    }
}
