//! Unpacking a Parquet file's pages within a limit. The library would trust the sizes that the file declares, and a
//! few bytes can declare gigabytes.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::bloom_filter::Sbbf;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{RowGroupReader, SerializedPageReader};
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;

use crate::table::limits::MAX_EXPANDED_BYTES;

/// The least that a value or a page is counted as, since even an empty one takes memory.
const VALUE_BYTES: usize = 16;
const PAGE_BYTES: usize = 256;

/// How many bytes each stage of reading has made so far.
#[derive(Default)]
pub(super) struct Allowance {
    pages: usize,
    values: usize,
    cells: usize,
}

fn spend(spent: &mut usize, bytes: usize) -> Result<()> {
    *spent = spent.saturating_add(bytes);
    if *spent > MAX_EXPANDED_BYTES {
        return Err(ParquetError::General(format!(
            "it unpacks to more than {} MiB",
            MAX_EXPANDED_BYTES >> 20
        )));
    }
    Ok(())
}

impl Allowance {
    pub(super) fn spend_on_cells(&mut self, bytes: usize) -> Result<()> {
        spend(&mut self.cells, bytes)
    }
}

pub(super) struct RowGroup<'a> {
    metadata: &'a RowGroupMetaData,
    columns: Vec<Vec<Page>>,
}

impl<'a> RowGroup<'a> {
    pub(super) fn unpack(
        file: &Arc<Bytes>,
        metadata: &'a RowGroupMetaData,
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let columns = metadata.columns().iter().map(|column| pages(file, column, allowance));
        let group = Self { metadata, columns: columns.collect::<Result<_>>()? };
        for column in 0..group.num_columns() {
            let bytes = match group.get_column_reader(column)? {
                ColumnReader::ByteArrayColumnReader(reader) => text_bytes(reader)?,
                ColumnReader::FixedLenByteArrayColumnReader(reader) => text_bytes(reader)?,
                _ => 0,
            };
            spend(&mut allowance.values, bytes)?;
        }
        Ok(group)
    }
}

/// A dictionary can repeat one long text in every row. Here the repeats still share their bytes.
fn text_bytes<T: DataType>(mut reader: ColumnReaderImpl<T>) -> Result<usize> {
    let mut bytes = 0;
    loop {
        let mut values = Vec::new();
        let (.., levels) =
            reader.read_records(1024, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values)?;
        if levels == 0 {
            return Ok(bytes);
        }
        bytes += values.iter().map(|value| value.as_bytes().len()).sum::<usize>();
    }
}

fn pages(file: &Arc<Bytes>, column: &ColumnChunkMetaData, allowance: &mut Allowance) -> Result<Vec<Page>> {
    let as_stored = column.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
    // A nested value is written with the names of its fields.
    let value_bytes =
        VALUE_BYTES + column.column_path().parts().iter().skip(1).map(String::len).sum::<usize>();
    let unpack = |page: Result<Page>| {
        let mut page = page?;
        check_encoding(page.encoding())?;
        spend(&mut allowance.values, (page.num_values() as usize).saturating_mul(value_bytes))?;
        let (bytes, plain) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { buf, is_compressed: false, .. } => (buf, usize::MAX),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        let (levels, packed) = bytes.split_at(plain.min(bytes.len()));
        let mut unpacked = levels.to_vec();
        decompress(column.compression(), packed, MAX_EXPANDED_BYTES - allowance.pages, &mut unpacked)?;
        spend(&mut allowance.pages, unpacked.len() + PAGE_BYTES)?;
        *bytes = unpacked.into();
        Ok(page)
    };
    SerializedPageReader::new(Arc::clone(file), &as_stored, 0, None)?.map(unpack).collect()
}

/// The delta encodings of text declare sizes of their own, inside the page.
fn check_encoding(encoding: Encoding) -> Result<()> {
    if matches!(encoding, Encoding::DELTA_BYTE_ARRAY | Encoding::DELTA_LENGTH_BYTE_ARRAY) {
        return Err(ParquetError::General(format!("it has the encoding {encoding}, not a plain one")));
    }
    Ok(())
}

/// Adds to `unpacked`, and stops just past `most` bytes.
fn decompress(codec: Compression, packed: &[u8], most: usize, unpacked: &mut Vec<u8>) -> Result<()> {
    let damaged =
        |error: &dyn std::fmt::Display| ParquetError::General(format!("a page is damaged ({error})"));
    let reader: Box<dyn Read> = match codec {
        _ if packed.is_empty() => return Ok(()),
        Compression::UNCOMPRESSED => Box::new(packed),
        Compression::GZIP(_) => Box::new(flate2::read::MultiGzDecoder::new(packed)),
        Compression::ZSTD(_) => {
            Box::new(ruzstd::decoding::StreamingDecoder::new(packed).map_err(|error| damaged(&error))?)
        }
        Compression::SNAPPY => {
            let length = snap::raw::decompress_len(packed).map_err(|error| damaged(&error))?;
            spend(&mut (MAX_EXPANDED_BYTES - most), length)?;
            unpacked
                .extend(snap::raw::Decoder::new().decompress_vec(packed).map_err(|error| damaged(&error))?);
            return Ok(());
        }
        Compression::BROTLI(_) | Compression::LZO | Compression::LZ4 | Compression::LZ4_RAW => {
            return Err(ParquetError::General("its compression is not Snappy, gzip or Zstandard".to_owned()));
        }
    };
    reader.take(most as u64 + 1).read_to_end(unpacked).map(drop).map_err(|error| damaged(&error))
}

impl RowGroupReader for RowGroup<'_> {
    fn metadata(&self) -> &RowGroupMetaData {
        self.metadata
    }

    fn num_columns(&self) -> usize {
        self.columns.len()
    }

    fn get_column_page_reader(&self, column: usize) -> Result<Box<dyn PageReader>> {
        Ok(Box::new(Pages(self.columns[column].clone().into_iter())))
    }

    fn get_column_bloom_filter(&self, _: usize) -> Option<&Sbbf> {
        None
    }

    fn get_row_iter(&self, projection: Option<Type>) -> Result<RowIter<'_>> {
        RowIter::from_row_group(projection, self)
    }
}

struct Pages(std::vec::IntoIter<Page>);

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.next())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.as_slice().first().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: matches!(page, Page::DictionaryPage { .. }),
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.next();
        Ok(())
    }
}
