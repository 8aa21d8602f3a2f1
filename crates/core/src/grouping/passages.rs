//! Long texts that several rows share: a passage that they ask about, or boilerplate that says nothing about any.

use std::collections::{HashMap, HashSet};

use super::sets::hash;
use crate::chat::Speaker;
use crate::input::Input;

/// A shorter text, such as a language's name, is shared by chance.
const LEAST_BYTES: usize = 80;
/// A short message is one too, where it is most of a row's text.
const LEAST_MESSAGE_BYTES: usize = 20;
/// A passage is at least one part in this many of a row's own text. A signature is less.
const LEAST_SHARE: usize = 5;
/// A text in over half of the rows is boilerplate, and so is one in over a fifth if that is more than this many.
const MANY_ROWS: usize = 50;
/// A system message is an application's prompt once over a tenth of the rows have it, if that is more than this many.
const MANY_WITH_A_PROMPT: usize = 10;

/// How many rows have each long field, long line and file.
pub(super) struct Passages {
    counts: HashMap<u64, usize>,
    system_messages: HashSet<u64>,
    rows: usize,
}

/// An input's texts. An assistant's turns are left out, since one bot says the same to everyone.
fn fields(input: &Input) -> impl Iterator<Item = &str> {
    let turns = input.before().iter().chain(input.after()).filter(|turn| turn.role != Speaker::Assistant);
    let named = input.variables.values().chain(&input.context).chain([&input.text]);
    named.chain(turns.map(|turn| &turn.content)).map(|text| text.trim())
}

fn with_its_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().chain([text]).map(str::trim)
}

fn files(input: &Input) -> impl Iterator<Item = u64> {
    input.files.values().map(|file| hash(&file.digest))
}

/// The texts that could be a passage, each with its size.
fn candidates(input: &Input) -> impl Iterator<Item = (u64, usize)> {
    let all: usize = fields(input).map(str::len).sum();
    let message = fields(input).find(|field| field.len() >= LEAST_MESSAGE_BYTES && 2 * field.len() > all);
    let long = fields(input).flat_map(with_its_lines).filter(|text| text.len() >= LEAST_BYTES);
    long.chain(message).map(|text| (hash(text), text.len()))
}

impl Passages {
    pub(super) fn count(inputs: &[&Input]) -> Self {
        let mut counts = HashMap::new();
        for input in inputs {
            for key in HashSet::<u64>::from_iter(candidates(input).map(|(key, _)| key).chain(files(input))) {
                *counts.entry(key).or_default() += 1;
            }
        }
        counts.retain(|_, rows| *rows > 1);
        let system = inputs.iter().flat_map(|input| input.system_texts()).flat_map(with_its_lines);
        let system_messages = system.map(hash).filter(|key| counts.contains_key(key)).collect();
        Self { counts, system_messages, rows: inputs.len() }
    }

    fn is_boilerplate(&self, key: u64) -> bool {
        let is_system = self.system_messages.contains(&key);
        let many =
            if is_system { MANY_WITH_A_PROMPT.max(self.rows / 10) } else { MANY_ROWS.max(self.rows / 5) };
        self.counts.get(&key).is_some_and(|&rows| rows > many.min(self.rows / 2))
    }

    /// An input's lines, without boilerplate.
    pub(super) fn own_lines<'a>(&self, input: &'a Input) -> impl Iterator<Item = &'a str> {
        let is_own = |text: &&str| text.len() < LEAST_BYTES || !self.is_boilerplate(hash(*text));
        fields(input).filter(is_own).flat_map(|field| field.lines().map(str::trim)).filter(is_own)
    }

    /// An input that has any is about them, and its text, which is often the same for all, says nothing of its relatives.
    pub(super) fn own_files(&self, input: &Input) -> impl Iterator<Item = u64> {
        files(input).filter(|key| !self.is_boilerplate(*key))
    }

    /// The file or the longest passage that an input shares. Only one counts, or rows that each quote several would
    /// chain into one group.
    pub(super) fn shared(&self, input: &Input) -> Option<u64> {
        if self.own_files(input).next().is_some() {
            return self.own_files(input).filter(|key| self.counts.contains_key(key)).max();
        }
        let shared =
            candidates(input).filter(|(key, _)| self.counts.contains_key(key) && !self.is_boilerplate(*key));
        let (key, size) = shared.max_by_key(|&(key, size)| (size, key))?;
        (size >= self.own_lines(input).map(str::len).sum::<usize>() / LEAST_SHARE).then_some(key)
    }
}
