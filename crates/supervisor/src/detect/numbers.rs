//! Reading a column of numbers, whose decimal mark is decided by the whole column.

use hivewright_core::text::fold;

const MISSING: [&str; 7] = ["", "-", "na", "n/a", "#n/a", "null", "none"];

/// Why a column cannot be read, and the index of the cell that shows it.
pub(super) type Fault = (usize, &'static str);

/// A missing value is NaN.
pub(super) fn read(cells: &[&str], delimiter: Option<u8>) -> Result<Vec<f64>, Fault> {
    let column = |decimal, group| -> Result<Vec<f64>, usize> {
        cells.iter().enumerate().map(|(row, cell)| number(cell, decimal, group).ok_or(row)).collect()
    };
    let (point, comma) = match (column('.', ','), column(',', '.')) {
        (Ok(point), Ok(comma)) => (point, comma),
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => return Ok(only),
        (Err(a), Err(b)) => {
            return Err((
                a.max(b),
                "is not a number in the column's style; write it like 1234.5, or leave it blank",
            ));
        }
    };
    let Some(row) = point.iter().zip(&comma).position(|(a, b)| a.to_bits() != b.to_bits()) else {
        return Ok(point);
    };
    // Every mark has three digits after it. Semicolons are what programs use where the comma is decimal.
    let semicolons = delimiter == Some(b';');
    let has_whole_numbers = || cells.iter().zip(&point).any(|(cell, n)| n.is_finite() && !cell.contains('.'));
    match (cells.iter().any(|cell| cell.contains(',')), semicolons) {
        (true, true) => Ok(comma),
        (false, _) if !(semicolons && has_whole_numbers()) => Ok(point),
        _ => Err((row, "may have decimals or thousands; save the numbers with no thousands separator")),
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    number(cell, '.', ',').or_else(|| number(cell, ',', '.')).is_some()
}

fn number(cell: &str, decimal: char, group: char) -> Option<f64> {
    if decimal == '.'
        && let Ok(plain) = cell.parse()
    {
        return Some(plain);
    }
    let text = fold(cell).replace('−', "-");
    if MISSING.contains(&text.as_str()) {
        return Some(f64::NAN);
    }
    let text = text.trim_end_matches('%').trim_end();
    let (whole, fraction) = text.split_once(decimal).map_or((text, None), |(a, b)| (a, Some(b)));
    let groups: Vec<&str> = whole.split([group, ' ', '\'', '’']).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let well_grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|digits| digits.len() == 3);
    let digits = (groups.len() == 1 || well_grouped).then(|| groups.concat())?;
    fraction.map_or_else(|| digits.parse(), |fraction| format!("{digits}.{fraction}").parse()).ok()
}
