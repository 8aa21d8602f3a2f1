//! Collapsing the rows of a file into one case for each input.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::case::Case;
use crate::table::Place;
use crate::text::one_line;
use crate::{Digest, Invalid, invalid};

#[derive(Default)]
pub(super) struct Distinct {
    pub(super) list: Vec<Case>,
    /// For each input, its index in `list` and the row that gave its answer.
    seen: HashMap<Digest, (usize, Place)>,
}

impl Distinct {
    /// Fails, and keeps the earlier case, if the two disagree.
    pub(super) fn add(&mut self, mut case: Case, place: Place) -> Result<(), Invalid> {
        let (index, earlier_place) = match self.seen.entry(case.id()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((self.list.len(), place));
                self.list.push(case);
                return Ok(());
            }
        };
        let earlier = &mut self.list[*index];
        let is_open = |case: &Case| case.expected.is_none() && case.graders.is_empty();
        if is_open(earlier) && !is_open(&case) {
            case.group = earlier.group.take().or(case.group);
            *earlier = case;
            *earlier_place = place;
            return Ok(());
        }
        if is_open(&case) || (earlier.answers() == case.answers() && earlier.graders == case.graders) {
            earlier.group = earlier.group.take().or(case.group);
            return Ok(());
        }
        if earlier.graders != case.graders {
            return Err(invalid!(
                "{earlier_place} has the same input with other assertions; put them in one test"
            ));
        }
        Err(invalid!(
            "its answer is {:?}, but {earlier_place} has the same input with the answer {:?}; keep one",
            one_line(&case.answers().join(" or "), 60),
            one_line(&earlier.answers().join(" or "), 60)
        ))
    }
}
