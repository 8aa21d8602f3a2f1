//! One typed value in a table.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
}

impl Cell {
    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Real(number) => Some(number),
            Self::Null | Self::Text(_) => None,
        }
    }

    pub(super) fn text(text: &str) -> Self {
        if text.trim().is_empty() { Self::Null } else { Self::Text(text.trim().to_owned()) }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Integer(number) => number.fmt(f),
            // 15 digits hide the binary rounding in 0.1 + 0.2.
            Self::Real(number) => write!(f, "{:?}", format!("{number:.14e}").parse().unwrap_or(*number)),
            Self::Text(text) => f.write_str(text),
        }
    }
}
