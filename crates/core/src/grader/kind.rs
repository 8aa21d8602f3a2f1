//! The kinds of grader, and how each grades one case.

use std::sync::Arc;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assertion::Assertion;
use super::compiled::{compile_regex, compile_schema};
use super::json::{equal, json_rule};
use super::{number, words};
use crate::text::fold;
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
    /// The answer does not contain `text`, in any letter case.
    Excludes { text: String },
    /// The answer is no longer than either limit.
    Length {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_words: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_characters: Option<u32>,
    },
    /// The F1 of the answer's words against the expected answer's.
    F1 {},
    /// One of promptfoo's assertions holds.
    Promptfoo(Assertion),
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
    /// A model sets the answer beside the expected one, in both orders. A win scores 1, and a tie a half.
    Pairwise { rubric: String },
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
    Pairwise { rubric: &'a str, rival: &'a str },
    Command { command: &'a str, expected: Option<&'a str> },
}

/// Scores an answer with no model.
pub type Rule<'a> = Box<dyn Fn(&str) -> Score + Send + Sync + 'a>;

impl Grader {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        match self {
            Self::Contains { text: Some(text) } | Self::Excludes { text } if text.trim().is_empty() => {
                Err(invalid!("the grader's text is empty, so every answer would contain it"))
            }
            Self::Length { max_words: None, max_characters: None } => {
                Err(invalid!("a length grader needs max_words or max_characters"))
            }
            Self::Promptfoo(assertion) => assertion.test().map(drop),
            Self::Check { command: Some(command) } if command.trim().is_empty() => {
                Err(invalid!("the grader's command is empty"))
            }
            Self::Regex { pattern: Some(pattern) } => compile_regex(pattern).map(drop),
            Self::Number { tolerance, .. } if !(0.0..f64::INFINITY).contains(tolerance) => {
                Err(invalid!("the grader's tolerance must be 0 or more, not {tolerance}"))
            }
            Self::Json { schema: Some(schema), .. } => compile_schema(schema).map(drop),
            Self::Judge { rubric } | Self::Pairwise { rubric } if rubric.trim().is_empty() => {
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
            Self::Pairwise { rubric } => return Ok(Check::Pairwise { rubric, rival: required()? }),
            Self::Check { command } => {
                return Ok(Check::Command {
                    command: command.as_deref().map_or_else(required, Ok)?,
                    expected,
                });
            }
            Self::Equality {} => {
                let expected = required()?;
                Box::new(move |answer| equal(answer, expected).into())
            }
            Self::Contains { text } => {
                let wanted = fold(text.as_deref().map_or_else(required, Ok)?);
                Box::new(move |answer| fold(answer).contains(&wanted).into())
            }
            Self::Excludes { text } => {
                let unwanted = fold(text);
                Box::new(move |answer| (!fold(answer).contains(&unwanted)).into())
            }
            Self::Length { max_words, max_characters } => Box::new(move |answer| {
                let within =
                    |count: usize, most: &Option<u32>| most.is_none_or(|most| count <= most as usize);
                (within(words::count(answer), max_words)
                    && within(answer.trim().chars().count(), max_characters))
                .into()
            }),
            Self::F1 {} => {
                let expected = required()?;
                Box::new(move |answer| words::f1(answer, expected))
            }
            Self::Promptfoo(assertion) => {
                let holds = assertion.test()?;
                Box::new(move |answer| holds(answer).into())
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
                Box::new(json_rule(schema.as_ref(), fields, expected)?)
            }
        };
        Ok(Check::Rule(rule))
    }

    /// Whether an expected answer is something that the skill could itself reply, and so can be shown as an example.
    pub(super) fn expects_answers(&self) -> bool {
        !matches!(self, Self::Regex { pattern: None } | Self::Check { .. })
    }

    /// Whether a case's expected answer bears on the grade.
    pub(super) fn reads_expected(&self) -> bool {
        match self {
            Self::Regex { pattern: Some(pattern) } => {
                compile_regex(pattern).is_ok_and(|regex| regex.captures_len() > 1)
            }
            Self::Contains { text } => text.is_none(),
            Self::Excludes { .. } | Self::Length { .. } | Self::Promptfoo(_) => false,
            _ => true,
        }
    }

    /// How many times it asks the judge about one answer.
    pub fn judge_calls(&self) -> usize {
        match self {
            Self::Judge { .. } => 1,
            Self::Pairwise { .. } => 2,
            _ => 0,
        }
    }

    /// The one answer that passes, where the grader itself names it.
    pub fn answer(&self) -> Option<String> {
        if let Self::Promptfoo(assertion) = self { assertion.answer() } else { None }
    }

    /// The text that an answer must have in it, where the grader names one.
    pub(crate) fn wanted_text(&self) -> Option<String> {
        match self {
            Self::Contains { text } => text.clone(),
            Self::Promptfoo(assertion) => assertion.wanted_text(),
            _ => None,
        }
    }

    /// Its `kind`, or its type in promptfoo.
    pub(super) fn kind(&self) -> String {
        match self {
            Self::Promptfoo(assertion) => assertion.r#type.clone(),
            _ => serde_json::json!(self)["kind"].as_str().unwrap_or_default().to_owned(),
        }
    }
}

fn regex_rule(regex: Arc<Regex>, extract: Option<&str>) -> Rule<'_> {
    Box::new(move |answer| {
        let found = regex.captures(answer.trim());
        let agrees = |found: regex::Captures<'_>| {
            extract.is_none_or(|expected| found.get(1).is_some_and(|group| equal(group.as_str(), expected)))
        };
        found.is_some_and(agrees).into()
    })
}
