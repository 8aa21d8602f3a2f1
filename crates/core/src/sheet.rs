//! Writing CSV that a spreadsheet opens as text.

/// A spreadsheet takes a cell that begins with one of these as a formula, and one with an apostrophe as text.
const NEEDS_APOSTROPHE: [char; 11] = ['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠', '\''];

fn guarded(text: &str) -> String {
    if text.starts_with(NEEDS_APOSTROPHE) { format!("'{text}") } else { text.to_owned() }
}

pub(crate) fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(NEEDS_APOSTROPHE)).unwrap_or(text)
}

/// The first row is the header.
pub fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>, csv::Error> {
    // Excel reads UTF-8 only after a byte-order mark. Quotes keep a cell whole whichever separator it expects.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::from("\u{feff}"));
    for row in rows {
        writer.write_record(row.iter().map(|cell| guarded(cell)))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}
