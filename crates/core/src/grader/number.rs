//! Grading a number within a tolerance.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{fold, one_line};
use crate::{Invalid, invalid};

/// A minus sign counts only where no letter or digit stands before it, so `10-12` ends in 12.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"((?-u:\B)[-−][$€£]?)?((?:[0-9]+(?:[.,][0-9]+)*|(?-u:\B)\.[0-9]+)(?:e[-+]?[0-9]+)?)")
        .expect("the pattern is valid")
});

/// Tells whether an answer's last number is close enough to that of `expected`.
pub(super) fn matcher(
    expected: &str,
    tolerance: f64,
    relative: bool,
) -> Result<impl Fn(&str) -> bool, Invalid> {
    let wanted = last_number(expected)
        .ok_or_else(|| invalid!("its expected answer {:?} has no number", one_line(expected, 40)))?;
    // The last term absorbs binary rounding, so that 1.1 is within 0.1 of 1.
    let margin = if relative { tolerance * wanted.abs() } else { tolerance } + wanted.abs() * 1e-13;
    Ok(move |answer: &str| last_number(answer).is_some_and(|got| (got - wanted).abs() <= margin))
}

fn last_number(text: &str) -> Option<f64> {
    let text = fold(text);
    let found = NUMBER.captures_iter(&text).last()?;
    let size: f64 = with_decimal_point(&found[2]).parse().ok().filter(|size: &f64| size.is_finite())?;
    Some(if found.get(1).is_some() { -size } else { size })
}

/// A comma groups thousands where it can (`1,234`), and is a decimal comma where it cannot (`3,5`, `1.234,5`).
fn with_decimal_point(digits: &str) -> String {
    let Some((before, after)) = digits.rsplit_once(',') else { return digits.to_owned() };
    let groups = after.split('.').next().is_some_and(|group| group.len() == 3) && before != "0";
    if groups && !before.contains('.') {
        digits.replace(',', "")
    } else {
        format!("{}.{after}", before.replace('.', ""))
    }
}
