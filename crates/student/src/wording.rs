//! The text that a student reads of an input.
//!
//! An encoder reads only a text's beginning, so what tells most comes first, and lines that every input has are left
//! out. An application's system message is usually such boilerplate. It may still decide the right answer, so the
//! student answers only under those that it was fitted on.

use std::collections::{BTreeSet, HashMap};

use hivewright_core::chat::Speaker;
use hivewright_core::input::Input;
use hivewright_core::student::PassedOn;
use serde::{Deserialize, Serialize};

use crate::terms::hash;

const MAX_CHARS: usize = 2000;
/// A line is boilerplate if this share of the inputs have it: in a system message, or anywhere else.
const IN_SYSTEM_MESSAGES: f64 = 0.1;
const ELSEWHERE: f64 = 0.8;
/// Nothing is known from fewer inputs than this.
const LEAST_INPUTS: usize = 5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wording {
    boilerplate: BTreeSet<u64>,
    /// The [`Self::setting`] of the inputs that it was fitted on.
    settings: BTreeSet<u64>,
}

/// A student can neither call tools nor read files.
pub(crate) fn is_suitable(input: &Input) -> bool {
    input.files.is_empty()
        && input.tools().is_empty()
        && !input.is_partial()
        && input.after().iter().all(|message| message.role == Speaker::System)
}

fn lines<'a>(texts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    texts.flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty())
}

/// The last message, the variables from the shortest, the context, and the earlier turns from the latest.
fn own_lines(input: &Input) -> impl Iterator<Item = &str> {
    let mut values = Vec::from_iter(input.variables.values().map(String::as_str));
    values.sort_by_key(|value| value.len());
    let turns = input.before().iter().rev().filter(|turn| turn.role != Speaker::System);
    let texts = [input.text.as_str()].into_iter().chain(values).chain(input.context.as_deref());
    lines(texts.chain(turns.map(|turn| turn.content.as_str())))
}

/// The hashes that at least `share` of the `inputs` have, where each gives its own.
fn common<I: IntoIterator<Item = u64>>(
    inputs: impl ExactSizeIterator<Item = I>,
    share: f64,
) -> BTreeSet<u64> {
    let least = LEAST_INPUTS.max((share * inputs.len() as f64).ceil() as usize);
    let mut counts: HashMap<u64, usize> = HashMap::new();
    for hash in inputs.flat_map(BTreeSet::from_iter) {
        *counts.entry(hash).or_default() += 1;
    }
    counts.into_iter().filter(|(_, count)| *count >= least).map(|(hash, _)| hash).collect()
}

impl Wording {
    pub fn of(inputs: &[&Input]) -> Self {
        let mut boilerplate = common(inputs.iter().map(|input| own_lines(input).map(hash)), ELSEWHERE);
        boilerplate
            .extend(common(inputs.iter().map(|it| lines(it.system_texts()).map(hash)), IN_SYSTEM_MESSAGES));
        let unsettled = Self { boilerplate, settings: BTreeSet::new() };
        Self { settings: common(inputs.iter().map(|input| [unsettled.setting(input)]), 0.0), ..unsettled }
    }

    /// Stands for the boilerplate in an input's system messages, and for whether they have any other line.
    fn setting(&self, input: &Input) -> u64 {
        let known = |line: &str| Some(hash(line)).filter(|hash| self.boilerplate.contains(hash)).unwrap_or(1);
        BTreeSet::from_iter(lines(input.system_texts()).map(known)).into_iter().fold(0, u64::wrapping_add)
    }

    pub fn text(&self, input: &Input) -> String {
        let all = own_lines(input).chain(lines(input.system_texts()));
        let kept = all.filter(|line| !self.boilerplate.contains(&hash(line)));
        kept.flat_map(|line| "\n".chars().chain(line.chars())).skip(1).take(MAX_CHARS).collect()
    }

    pub(crate) fn admits(&self, input: &Input) -> Result<(), PassedOn> {
        if !is_suitable(input) {
            return Err(PassedOn::Unsuitable);
        }
        if self.settings.contains(&self.setting(input)) { Ok(()) } else { Err(PassedOn::Unfamiliar) }
    }
}
