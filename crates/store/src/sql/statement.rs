//! A statement with its parameters, and what running it gives.

use std::borrow::Cow;

use super::row::{Row, Value};

pub(crate) struct Query {
    pub(super) text: Cow<'static, str>,
    pub(super) values: Vec<Value>,
}

/// What a statement returned, and how many rows it changed.
pub(super) struct Outcome {
    pub(super) rows: Vec<Row>,
    pub(super) changed: u64,
}

pub(crate) fn query(text: &'static str) -> Query {
    Query { text: text.into(), values: Vec::new() }
}

/// A query that is put together from this crate's own words. Everything else is bound.
pub(crate) fn composed(text: String) -> Query {
    Query { text: text.into(), values: Vec::new() }
}

/// `$first, …`, `count` of them.
pub(crate) fn placeholders(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

impl Query {
    pub(crate) fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }
}
