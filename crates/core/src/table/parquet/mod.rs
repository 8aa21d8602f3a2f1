//! Parquet files. Lists and structs become JSON text, as they would in JSON Lines.

mod footer;
mod pages;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::RowGroupReader;
use parquet::record::Field;
use serde_json::Value;

use self::pages::{Allowance, RowGroup};
use super::limits::{MAX_ROW_BYTES, check_size};
use super::rows::{Cell, Place, Row, Table};
use crate::text::one_line;
use crate::{Invalid, invalid};

pub(super) fn read(name: &str, bytes: &[u8]) -> Result<Table, Invalid> {
    // The library panics on some damaged files. Nothing that it touched outlives this call.
    catch_unwind(AssertUnwindSafe(|| table(name, bytes)))
        .unwrap_or_else(|_| Err(unreadable(name, "it is damaged")))
}

fn unreadable(name: &str, cause: &str) -> Invalid {
    invalid!("{name} cannot be read as Parquet: {}; save it again, or as JSON Lines", one_line(cause, 200))
}

fn table(name: &str, bytes: &[u8]) -> Result<Table, Invalid> {
    let failed = |error: ParquetError| match error {
        ParquetError::General(cause) => unreadable(name, &cause),
        other => unreadable(name, &other.to_string()),
    };
    let metadata = footer::read(bytes).map_err(failed)?;
    let fields = metadata.file_metadata().schema().get_fields();
    let header = Vec::from_iter(fields.iter().map(|field| field.name().trim().to_owned()).enumerate());
    let features = hugging_face_features(metadata.file_metadata());
    let labels = Vec::from_iter(fields.iter().map(|field| &features[field.name()]["names"]));
    let file = Arc::new(Bytes::copy_from_slice(bytes));
    let mut allowance = Allowance::default();
    let mut rows = Vec::new();
    for group in metadata.row_groups() {
        let count = rows.len().saturating_add(usize::try_from(group.num_rows()).unwrap_or(usize::MAX));
        check_size(name, count, count.saturating_mul(header.len()))?;
        let group = RowGroup::unpack(&file, group, &mut allowance).map_err(failed)?;
        for record in group.get_row_iter(None).map_err(failed)? {
            let record = record.map_err(failed)?;
            let fields = record.get_column_iter().zip(&labels);
            let cells = Vec::from_iter(fields.map(|((_, field), labels)| cell(field, labels)).enumerate());
            let written = cells.iter().map(|(_, cell)| cell.as_ref().map_or(0, String::len));
            allowance.spend_on_cells(written.sum()).map_err(failed)?;
            rows.push(Row { place: Place::Row(rows.len() + 1), cells });
        }
    }
    Ok(Table { name: name.to_owned(), header, rows, ..Table::default() })
}

/// Hugging Face stores a class as its number, and the classes' names here.
fn hugging_face_features(metadata: &FileMetaData) -> Value {
    let entry = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "huggingface");
    let json = entry.and_then(|entry| entry.value.as_deref()).filter(|json| json.len() <= MAX_ROW_BYTES);
    let described: Value = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    described["info"]["features"].clone()
}

fn cell(field: &Field, labels: &Value) -> Cell {
    let mut room = MAX_ROW_BYTES;
    Ok(match value(field, &mut room)? {
        Value::Null => String::new(),
        Value::String(text) => text,
        // A class of -1 is an unlabelled row.
        Value::Number(class) if labels.is_array() => {
            let name = class.as_u64().and_then(|class| labels[class as usize].as_str());
            name.unwrap_or_default().to_owned()
        }
        other => other.to_string(),
    })
}

/// `room` is how many bytes the cell may still take.
fn value(field: &Field, room: &mut usize) -> Result<Value, String> {
    let size = match field {
        Field::Str(text) => text.len(),
        Field::Bytes(bytes) => bytes.len(),
        _ => 0,
    };
    let too_long = || format!("a cell is longer than {} MiB", MAX_ROW_BYTES >> 20);
    *room = room.checked_sub(size + 2).ok_or_else(too_long)?;
    Ok(match field {
        Field::Null => Value::Null,
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) => bytes.as_utf8().map_err(|_| "a cell holds bytes that are not text")?.into(),
        Field::Float(number) if number.is_nan() => Value::Null,
        Field::Double(number) if number.is_nan() => Value::Null,
        // pandas turns a column of whole numbers into floats if one is missing.
        Field::Double(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
        Field::Decimal(_) => field.to_string().into(),
        Field::Group(row) => {
            let member = |(key, field): (&String, &Field)| Ok((key.clone(), value(field, room)?));
            Value::Object(row.get_column_iter().map(member).collect::<Result<_, String>>()?)
        }
        Field::ListInternal(list) => {
            list.elements().iter().map(|field| value(field, room)).collect::<Result<_, _>>()?
        }
        Field::MapInternal(map) => {
            let entry = |(key, field): &(Field, Field)| Ok((cell(key, &Value::Null)?, value(field, room)?));
            Value::Object(map.entries().iter().map(entry).collect::<Result<_, String>>()?)
        }
        // A number or a truth value is shown as JSON writes it. A date is not, and stays text.
        other => {
            let shown = other.to_string();
            serde_json::from_str(&shown).unwrap_or(Value::String(shown))
        }
    })
}
