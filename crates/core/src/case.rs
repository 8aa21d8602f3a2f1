//! A case is an input with what is known about its right answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::brief::Brief;
use crate::grader::{Check, Grader};
use crate::{Digest, Invalid, invalid, text};

/// The most bytes in one input, answer or comment.
pub const MAX_TEXT_BYTES: usize = 256 * 1024;

/// Which side of the wall a case is on. Worm learns from search cases; only the gate sees held-out ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Search,
    HeldOut,
}

impl Split {
    /// Half of all inputs fall on each side. Inputs that differ only in case or spacing fall together.
    pub fn of(input: &str) -> Self {
        if Digest::of(text::normalise(input)).as_str() < "8" { Self::Search } else { Self::HeldOut }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Case {
    pub input: String,
    pub expected: Option<String>,
    /// What a person said about a past answer to this input.
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub setup: Option<Box<Setup>>,
    /// Its text came from a role that is not trusted. It may serve as proof, and Worm is never given it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
}

/// What tools that reach the outside world returned, by the fingerprint of the call.
pub type Recorded = BTreeMap<Digest, String>;

/// What it takes to run a past task again, beyond its goal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub brief: Brief,
    pub recorded: Recorded,
}

impl Case {
    /// Trims both texts; a blank answer is no answer.
    pub fn new(input: &str, expected: Option<&str>) -> Result<Self, Invalid> {
        let input = checked("the input", input)?.ok_or_else(|| invalid!("the input is empty"))?;
        let expected = checked("the expected answer", expected.unwrap_or_default())?;
        Ok(Self { input, expected, note: None, setup: None, private: false })
    }

    /// A skill has one case for each input, with its context and files.
    pub fn id(&self) -> Digest {
        match self.setup.as_ref().map(|setup| &setup.brief) {
            Some(Brief { conversation: Some(conversation), .. }) => {
                Digest::of(serde_json::json!([self.input, conversation]).to_string())
            }
            Some(Brief { context, inputs, .. }) if context.is_some() || !inputs.is_empty() => {
                Digest::of(serde_json::json!([self.input, context, inputs]).to_string())
            }
            _ => Digest::of(&self.input),
        }
    }

    pub fn brief(&self) -> Brief {
        self.setup.as_ref().map_or_else(
            || Brief { goal: self.input.clone(), ..Brief::default() },
            |setup| setup.brief.clone(),
        )
    }

    /// How `grader` grades this case; `None` where only its own checks and criteria do.
    pub fn check<'a>(&'a self, grader: &'a Grader) -> Result<Option<Check<'a>>, Invalid> {
        match grader.check(self.expected.as_deref()) {
            Err(_) if self.setup.as_ref().is_some_and(|setup| setup.brief.grades_itself()) => Ok(None),
            check => check.map(Some),
        }
    }

    pub fn split(&self) -> Split {
        Split::of(&self.input)
    }
}

/// A user's text, trimmed and within the limits, or `None` if it is blank. `what` names it in errors.
pub fn checked(what: &str, text: &str) -> Result<Option<String>, Invalid> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(invalid!("{what} has {} bytes; the limit is {MAX_TEXT_BYTES}", text.len()));
    }
    if text.contains('\0') {
        return Err(invalid!("{what} contains a NUL character, so it is not plain text"));
    }
    Ok(Some(text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn respelling_an_input_cannot_move_it_across_the_wall() {
        for n in 0..50 {
            assert_eq!(Split::of(&format!("order {n}")), Split::of(&format!("  ORDER\n{n}.")));
        }
    }

    #[test]
    fn about_half_of_all_cases_are_held_out() {
        let held_out = (0..2000).filter(|n| Split::of(&format!("case {n}")) == Split::HeldOut).count();
        assert!((930..1070).contains(&held_out), "{held_out}");
    }
}
