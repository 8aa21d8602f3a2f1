//! Keeping a search case's group out of its examples, as it will be for a held-out case.

use std::collections::{BTreeSet, HashMap};

use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::grouping::by_group;
use hivewright_core::retrieval::{OwnExample, key};

/// The inputs of each group that has several.
#[derive(Default)]
pub(super) struct Relatives(HashMap<Digest, BTreeSet<String>>);

impl Relatives {
    pub(super) fn among(cases: &[Case]) -> Self {
        let groups = by_group(cases, |case| case.group_id()).into_iter().filter(|group| group.len() > 1);
        Self(
            groups
                .map(|group| (group[0].group_id(), group.iter().map(|case| key(&case.input)).collect()))
                .collect(),
        )
    }

    pub(super) fn of(&self, case: &Case) -> OwnExample<'_> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        OwnExample::Withheld(self.0.get(&case.group_id()).unwrap_or(&NONE))
    }

    /// With the case's own input, for a program, which may ask the skill in other words.
    pub(super) fn and_itself(&self, case: &Case) -> BTreeSet<String> {
        self.0.get(&case.group_id()).into_iter().flatten().cloned().chain([key(&case.input)]).collect()
    }
}
