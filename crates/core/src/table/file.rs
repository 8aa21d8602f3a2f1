//! Choosing a reader by a file's content and name.

use super::header::Wanted;
use super::limits::MAX_FILE_BYTES;
use super::rows::Table;
use super::{delimited, json, parquet, workbook, yaml};
use crate::{Invalid, decode, invalid};

pub(crate) fn read(file_name: &str, bytes: &[u8], wanted: &Wanted) -> Result<Table, Invalid> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(invalid!("{file_name} is larger than {} MiB; split it", MAX_FILE_BYTES >> 20));
    }
    // A text may begin with these letters too, but holds no NUL.
    if bytes.starts_with(b"PAR1") && bytes.contains(&0) {
        return parquet::read(file_name, bytes);
    }
    if bytes.starts_with(b"PK\x03\x04") {
        return workbook::read(file_name, bytes, wanted);
    }
    if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        return Err(invalid!(
            "{file_name} is an .xls workbook or has a password; save it as .xlsx with no password, or as CSV"
        ));
    }
    let text = decode(file_name, bytes)
        .map_err(|error| invalid!("{error} (in Excel, \"CSV UTF-8\") or as .xlsx"))?;
    let extension = file_name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    match extension.as_deref() {
        Some("csv") => delimited::read(file_name, &text, b',', wanted),
        Some("json" | "jsonl" | "ndjson") => json::read(file_name, &text, wanted),
        _ if text.trim_start().trim_start_matches('[').trim_start().starts_with('{') => {
            json::read(file_name, &text, wanted)
        }
        Some("yaml" | "yml") => yaml::read(file_name, &text, wanted),
        Some("tsv" | "tab" | "txt") => delimited::read(file_name, &text, b'\t', wanted),
        _ => delimited::read(file_name, &text, b',', wanted),
    }
}
