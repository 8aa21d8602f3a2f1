//! Finding the cases that are one piece of evidence, and putting each such group on one side of the split.
//!
//! A version that has learned from one case does better on its relatives, whether or not it is better on new inputs.

mod conversations;
mod near_copies;
mod passages;
mod sets;

use std::collections::HashMap;
use std::hash::Hash;

use self::passages::Passages;
use self::sets::{Sets, hash};
use crate::case::{Case, Placement, Split};
use crate::retrieval;

pub struct Member {
    pub case: Case,
    /// The end user whose request it was.
    pub user: Option<u64>,
    /// The split that it has been in so far, unless it is new.
    pub split: Option<Split>,
}

/// Each member's group and split. A group that has a search case is all search cases, since the search may have seen
/// that one. Time and memory grow in step with the amount of text.
pub fn place(members: &[Member]) -> Vec<Placement> {
    let inputs = Vec::from_iter(members.iter().map(|member| &member.case.input));
    let mut sets = Sets::new(members.len());
    sets.join_equal(members.iter().map(|member| member.case.group.as_deref()));
    sets.join_equal(members.iter().map(|member| member.user));
    sets.join_equal(inputs.iter().map(|input| Some(hash(retrieval::key(input)))));
    conversations::join(&inputs, &mut sets);
    let passages = Passages::count(&inputs);
    sets.join_equal(inputs.iter().map(|input| passages.shared(input)));
    let has_own_file = |input| passages.own_files(input).next().is_some();
    let lines = |input| passages.own_lines(input).filter(move |_| !has_own_file(input));
    near_copies::join(inputs.iter().copied().map(lines), &mut sets);

    let firsts = Vec::from_iter((0..members.len()).map(|row| sets.first(row)));
    let mut splits: HashMap<usize, Split> = HashMap::new();
    for (member, &first) in members.iter().zip(&firsts) {
        if let Some(split) = member.split
            && splits.get(&first) != Some(&Split::Search)
        {
            splits.insert(first, split);
        }
    }
    let mut placements: Vec<Placement> = Vec::with_capacity(members.len());
    for (row, &first) in firsts.iter().enumerate() {
        let input = inputs[row];
        placements.push(placements.get(first).cloned().unwrap_or_else(|| Placement {
            group: input.id(),
            split: splits.get(&row).copied().unwrap_or_else(|| Split::of(&input.text_and_hashes())),
        }));
    }
    placements
}

/// Cases from a file, each with its group among the others.
pub fn placed(cases: Vec<Case>) -> Vec<Case> {
    let members = Vec::from_iter(cases.into_iter().map(|case| Member { case, user: None, split: None }));
    let placements = place(&members).into_iter().map(Some);
    members.into_iter().zip(placements).map(|(member, placement)| Case { placement, ..member.case }).collect()
}

/// `cases` by group, each group where its first case stands.
pub fn by_group<T, K: Eq + Hash>(cases: impl IntoIterator<Item = T>, group: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut places = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for case in cases {
        let place = *places.entry(group(&case)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(case);
    }
    groups
}
