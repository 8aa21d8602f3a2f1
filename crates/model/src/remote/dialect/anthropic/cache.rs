//! Where a prompt is marked for Anthropic's cache. Reading a token from it costs a tenth, and writing one a quarter
//! more, so only what is likely to come again is marked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::PoisonError;

use hivewright_core::chat::Speaker;
use serde_json::{Value, json};

use crate::remote::dialect::prompt::{Prompt, Turn};
use crate::size;

/// No model caches a prompt that is much shorter.
const SHORTEST_PROMPT: u64 = 500;
const MOST_REMEMBERED: usize = 16_384;

/// The mark for each turn: the application's own if it has made any, and otherwise ours.
pub(super) fn marks(prompt: &Prompt<'_>, has_own_mark: bool) -> Vec<Option<Value>> {
    let turns = &prompt.turns;
    let mut marks = Vec::from_iter(turns.iter().map(|turn| turn.cache.cloned()));
    let has_own = has_own_mark
        || marks.iter().any(Option::is_some)
        || turns.iter().flat_map(|turn| &turn.parts).any(|part| part.cache.is_some())
        || prompt.tools.iter().any(|tool| tool.cache.is_some());
    if has_own || size::likely_input_tokens(prompt.request) < SHORTEST_PROMPT {
        return marks;
    }
    // Its mark covers the tools too, which come before it.
    let system = turns.iter().position(|turn| turn.message.role == Speaker::System);
    let is_reply =
        |turn: &Turn<'_>| turn.message.role == Speaker::Assistant && turn.message.original.is_some();
    let goes_on = !prompt.tools.is_empty() || turns.iter().any(is_reply);
    let last = turns.len().checked_sub(1).filter(|_| goes_on);
    for place in [system, last_repeated(prompt), last].into_iter().flatten() {
        marks[place] = Some(json!({"type": "ephemeral"}));
    }
    marks
}

/// The last turn up to which an earlier prompt was the same. A skill's fixed examples end there, and those that were
/// picked for this input begin.
fn last_repeated(prompt: &Prompt<'_>) -> Option<usize> {
    let mut seen = prompt.memory.prefixes.lock().unwrap_or_else(PoisonError::into_inner);
    if seen.len() > MOST_REMEMBERED {
        seen.clear();
    }
    let mut hasher = DefaultHasher::new();
    let mut last = None;
    let (_, before_last) = prompt.turns.split_last()?;
    for (place, turn) in before_last.iter().take_while(|turn| turn.message.original.is_none()).enumerate() {
        turn.message.content.hash(&mut hasher);
        if !seen.insert(hasher.finish()) {
            last = Some(place);
        }
    }
    last
}
