//! A case is an input with what is known about its right answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::brief::{Brief, Requirements};
use crate::grader::{Graders, Part, Weighted};
use crate::input::Input;
use crate::text::{self, checked};
use crate::{Digest, Invalid, invalid};

/// Which set a case is in. Worm learns from search cases; only the gate sees held-out ones.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "CaseRecord", into = "CaseRecord")]
pub struct Case {
    pub input: Input,
    /// Where its files lay beside the sheet. No model is shown these.
    pub file_paths: Vec<String>,
    pub expected: Option<String>,
    /// Answers that are as right as the expected one.
    pub alternatives: Vec<String>,
    /// Its own graders, in place of the skill's.
    pub graders: Vec<Weighted>,
    /// What a person said about a past answer to this input.
    pub note: Option<String>,
    /// Those of the task that it was made from.
    pub requirements: Requirements,
    pub recorded: Recorded,
    /// Its text came from a role that is not trusted. It may serve as proof, and Worm is never given it.
    pub private: bool,
    /// Cases with the same name here belong together, whatever their text.
    pub group: Option<String>,
    /// Where the store has put it. It is worked out from all of a skill's cases, and is no part of the case's JSON.
    pub placement: Option<Placement>,
}

/// A group is the cases that are too alike to count as separate evidence. It lies wholly in one split.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    /// The id of the group's first case.
    pub group: Digest,
    pub split: Split,
}

/// What tools that reach the outside world returned, by the fingerprint of the call.
pub type Recorded = BTreeMap<Digest, String>;

/// A case as it is stored and shown.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Case)]
pub struct CaseRecord {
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
    /// The name of the group that it was imported with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// What it takes to run and grade a case that is more than one message and one answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    brief: Brief,
    recorded: Recorded,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    alternatives: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    graders: Vec<Weighted>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    file_paths: Vec<String>,
}

impl Setup {
    pub fn into_input(self) -> Input {
        self.brief.input
    }
}

impl From<CaseRecord> for Case {
    fn from(CaseRecord { input, expected, note, setup, private, group }: CaseRecord) -> Self {
        let plain = Self { input: input.into(), expected, note, private, group, ..Self::default() };
        let Some(setup) = setup else { return plain };
        let Setup { brief: Brief { input, requirements }, recorded, alternatives, graders, file_paths } =
            *setup;
        Self { input, requirements, recorded, alternatives, graders, file_paths, ..plain }
    }
}

impl From<Case> for CaseRecord {
    fn from(case: Case) -> Self {
        let setup = case.setup().map(Box::new);
        Self {
            input: case.input.text,
            expected: case.expected,
            note: case.note,
            setup,
            private: case.private,
            group: case.group,
        }
    }
}

impl Case {
    /// Trims both texts; a blank answer is no answer.
    pub fn new(input: &str, expected: Option<&str>) -> Result<Self, Invalid> {
        let input = checked("the input", input)?.ok_or_else(|| invalid!("the input is empty"))?;
        let expected = checked("the expected answer", expected.unwrap_or_default())?;
        Ok(Self { input: input.into(), expected, ..Self::default() })
    }

    /// A skill has one case for each input.
    pub fn id(&self) -> Digest {
        self.input.id()
    }

    /// What best tells it from others in a list.
    pub fn label(&self) -> String {
        let said = (self.file_paths.is_empty() || !self.input.text.is_empty()).then(|| self.input.label());
        Vec::from_iter(self.file_paths.iter().cloned().chain(said)).join(" · ")
    }

    /// All of its input, for a person to read.
    pub fn shown_input(&self) -> String {
        let parts = self.file_paths.iter().cloned().chain([self.input.full_text()]);
        Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
    }

    pub fn setup(&self) -> Option<Setup> {
        let is_plain = self.input.is_plain()
            && self.requirements == Requirements::default()
            && self.recorded.is_empty()
            && self.alternatives.is_empty()
            && self.graders.is_empty();
        (!is_plain).then(|| Setup {
            brief: Brief { input: self.input.clone(), requirements: self.requirements.clone() },
            recorded: self.recorded.clone(),
            alternatives: self.alternatives.clone(),
            graders: self.graders.clone(),
            file_paths: self.file_paths.clone(),
        })
    }

    /// Whether a grade on `other` holds for this case too.
    pub fn is_graded_like(&self, other: &Self) -> bool {
        self.input == other.input
            && self.expected == other.expected
            && self.alternatives == other.alternatives
            && self.graders == other.graders
            && self.requirements == other.requirements
            && self.recorded == other.recorded
    }

    /// The expected answer, then its alternatives.
    pub fn answers(&self) -> Vec<&str> {
        self.expected.iter().chain(&self.alternatives).map(String::as_str).collect()
    }

    /// How this case is graded in a skill with these graders; `None` where only its own checks and criteria grade it.
    pub fn check<'a>(&'a self, graders: &'a Graders) -> Result<Option<Vec<Part<'a>>>, Invalid> {
        let answers = self.answers();
        let chosen = graders.for_case(&self.graders, self.expected.as_deref())?;
        match chosen.into_iter().map(|grader| grader.part(&answers)).collect::<Result<Vec<_>, _>>() {
            Err(_) if self.requirements.can_grade() => Ok(None),
            check => check.map(Some),
        }
    }

    pub fn split(&self) -> Split {
        self.placement
            .as_ref()
            .map_or_else(|| Split::of(&self.input.text_and_hashes()), |placement| placement.split)
    }

    /// Until it is placed, a case is a group of its own.
    pub fn group_id(&self) -> Digest {
        self.placement.as_ref().map_or_else(|| self.id(), |placement| placement.group.clone())
    }
}

/// The cases that can be graded. A comment with no answer, for one, may only be read.
pub fn gradable(mut cases: Vec<Case>, graders: &Graders) -> Vec<Case> {
    cases.retain(|case| case.check(graders).is_ok());
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn respelling_an_input_cannot_change_its_split() {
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
