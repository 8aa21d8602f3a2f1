//! Telling numbers from codes that look like them.

use super::table::Cell;

/// A spreadsheet rounds a whole number with more digits, so a longer one is taken for an identifier.
const MAX_WHOLE_DIGITS: usize = 15;
const SHORTEST_PHONE_NUMBER: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Notation {
    /// The number that `text` stands for, unless reading it as one would lose something.
    pub(super) fn parse(self, text: &str) -> Option<Cell> {
        let (mark, grouping) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-', '−']).unwrap_or(text);
        let (mantissa, exponent) = split(unsigned, &['e', 'E']);
        let (whole, fraction) = split(mantissa, &[mark]);
        let whole = ungroup(whole, grouping)?;
        let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
        if mantissa.is_empty() || !is_digits(&whole) || (whole.len() > 1 && whole.starts_with('0')) {
            return None;
        }
        match (fraction, exponent) {
            (None, None) if whole.len() > MAX_WHOLE_DIGITS => None,
            (None, None) if text.starts_with('+') && whole.len() >= SHORTEST_PHONE_NUMBER => None,
            (None, None) => format!("{sign}{whole}").parse().ok().map(Cell::Integer),
            // `12E3` is far likelier to be a seat or a part than twelve thousand.
            (None, Some(exponent)) if !exponent.starts_with(['+', '-']) => None,
            _ => {
                let fraction = fraction.unwrap_or("0");
                let plain = format!("{sign}{whole}.{fraction}e{}", exponent.unwrap_or("0"));
                let number = plain.parse().ok().filter(|number: &f64| number.is_finite())?;
                (!fraction.is_empty()).then_some(Cell::Real(number))
            }
        }
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn split<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(marks).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Removes the marks between thousands, if they stand where such marks do.
fn ungroup(whole: &str, grouping: char) -> Option<String> {
    let marks = [grouping, '\u{a0}', '\u{202f}'];
    let (first, Some(rest)) = split(whole, &marks) else { return Some(whole.to_owned()) };
    let regular = (1..=3).contains(&first.len()) && rest.split(marks).all(|group| group.len() == 3);
    regular.then(|| whole.replace(marks, ""))
}
