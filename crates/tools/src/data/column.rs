//! Giving a column of text its type, with a remark wherever a query could otherwise go wrong unnoticed.

use std::sync::LazyLock;

use hivewright_core::dates;
use hivewright_core::numbers::{Notation, Style, is_missing};
use hivewright_core::text::one_line;
use regex::Regex;

use super::cell::Cell;
use super::number::{self, is_digits};

/// What SQLite's date functions take. They give NULL for anything else.
static SQL_DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?$")
        .expect("the pattern is valid")
});

/// The cells, and what to say after the column's name.
type Typed = (Vec<Cell>, Option<String>);

/// `expected` is the notation that needs no remark.
pub(super) fn typed(texts: &[&str], style: Style, expected: Notation) -> Typed {
    let as_text = |remark| (texts.iter().copied().map(Cell::text).collect(), remark);
    let (notation, doubtful) = match style {
        Style::Sure(Notation::Comma) if expected != Notation::Comma => {
            (Notation::Comma, texts.iter().position(|text| text.contains([',', '.'])))
        }
        Style::Sure(notation) => (notation, None),
        Style::Unsure(notation, row) => (notation, Some(row)),
        Style::NotNumbers(row) => {
            return match as_dates(texts) {
                Some(Ok(typed)) => typed,
                Some(Err(remark)) => as_text(Some(remark)),
                None => as_text(numbers_stored_as_text(texts, row)),
            };
        }
    };
    let Some(cells) = as_numbers(texts, notation) else {
        let grouped = texts.iter().find(|text| text.trim().contains(' '));
        return as_text(grouped.map(|text| needs_cleaning(text)));
    };
    let remark = doubtful.map(|row| format!("has {}, which is read as {}", quoted(texts[row]), cells[row]));
    (cells, remark)
}

fn quoted(text: &str) -> String {
    format!("{:?}", one_line(text, 40))
}

fn as_numbers(texts: &[&str], notation: Notation) -> Option<Vec<Cell>> {
    let cell = |text: &&str| if is_missing(text) { Some(Cell::Null) } else { number::parse(notation, text) };
    let cells: Vec<Cell> = texts.iter().map(cell).collect::<Option<_>>()?;
    if cells.iter().any(|cell| matches!(cell, Cell::Real(_))) {
        return Some(cells.iter().map(|cell| cell.number().map_or(Cell::Null, Cell::Real)).collect());
    }
    cells.iter().any(|cell| *cell != Cell::Null).then_some(cells)
}

/// SQLite adds up `$5` as 0, and sorts `9` after `10`, with no complaint.
fn numbers_stored_as_text(texts: &[&str], row: usize) -> Option<String> {
    let is_amount = |text: &&&str| {
        let bare = text.trim_matches(|c: char| c.is_whitespace() || "$€£¥￥₩₹%".contains(c));
        let unitless = bare.trim_end_matches(char::is_alphabetic);
        let bare = unitless.trim_start_matches('-').trim_start_matches(['$', '€', '£']);
        [Notation::Point, Notation::Comma].iter().any(|notation| notation.respell(bare).is_some())
    };
    let sample: Vec<&str> = texts.iter().copied().filter(|text| !is_missing(text)).take(100).collect();
    (sample.iter().filter(is_amount).count() * 2 > sample.len()).then(|| needs_cleaning(texts[row]))
}

fn needs_cleaning(example: &str) -> String {
    format!("is TEXT because of {}; to add or compare it, use replace and CAST", quoted(example))
}

/// `None` for a column that has no dates, or only such as SQLite takes.
fn as_dates(texts: &[&str]) -> Option<Result<Typed, String>> {
    let filled: Vec<&str> = texts.iter().map(|text| text.trim()).filter(|text| !is_missing(text)).collect();
    let example = *filled.iter().find(|text| !SQL_DATE.is_match(text)).filter(|text| is_date(text))?;
    let mut moments = match dates::read(&filled) {
        Ok(moments) if moments.iter().all(|at| (1900..2200).contains(&at.date().year())) => {
            moments.into_iter()
        }
        Ok(_) => return None,
        Err((row, cause)) => {
            return Some(Err(format!("cannot be used with date functions: {} {cause}", quoted(filled[row]))));
        }
    };
    let cell = |text: &&str| {
        let moment = if is_missing(text) { None } else { moments.next() };
        moment.map_or(Cell::Null, |moment| Cell::Text(moment.to_string()))
    };
    let cells: Vec<Cell> = texts.iter().map(cell).collect();
    let shown = &cells[texts.iter().position(|text| text.trim() == example)?];
    let remark = format!("has dates such as {}, which is read as {shown}", quoted(example));
    Some(Ok((cells, Some(remark))))
}

/// `1.2.10` and `10-11-12` are as likely to be a version or a code.
fn is_date(text: &str) -> bool {
    let is_telling = |part: &str| part.len() == 4 || !is_digits(part);
    !is_digits(text) && text.split(['.', '-']).any(is_telling) && dates::is_date(text)
}
