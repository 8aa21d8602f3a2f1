//! The description of a Parquet file's columns, which stands at its end.

use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};

const MAX_FOOTER_BYTES: usize = 8 << 20;
/// The library recurses once for each level of a schema, so their number is checked before it begins.
const MAX_FIELDS: usize = 500;
const MAX_DEPTH: usize = 32;

pub(super) fn read(file: &[u8]) -> Result<ParquetMetaData> {
    let refused = ParquetError::General;
    let footer = footer(file).ok_or_else(|| refused("it is cut off or encrypted".to_owned()))?;
    if footer.len() > MAX_FOOTER_BYTES {
        return Err(refused(format!("its footer is over {} MiB", MAX_FOOTER_BYTES >> 20)));
    }
    let fields = field_count(footer).ok_or_else(|| refused("its footer is damaged".to_owned()))?;
    // The schema's root is counted too.
    if fields > MAX_FIELDS + 1 {
        return Err(refused(format!("it has more than {MAX_FIELDS} columns, nested ones included")));
    }
    let schema = ParquetMetaDataReader::decode_schema(footer)?;
    if schema.columns().iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
        return Err(refused(format!("its columns are nested more than {MAX_DEPTH} deep")));
    }
    let options = ParquetMetaDataOptions::new().with_schema(schema);
    ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options))
}

fn footer(file: &[u8]) -> Option<&[u8]> {
    let (rest, length) = file.strip_suffix(b"PAR1")?.split_last_chunk()?;
    rest.get(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..)
}

/// In Thrift's compact protocol, a footer begins with the format's version and then the list of fields. A list's
/// length is in its first four bits, or follows in groups of seven.
fn field_count(footer: &[u8]) -> Option<usize> {
    let [0x15, 0..0x80, 0x19, list, low, high, ..] = *footer else { return None };
    Some(match (list >> 4, low, high) {
        (length @ 0..15, ..) => length.into(),
        (_, 0..0x80, _) => low.into(),
        (_, _, 0..0x80) => usize::from(low & 0x7f) | usize::from(high) << 7,
        _ => usize::MAX,
    })
}
