//! Examples as JSON Lines.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::skill::Example;
use crate::{Invalid, invalid};

/// A value need not be a string, so that a JSON answer can be written without escapes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    input: Value,
    output: Value,
}

pub(super) fn read(text: &str) -> Result<Vec<Example>, Invalid> {
    let as_text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let example = |(line, number): (&str, usize)| {
        let Line { input, output } = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 ", " at ");
            invalid!("line {number}: {cause}; write each line as {{\"input\": \"…\", \"output\": \"…\"}}")
        })?;
        Ok(Example { input: as_text(input), output: as_text(output) })
    };
    text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).map(example).collect()
}

pub(super) fn write(examples: &[Example]) -> String {
    examples.iter().map(|example| json!(example).to_string() + "\n").collect()
}
