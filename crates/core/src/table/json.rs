//! JSON objects as rows, one after another or in an array. Their keys are the columns.

use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::limits::{MAX_COLUMNS, MAX_ROW_BYTES, MAX_ROWS, check_size, too_wide};
use super::rows::{Cell, Place, Row, Table};
use crate::text::fold;
use crate::{Invalid, invalid};

pub(super) fn read(name: &str, text: &str, wanted: &[String]) -> Result<Table, Invalid> {
    let mut table = Table { name: name.to_owned(), ..Table::default() };
    // For each key, its column and the last item that had it.
    let mut columns: HashMap<String, (usize, usize)> = HashMap::new();
    let mut cells = 0;
    let mut stranger = None;
    for (item, (place, source)) in items(name, text)?.into_iter().enumerate() {
        let mut row = Row { place, cells: Vec::new() };
        if source.len() > MAX_ROW_BYTES {
            let cause =
                format!("it is longer than {} MiB; write one object for each row", MAX_ROW_BYTES >> 20);
            return Err(table.error(&row, cause));
        }
        let Ok(Members(members)) = serde_json::from_str(source) else {
            return Err(
                table.error(&row, "it is not a JSON object; write each row as {\"column\": \"value\"}")
            );
        };
        cells += members.len();
        check_size(name, 0, cells)?;
        let mut has_wanted = members.is_empty();
        for (key, value) in members {
            let folded = fold(&key);
            has_wanted |= wanted.contains(&folded);
            let (column, last_item) = columns.entry(folded).or_insert_with(|| {
                table.header.push((table.header.len(), key.trim().to_owned()));
                (table.header.len() - 1, usize::MAX)
            });
            let repeated = std::mem::replace(last_item, item) == item;
            let cell =
                if repeated { Err(format!("it has the key {key:?} twice; remove one")) } else { cell(value) };
            row.cells.push((*column, cell));
        }
        if table.header.len() > MAX_COLUMNS {
            return Err(table.error(&row, too_wide()));
        }
        stranger = stranger.or((!has_wanted).then_some(place));
        table.rows.push(row);
    }
    // An object with other keys than its neighbours would pass for a blank row.
    match stranger.zip(wanted.iter().find(|key| columns.contains_key(*key))) {
        Some((place, key)) => {
            Err(invalid!("{name}, {place}: it has no key {key:?}; give every row the same keys"))
        }
        None => Ok(table),
    }
}

/// The source of each row, and where it is.
fn items<'a>(name: &str, text: &'a str) -> Result<Vec<(Place, &'a str)>, Invalid> {
    let mut line = 1;
    let mut counted = 0;
    let mut line_of = |source: &str| {
        let start = source.as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count();
        counted = start;
        line
    };
    let mut items = Vec::new();
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        let rest = text[stream.byte_offset()..].trim_start();
        let Some(value) = stream.next() else { return Ok(items) };
        let not_json = |line, error| invalid!("{name}, line {line}: it is not valid JSON ({error})");
        let source = value.map_err(|error| not_json(line_of(rest), error))?.get();
        if source.starts_with('[') {
            let FirstItems(array) =
                serde_json::from_str(source).map_err(|error| not_json(line_of(source), error))?;
            check_size(name, items.len() + array.len(), 0)?;
            let numbered = array.into_iter().map(RawValue::get).zip(1..);
            items.extend(numbered.map(|(source, item)| (Place::LineAndItem(line_of(source), item), source)));
        } else {
            check_size(name, items.len() + 1, 0)?;
            items.push((Place::Line(line_of(source)), source));
        }
    }
}

/// A number keeps its digits as written, which a float would not.
pub(crate) fn cell(value: &RawValue) -> Cell {
    let source = value.get();
    if source.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return Ok(source.to_owned());
    }
    match serde_json::from_str(source).map_err(|error| format!("a value is not valid JSON ({error})"))? {
        Value::String(text) => Ok(text),
        Value::Null => Ok(String::new()),
        other => Ok(other.to_string()),
    }
}

/// An array's items, up to one more than a table may have.
struct FirstItems<'a>(Vec<&'a RawValue>);

impl<'de> Deserialize<'de> for FirstItems<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for FirstItems<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push(item);
            if self.0.len() > MAX_ROWS {
                return IgnoredAny.visit_seq(items).map(|_| self);
            }
        }
        Ok(self)
    }
}

/// An object's members in order, repeated keys included.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
