//! Rows that are turns of one conversation: one's messages begin with all of the other's.

use std::collections::{HashMap, HashSet};

use super::sets::{Sets, hash};
use crate::chat::Speaker;
use crate::input::Input;

/// A start that goes on in more ways than this, such as "Hello", is many conversations' and joins none. Up to this
/// many may be one conversation in which a reply was asked for again.
const MOST_BRANCHES: usize = 3;

/// A hash of the conversation up to each user's message. System messages can change from turn to turn.
fn beginnings(input: &Input) -> Vec<u64> {
    let turns = input.before().iter().map(|turn| (turn.role, turn.content.trim()));
    let mut so_far = 0;
    let mut hashes = Vec::new();
    for (role, text) in
        turns.chain([(Speaker::User, input.text.as_str())]).filter(|(role, _)| *role != Speaker::System)
    {
        so_far = hash((so_far, text));
        hashes.extend((role == Speaker::User).then_some(so_far));
    }
    hashes
}

pub(super) fn join(inputs: &[&Input], sets: &mut Sets) {
    let all = Vec::from_iter(inputs.iter().map(|input| beginnings(input)));
    let mut rows_ending_at: HashMap<u64, Vec<usize>> = HashMap::new();
    let mut branches: HashMap<u64, HashSet<u64>> = HashMap::new();
    for (row, hashes) in all.iter().enumerate() {
        if let Some(&whole) = hashes.last() {
            rows_ending_at.entry(whole).or_default().push(row);
        }
        for step in hashes.windows(2) {
            branches.entry(step[0]).or_default().insert(step[1]);
        }
    }
    for (row, hashes) in all.iter().enumerate() {
        let earlier = hashes.iter().rev().skip(1).find_map(|start| Some((start, rows_ending_at.get(start)?)));
        if let Some((start, rows)) = earlier
            && rows.len().max(branches[start].len()) <= MOST_BRANCHES
        {
            rows.iter().for_each(|&earlier| sets.join(earlier, row));
        }
    }
}
