//! The data and office tools, each called on a workspace of its own.
#![allow(clippy::unwrap_used)]

mod charts;
mod fixture;
mod office;
mod sql;
