//! Rows of bars along one stretch of time.

use jiff::Timestamp;
use serde::Serialize;

use super::scale::place;

pub(crate) struct Span {
    pub(crate) row: String,
    pub(crate) during: (Timestamp, Timestamp),
    /// The class that gives its colour.
    pub(crate) kind: String,
    pub(crate) note: String,
}

#[derive(Serialize)]
struct Bar {
    x: f64,
    width: f64,
    kind: String,
    note: String,
}

#[derive(Serialize)]
pub(crate) struct Timeline {
    /// In the order of their first spans.
    rows: Vec<(String, Vec<Bar>)>,
    start: Timestamp,
    ms: i64,
}

impl Timeline {
    /// Even an instant is wide enough to see.
    const LEAST_WIDTH: f64 = 0.6;

    pub(crate) fn new(spans: Vec<Span>) -> Option<Self> {
        let start = spans.iter().map(|span| span.during.0).min()?;
        let since = |at: Timestamp| at.as_millisecond() - start.as_millisecond();
        let ms = since(spans.iter().map(|span| span.during.1).max()?).max(1);
        let position = |at| place(since(at) as f64, (0.0, ms as f64));
        let mut rows: Vec<(String, Vec<Bar>)> = Vec::new();
        for Span { row, during, kind, note } in spans {
            let from = position(during.0);
            let to = position(during.1);
            let bar = Bar {
                x: from.min(100.0 - Self::LEAST_WIDTH),
                width: (to - from).max(Self::LEAST_WIDTH),
                kind,
                note,
            };
            match rows.iter_mut().find(|(name, _)| *name == row) {
                Some((_, bars)) => bars.push(bar),
                None => rows.push((row, vec![bar])),
            }
        }
        Some(Self { rows, start, ms })
    }
}
