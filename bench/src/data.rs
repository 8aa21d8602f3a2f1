//! Reading the public data sets.

use std::path::Path;

use anyhow::{Context, Result};
use hivewright_core::case::Case;
use hivewright_core::case_file::{self, Columns};

/// Columns that are not named are found as an import would find them.
pub fn read_cases(path: &Path, input: &[&str], expected: Option<&str>) -> Result<Vec<Case>> {
    let input = input.iter().map(|&column| column.to_owned()).collect();
    let columns = Columns { input, expected: expected.map(str::to_owned), group: None };
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(case_file::read(&path.to_string_lossy(), &bytes, &columns, &[], None)?.cases)
}
