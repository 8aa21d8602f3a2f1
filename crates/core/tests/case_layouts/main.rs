//! Cases from columns, variables and other tools' files, and back out again.
//!
//! The files in `parquet/` were written by pyarrow. The tests that read them say what they hold.
#![allow(clippy::unwrap_used)]

mod columns;
mod conversations;
mod export;
mod parquet;
mod promptfoo;
mod support;
mod tools;
