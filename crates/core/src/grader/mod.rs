//! Graders turn an answer into a score.

mod number;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{MAX_JSON_DEPTH, fold, json_depth, json_in, normalise};
use crate::{Invalid, Score, invalid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Grader {
    /// The answer equals the expected one once both are normalised.
    Equality {},
    /// The answer contains `text`, or else the expected answer, in any letter case.
    Contains {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    /// The answer matches `pattern`, and its first group, if it has one, equals the expected answer.
    /// With no `pattern`, each case's expected answer is the pattern.
    Regex {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pattern: Option<String>,
    },
    /// The last number in the answer is within `tolerance` of the last in the expected answer.
    Number {
        #[serde(default)]
        tolerance: f64,
        /// The tolerance is a share of the expected number.
        #[serde(default)]
        relative: bool,
    },
    /// The answer is JSON that fits `schema`. It scores the share of `fields` that equal the expected
    /// object's; by default, all of that object's fields.
    Json {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        schema: Option<Value>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        fields: Vec<String>,
    },
    /// A model scores the answer by `rubric`.
    Judge { rubric: String },
    /// `command` succeeds in a sandbox that holds the task's files, its answer in `.answer` and the expected one in
    /// `.expected`. With no `command`, each case's expected answer is the command. The Worker never sees it.
    Check {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command: Option<String>,
    },
}

impl Default for Grader {
    fn default() -> Self {
        Self::Equality {}
    }
}

/// How one case is graded: a grader, with the case's expected answer read and checked.
pub enum Check<'a> {
    Rule(Rule<'a>),
    Judge { rubric: &'a str },
    Command(&'a str),
}

/// Scores an answer with no model.
pub type Rule<'a> = Box<dyn Fn(&str) -> Score + Send + Sync + 'a>;

impl Grader {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        match self {
            Self::Contains { text: Some(text) } if text.trim().is_empty() => {
                Err(invalid!("the grader's text is empty, so every answer would contain it"))
            }
            Self::Check { command: Some(command) } if command.trim().is_empty() => {
                Err(invalid!("the grader's command is empty"))
            }
            Self::Regex { pattern: Some(pattern) } => compile_regex(pattern).map(drop),
            Self::Number { tolerance, .. } if !(0.0..f64::INFINITY).contains(tolerance) => {
                Err(invalid!("the grader's tolerance must be 0 or more, not {tolerance}"))
            }
            Self::Json { schema: Some(schema), .. } => compile_schema(schema).map(drop),
            Self::Judge { rubric } if rubric.trim().is_empty() => {
                Err(invalid!("the judge's rubric is empty"))
            }
            _ => Ok(()),
        }
    }

    /// Fails, with the reason, where this grader cannot grade a case that has this expected answer.
    pub fn check<'a>(&'a self, expected: Option<&'a str>) -> Result<Check<'a>, Invalid> {
        let required = || expected.ok_or_else(|| invalid!("it has no expected answer"));
        let rule: Rule<'a> = match self {
            Self::Judge { rubric } => return Ok(Check::Judge { rubric }),
            Self::Check { command } => {
                return command.as_deref().map_or_else(required, Ok).map(Check::Command);
            }
            Self::Equality {} => {
                let expected = required()?;
                Box::new(move |answer| equal(answer, expected).into())
            }
            Self::Contains { text } => {
                let wanted = fold(text.as_deref().map_or_else(required, Ok)?);
                Box::new(move |answer| fold(answer).contains(&wanted).into())
            }
            Self::Regex { pattern } => {
                let regex = compile_regex(pattern.as_deref().map_or_else(required, Ok)?)?;
                let extracts = pattern.is_some() && regex.captures_len() > 1;
                regex_rule(regex, expected.filter(|_| extracts))
            }
            Self::Number { tolerance, relative } => {
                let is_close = number::matcher(required()?, *tolerance, *relative)?;
                Box::new(move |answer| is_close(answer).into())
            }
            Self::Json { schema, fields } => {
                let expected =
                    if schema.is_some() && fields.is_empty() { expected } else { Some(required()?) };
                json_rule(schema.as_ref(), fields, expected)?
            }
        };
        Ok(Check::Rule(rule))
    }

    /// Whether an expected answer is something that the skill could itself reply, and so can be shown as an example.
    pub fn expects_answers(&self) -> bool {
        !matches!(self, Self::Regex { pattern: None } | Self::Check { .. })
    }
}

/// Two JSON objects or arrays are compared as values, since spacing and key order carry no meaning there.
fn equal(answer: &str, expected: &str) -> bool {
    match serde_json::from_str::<Value>(expected) {
        Ok(expected @ (Value::Object(_) | Value::Array(_))) => {
            serde_json::from_str(answer).is_ok_and(|answer| same_json(&answer, &expected))
        }
        _ => normalise(answer) == normalise(expected),
    }
}

fn regex_rule(regex: Regex, extract: Option<&str>) -> Rule<'_> {
    Box::new(move |answer| {
        let found = regex.captures(answer.trim());
        let agrees = |found: regex::Captures<'_>| {
            extract.is_none_or(|expected| found.get(1).is_some_and(|group| equal(group.as_str(), expected)))
        };
        found.is_some_and(agrees).into()
    })
}

fn json_rule(
    schema: Option<&Value>,
    fields: &[String],
    expected: Option<&str>,
) -> Result<Rule<'static>, Invalid> {
    let validator = schema.map(compile_schema).transpose()?;
    let expected: Option<Value> = (expected.map(serde_json::from_str).transpose())
        .map_err(|error| invalid!("its expected answer is not JSON: {error}"))?;
    // Each field is held as a JSON Pointer; the empty pointer is the whole value.
    let pointer = |key: &str| format!("/{}", key.replace('~', "~0").replace('/', "~1"));
    let pointers: Vec<String> = match &expected {
        None => Vec::new(),
        Some(_) if !fields.is_empty() => {
            fields.iter().map(|path| path.split('.').map(pointer).collect()).collect()
        }
        Some(Value::Object(object)) if !object.is_empty() => object.keys().map(|key| pointer(key)).collect(),
        Some(_) => vec![String::new()],
    };
    let mut wanted = Vec::new();
    for pointer in pointers {
        let value = expected.as_ref().and_then(|expected| expected.pointer(&pointer)).cloned();
        wanted.push((value.ok_or_else(|| invalid!("its expected answer has no field {pointer}"))?, pointer));
    }
    Ok(Box::new(move |answer| {
        let fits = |answer: &Value| validator.as_ref().is_none_or(|validator| validator.is_valid(answer));
        let Some(answer) = json_in(answer).filter(fits) else { return Score::ZERO };
        let is_right = |(value, pointer): &&(Value, String)| {
            answer.pointer(pointer).is_some_and(|got| same_json(got, value))
        };
        if wanted.is_empty() {
            Score::ONE
        } else {
            Score::share(wanted.iter().filter(is_right).count(), wanted.len())
        }
    }))
}

fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => normalise(a) == normalise(b),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        _ => a == b,
    }
}

fn compile_regex(pattern: &str) -> Result<Regex, Invalid> {
    Regex::new(pattern).map_err(|error| invalid!("{pattern:?} is not a regular expression: {error}"))
}

pub(crate) fn compile_schema(schema: &Value) -> Result<jsonschema::Validator, Invalid> {
    if json_depth(schema) > MAX_JSON_DEPTH {
        return Err(invalid!(
            "the JSON schema is nested over {MAX_JSON_DEPTH} deep; move parts of it to $defs"
        ));
    }
    jsonschema::validator_for(schema).map_err(|error| invalid!("the JSON schema is not valid: {error}"))
}
