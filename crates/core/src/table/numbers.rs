//! Numbers as people write them. The decimal mark is decided by a whole column, and then by the other columns.

/// The largest float has 309 digits.
const LONGEST: usize = 500;
/// What people, data frames and spreadsheets put for no value.
const MISSING: &str = "|-|na|n/a|nan|null|none|#n/a|#div/0!|#value!|#ref!|#num!|#name?|#null!";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// How a column writes its numbers. An index is that of a cell which shows the trouble.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Sure(Notation),
    /// Every mark has three digits after it, so it may group thousands or begin decimals. This is the likelier.
    Unsure(Notation, usize),
    NotNumbers(usize),
}

pub fn is_missing(cell: &str) -> bool {
    MISSING.split('|').any(|mark| cell.trim().eq_ignore_ascii_case(mark))
}

impl Notation {
    /// The number as programs write it, with its digits and any `+` kept: `(1.234,50)` is `-1234.50`.
    pub fn respell(self, cell: &str) -> Option<String> {
        let (mark, grouping) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let text: String = (cell.len() <= LONGEST).then_some(cell)?.trim().chars().map(plain).collect();
        let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let negative =
            bracketed.or(text.strip_prefix('-')).or(text.strip_suffix('-')).map(|rest| ("-", rest));
        let (sign, unsigned) =
            negative.or(text.strip_prefix('+').map(|rest| ("+", rest))).unwrap_or(("", text.as_str()));
        let (mantissa, exponent) = split(unsigned, &['e', 'E']);
        let (whole, fraction) = split(mantissa, &[mark]);

        let mut number = sign.to_owned();
        if !(whole.is_empty() && fraction.is_some()) {
            number += &ungrouped(whole, &[grouping, ' ', '\''])?;
        }
        if let Some(fraction) = fraction {
            number.extend([".", digits(fraction)?]);
        }
        if let Some(exponent) = exponent {
            digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))?;
            number.extend(["e", exponent]);
        }
        Some(number)
    }
}

/// Unicode's compatibility forms go too far here: they make 102 of 10².
fn plain(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xFEE0).unwrap_or(c),
        '−' => '-',
        '’' => '\'',
        '\u{a0}' | '\u{2009}' | '\u{202f}' => ' ',
        _ => c,
    }
}

fn digits(text: &str) -> Option<&str> {
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).then_some(text)
}

fn split<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(marks).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// The digits without the marks between thousands, if those stand where such marks do.
fn ungrouped(whole: &str, marks: &[char]) -> Option<String> {
    let (first, Some(rest)) = split(whole, marks) else { return digits(whole).map(str::to_owned) };
    let leads = digits(first)?.len() <= 3 && !first.starts_with('0');
    let regular = rest.split(marks).all(|group| digits(group).is_some_and(|group| group.len() == 3));
    (leads && regular).then(|| whole.replace(marks, ""))
}

/// What a column shows by itself.
#[derive(Clone, Copy)]
enum Fit {
    Alike,
    /// The cell rules out the other notation.
    Only(Notation, usize),
    Either(usize),
    Neither(usize),
}

fn fit(cells: &[&str]) -> Fit {
    let mut fit = Fit::Alike;
    for (row, cell) in cells.iter().enumerate().filter(|(_, cell)| !is_missing(cell)) {
        let only = match (Notation::Point.respell(cell), Notation::Comma.respell(cell)) {
            (None, None) => return Fit::Neither(row),
            (Some(_), None) => Notation::Point,
            (None, Some(_)) => Notation::Comma,
            (point, comma) => {
                if point != comma && matches!(fit, Fit::Alike) {
                    fit = Fit::Either(row);
                }
                continue;
            }
        };
        match fit {
            Fit::Only(notation, _) if notation != only => return Fit::Neither(row),
            Fit::Only(..) => {}
            _ => fit = Fit::Only(only, row),
        }
    }
    fit
}

/// The style of each column of a table. `delimiter` is what stood between its cells, if it was delimited text.
pub fn styles(columns: &[Vec<&str>], delimiter: Option<u8>) -> Vec<Style> {
    use Notation::{Comma, Point};

    let fits: Vec<Fit> = columns.iter().map(|cells| fit(cells)).collect();
    let shows = |wanted| fits.iter().any(|fit| matches!(fit, Fit::Only(notation, _) if *notation == wanted));
    let shows_point = shows(Point);
    let shows_comma = shows(Comma);
    // Semicolons are what programs use where the comma is decimal.
    let semicolons = delimiter == Some(b';');
    let settle = |cells: &[&str], row| {
        let has_commas = cells.iter().any(|cell| cell.contains([',', '，']));
        // A column of fixed decimals has no `900` beside `1.200`.
        let has_whole = cells.iter().any(|cell| !is_missing(cell) && !cell.contains(['.', '．']));
        match (shows_point, shows_comma) {
            (true, false) => Style::Sure(Point),
            (false, true) if semicolons => Style::Sure(Comma),
            _ if semicolons && has_commas => Style::Sure(Comma),
            // In a workbook or JSON, 1.234 may be a true number, which no notation applies to.
            (false, _) if has_whole && (semicolons || (shows_comma && delimiter.is_some())) => {
                Style::Unsure(Comma, row)
            }
            (false, false) if !has_commas => Style::Sure(Point),
            _ => Style::Unsure(Point, row),
        }
    };
    let style = |(fit, cells): (&Fit, &Vec<&str>)| match *fit {
        Fit::Alike => Style::Sure(Point),
        // Beside decimal points, `1,2` is a list.
        Fit::Only(Comma, row) if shows_point && !semicolons => Style::NotNumbers(row),
        Fit::Only(notation, _) => Style::Sure(notation),
        Fit::Either(row) => settle(cells, row),
        Fit::Neither(row) => Style::NotNumbers(row),
    };
    fits.iter().zip(columns).map(style).collect()
}
