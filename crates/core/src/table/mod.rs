//! Reading a table from a file as people save it: delimited text, JSON objects or an Excel workbook.

pub mod dates;
mod delimited;
mod file;
mod grid;
mod header;
mod json;
mod limits;
pub mod numbers;
mod rows;
mod workbook;

pub(crate) use file::read;
pub use grid::Grid;
pub(crate) use json::cell as json_cell;
pub(crate) use limits::{MAX_FILE_BYTES, MAX_ROW_BYTES};
pub(crate) use rows::{Place, Table};
