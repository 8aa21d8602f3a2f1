//! What a check printed, as a model or a person should see it.

use crate::text::{clip, clip_middle};

const MAX_LINE_CHARS: usize = 200;
const UNCHECKED: &str = "unchecked:";

/// The output without rules, blank lines and repeats, within about `room` characters.
pub fn condensed(output: &str, room: usize) -> String {
    let lines = output.lines().filter(|line| line.contains(char::is_alphanumeric));
    let mut lines = Vec::from_iter(lines.map(|line| clip(line.trim_end(), MAX_LINE_CHARS)));
    lines.dedup();
    clip_middle(&lines.join("\n"), room)
}

/// A check that passes with a last line of `unchecked: REASON` had nothing to go by.
pub fn unchecked(output: &str) -> Option<&str> {
    output.trim_end().lines().next_back()?.strip_prefix(UNCHECKED).map(str::trim)
}
