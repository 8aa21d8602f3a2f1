//! YAML as front matter has it: often a little broken when read, and cut out with a plain search for `---`.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value, json};

use crate::text::one_line;
use crate::{Invalid, invalid};

/// Aliases can make any amount of these from a few lines.
const MAX_NODES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 256 << 10;

/// The top-level fields. A value that is not YAML, such as a sentence with a colon, is taken as text.
pub(super) fn parse(source: &str, warn: &mut impl FnMut(String)) -> Result<Map<String, Value>, Invalid> {
    let value = as_written(source).or_else(|error| {
        let error = error.without_snippet();
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let refusal = invalid!("the front matter is not valid YAML: {}", one_line(&message, 400));
        if matches!(error, serde_saphyr::Error::Budget { .. } | serde_saphyr::Error::AliasError { .. }) {
            return Err(refusal);
        }
        let mended: String = entries(source).into_iter().map(|entry| repair(entry, warn)).collect();
        as_written(&mended).map_err(|_| refusal)
    })?;
    match value {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(invalid!("the front matter has no fields; write them as in \"name: support-triage\"")),
    }
}

/// Each unindented line with the lines that continue it.
fn entries(source: &str) -> Vec<&str> {
    let breaks = source.match_indices('\n').map(|(at, _)| at + 1);
    let starts = breaks.filter(|&at| source[at..].starts_with(char::is_alphanumeric));
    let bounds: Vec<usize> = [0].into_iter().chain(starts).chain([source.len()]).collect();
    bounds.windows(2).map(|pair| &source[pair[0]..pair[1]]).collect()
}

fn repair(entry: &str, warn: &mut impl FnMut(String)) -> String {
    match entry.split_once(": ") {
        Some((key, value))
            if !key.contains('\n')
                && !value.trim_start_matches(' ').starts_with(['\n', '|', '>'])
                && shape(entry).is_err() =>
        {
            warn(format!("the value of {key} is not valid YAML, so it is read as text; put it in quotes"));
            format!("{key}: {}\n", json!(value.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        _ => entry.to_owned(),
    }
}

fn shape(source: &str) -> Result<Value, serde_saphyr::Error> {
    let budget = serde_saphyr::budget! { max_nodes: MAX_NODES, max_total_scalar_bytes: MAX_TEXT_BYTES };
    serde_saphyr::from_str_with_options(source, serde_saphyr::options! { budget: budget })
}

/// Parses twice. The first pass finds the scalars and the second reads them as text, so `1.10` keeps its zero.
fn as_written(source: &str) -> Result<Value, serde_saphyr::Error> {
    let shape = shape(source)?;
    if !shape.is_object() {
        return Ok(shape);
    }
    serde_saphyr::with_deserializer_from_str(source, |deserializer| {
        AsWritten(&shape).deserialize(deserializer)
    })
}

struct AsWritten<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for AsWritten<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Object(_) => deserializer.deserialize_map(self),
            Value::Number(_) | Value::Bool(_) => String::deserialize(deserializer).map(Value::String),
            other => IgnoredAny::deserialize(deserializer).map(|_| other.clone()),
        }
    }
}

impl<'de> Visitor<'de> for AsWritten<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = map.next_value_seed(AsWritten(&self.0[&key]))?;
            fields.insert(key, value);
        }
        Ok(Value::Object(fields))
    }
}

/// A text on one line that every YAML version reads back as that text. It never contains `---`, at which the
/// reference parser cuts the file even inside quotes; a general serialiser does not promise that.
pub(super) fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || " -_.,;/()'".contains(c))
        && !text.ends_with(' ')
        && !text.contains("---")
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '-' if quoted.ends_with("--") => quoted.push_str("\\x2d"),
            _ if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) => {
                quoted.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
