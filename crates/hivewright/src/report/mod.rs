//! An evaluation or a comparison, for people and for other tools. One [`Document`] is made of either, and each format
//! writes that.

mod comparison;
mod csv;
mod document;
mod evaluation;
mod file;
mod markdown;
mod markup;
mod tables;

pub(crate) use document::{Document, Row, percent};
pub(crate) use file::ReportFile;
