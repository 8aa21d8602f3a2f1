//! How the Worker's way of working has changed. A record can be followed only in the way that it was made, so a task
//! goes on under the revision that it began with.

use hivewright_core::trajectory::{Entry, Record};

#[derive(Clone, Copy)]
pub(super) struct Revision(pub(super) u32);

impl Revision {
    pub(super) const CURRENT: Self = Self(2);

    pub(super) fn of(past: &[Record]) -> Self {
        let began_with = |record: &Record| match record.entry {
            Entry::Terms { revision, .. } => Some(revision),
            _ => None,
        };
        past.iter().filter_map(began_with).min().map_or(Self::CURRENT, Self)
    }

    pub(super) fn nudges(self) -> bool {
        self.0 >= 1
    }

    pub(super) fn runs_checks_first(self) -> bool {
        self.0 >= 1
    }

    pub(super) fn repairs_in_the_same_transcript(self) -> bool {
        self.0 >= 1
    }

    /// Otherwise every call that is written as text is asked for again.
    pub(super) fn takes_bare_calls(self) -> bool {
        self.0 >= 2
    }
}
