//! How a skill goes about a task, and what it holds the result to.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::folder::check_path;
use crate::toolkit::Snapshot;
use crate::{Invalid, invalid};

const MAX_ATTEMPTS: usize = 20;

/// `[work]` in `skill.toml`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workflow {
    /// Commands that verify a task which brings no checks of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// Files that every task must make: a path, or `*` and the end of one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// Every URL in the result must be one that was read.
    #[serde(skip_serializing_if = "Not::not")]
    pub citations: bool,
    /// Changes to the input files are also delivered as `changes.patch`.
    #[serde(skip_serializing_if = "Not::not")]
    pub patch: bool,
    /// The work is too short to be worth a plan.
    #[serde(skip_serializing_if = "Not::not")]
    pub skip_plan: bool,
    /// The instructions are a rubric, and the skill is asked as a `judge` grader asks its model.
    #[serde(skip_serializing_if = "Not::not")]
    pub judge: bool,
    /// Only a goal of several steps is planned.
    #[serde(skip_serializing_if = "Not::not")]
    pub plan_if_needed: bool,
    /// `checks` also run on the inputs before the work, which is shown their failures.
    #[serde(skip_serializing_if = "Not::not")]
    pub reproduce: bool,
    /// The tests among the inputs cannot be changed.
    #[serde(skip_serializing_if = "Not::not")]
    pub keep_tests: bool,
    /// Every figure in the documents must follow from the inputs or the sources.
    #[serde(skip_serializing_if = "Not::not")]
    pub figures: bool,
    /// The documents must quote a source, and every quotation must be in one.
    #[serde(skip_serializing_if = "Not::not")]
    pub quotations: bool,
    /// Criteria for the judge, in a task that brings no checks of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub must_have: Vec<String>,
    /// Tables, named as in `outputs`, each with the file of the query that must give it from the inputs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub queries: BTreeMap<String, String>,
    /// Texts that must be finished prose, each with the headings that it must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prose: BTreeMap<String, Vec<String>>,
    /// They are made in turn, each from the inputs, until one meets every criterion.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
}

/// One way to go about a task.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Attempt {
    /// What the Worker is told last.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub approach: String,
    /// The model is offered no tools, and the code blocks of its reply are saved.
    #[serde(skip_serializing_if = "Not::not")]
    pub code_blocks: bool,
    /// The model is offered no tools, and is asked for each of these in turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
    /// Files that it starts with, each a copy of one of the skill's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub copies: BTreeMap<String, String>,
    /// It is only for a goal that has one of these words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub when: Vec<String>,
    /// It is passed over for a goal that has one of these words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unless: Vec<String>,
    /// It is only for a task that brings no files and no checks.
    #[serde(skip_serializing_if = "Not::not")]
    pub from_scratch: bool,
    /// How often it may be made, if not just once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u8>,
    /// This and `repairs` can only lower the usual limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repairs: Option<u32>,
}

/// One reply that is asked for, and where it is saved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Write {
    pub ask: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The reply is a query. Its result is shown to the model, and saved here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
}

impl Attempt {
    /// Whether the model writes its files as replies, and not by calling tools.
    pub fn is_direct(&self) -> bool {
        self.code_blocks || !self.writes.is_empty()
    }

    pub fn suits(&self, goal: &str) -> bool {
        let goal = goal.to_lowercase();
        let words = Vec::from_iter(goal.split(|c: char| !c.is_alphanumeric()));
        let has = |word: &String| words.iter().any(|own| own == word || own.strip_suffix('s') == Some(word));
        (self.when.is_empty() || self.when.iter().any(has)) && !self.unless.iter().any(has)
    }

    fn times(&self) -> usize {
        self.times.map_or(1, usize::from)
    }
}

/// Each as often as it may be made. Neighbours that may be made again take turns, so that a way which does not suit the
/// task cannot use up its time.
pub fn in_turn(attempts: &[&Attempt]) -> Vec<Attempt> {
    let turns = |group: &[&Attempt]| {
        let due = |round| group.iter().filter(move |attempt| round < attempt.times());
        Vec::from_iter((0..MAX_ATTEMPTS).flat_map(due).map(|attempt| (*attempt).clone()))
    };
    attempts.chunk_by(|one, next| one.times() > 1 && next.times() > 1).flat_map(turns).collect()
}

impl Write {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.file.iter().chain(&self.table).map(String::as_str)
    }
}

impl Workflow {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Only what a result is held to.
    pub(super) fn criteria(&self) -> Self {
        Self {
            patch: false,
            skip_plan: false,
            judge: false,
            plan_if_needed: false,
            reproduce: false,
            attempts: Vec::new(),
            ..self.clone()
        }
    }

    pub(super) fn has_criteria(&self) -> bool {
        !self.checks.is_empty() || !self.outputs.is_empty() || self.citations || self.checks_content()
    }

    fn checks_content(&self) -> bool {
        self.figures
            || self.quotations
            || !self.must_have.is_empty()
            || !self.queries.is_empty()
            || !self.prose.is_empty()
    }

    pub(super) fn validate(&self, has_tools: bool, own_files: &Snapshot) -> Result<(), Invalid> {
        let count: usize = self.attempts.iter().map(Attempt::times).sum();
        if count > MAX_ATTEMPTS {
            return Err(invalid!("a skill makes at most {MAX_ATTEMPTS} attempts, not {count}"));
        }
        if self.attempts.iter().any(|attempt| attempt.code_blocks && !attempt.writes.is_empty()) {
            return Err(invalid!("an attempt takes either code_blocks or writes"));
        }
        for (path, own) in self.attempts.iter().flat_map(|attempt| &attempt.copies) {
            check_path(path)?;
            own_files
                .get(own)
                .ok_or_else(|| invalid!("an attempt copies {own:?}, which is not in the skill's folder"))?;
        }
        let mut writes = self.attempts.iter().flat_map(|attempt| &attempt.writes);
        if writes.any(|write| write.paths().next().is_none()) {
            return Err(invalid!("each of an attempt's writes needs a file or a table"));
        }
        if !has_tools && (self.checks_content() || !self.attempts.is_empty()) {
            return Err(invalid!(
                "attempts, figures, quotations, must_have, queries and prose under [work] are for a skill that makes \
                 files; give it allowed-tools in SKILL.md"
            ));
        }
        Ok(())
    }
}
