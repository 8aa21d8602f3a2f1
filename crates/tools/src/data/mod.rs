//! Tools that query and draw tables.

mod cell;
mod chart;
mod column;
mod describe;
pub(crate) mod export;
mod notes;
mod number;
mod plot;
mod query;
mod sql;
pub(crate) mod table;

pub(crate) use chart::Chart;
pub use describe::describe_table;
pub(crate) use sql::Sql;
