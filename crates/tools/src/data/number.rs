//! Telling numbers from codes that look like them.

use hivewright_core::numbers::Notation;

use super::cell::Cell;

/// A spreadsheet rounds a whole number with more digits, so a longer one is taken for an identifier.
const MAX_WHOLE_DIGITS: usize = 15;
const SHORTEST_PHONE_NUMBER: usize = 7;

/// The number that `text` stands for, unless reading it as one would lose something.
pub(super) fn parse(notation: Notation, text: &str) -> Option<Cell> {
    let number = notation.respell(text)?;
    let unsigned = number.trim_start_matches(['+', '-']);
    let (whole, rest) = unsigned.split_at(unsigned.find(['.', 'e']).unwrap_or(unsigned.len()));
    let is_dialled = number.starts_with('+') || text.trim().contains(' ');
    match rest.as_bytes() {
        _ if whole.len() > 1 && whole.starts_with('0') => None,
        [] if whole.len() > MAX_WHOLE_DIGITS || (is_dialled && whole.len() >= SHORTEST_PHONE_NUMBER) => None,
        [] => number.parse().ok().map(Cell::Integer),
        // `12E3` is far likelier to be a seat or a part than twelve thousand.
        [b'e', b'0'..=b'9', ..] => None,
        _ => number.parse().ok().filter(|number: &f64| number.is_finite()).map(Cell::Real),
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
