//! The operators that turn cases into examples.

use std::collections::HashSet;

use hivewright_core::case::Case;
use hivewright_core::skill::delta::Change;
use hivewright_core::skill::{Example, MAX_POOL, Nearest};
use hivewright_core::text::normalise;

fn examples<'a>(cases: impl IntoIterator<Item = &'a Case>) -> impl Iterator<Item = Example> {
    cases.into_iter().filter_map(|case| {
        Some(Example { input: case.input.text.as_str().into(), output: case.expected.clone()? })
    })
}

/// Up to `count` examples within `tokens`, from the first of `cases`. Each answer is shown once before any is shown twice.
pub(super) fn fixed<'a>(
    cases: impl IntoIterator<Item = &'a Case>,
    count: usize,
    tokens: usize,
) -> Option<Change> {
    let mut inputs = HashSet::new();
    let mut answers = HashSet::new();
    let usable = examples(cases)
        .filter(|example| example.tokens() <= tokens / 2 && inputs.insert(example.input.text.clone()));
    let (new, repeated): (Vec<_>, Vec<_>) =
        usable.partition(|example| answers.insert(normalise(&example.output)));
    let mut room = tokens;
    let fits = |example: &Example| room.checked_sub(example.tokens()).map(|left| room = left).is_some();
    let chosen: Vec<Example> = new.into_iter().chain(repeated).filter(fits).take(count).collect();
    (!chosen.is_empty()).then_some(Change::Examples(chosen))
}

/// A pool of examples, any `count` of which fit in `tokens`. What the live pool holds of other inputs is kept.
pub(super) fn nearest(cases: &[Case], live: Option<&Nearest>, count: usize, tokens: usize) -> Option<Change> {
    let inputs: HashSet<&str> = cases.iter().map(|case| case.input.text.as_str()).collect();
    let kept = live
        .iter()
        .flat_map(|live| &live.pool)
        .filter(|example| !inputs.contains(example.input.text.as_str()));
    let small = examples(cases).chain(kept.cloned()).filter(|example| example.tokens() * count <= tokens);
    let mut pool: Vec<Example> = small.take(MAX_POOL).collect();
    // The same cases give the same pool, and so the same candidate, in whatever order they were drawn.
    pool.sort_by(|a, b| a.input.text.cmp(&b.input.text));
    (count > 0 && pool.len() > count).then_some(Change::Nearest(Nearest { count, pool }))
}
