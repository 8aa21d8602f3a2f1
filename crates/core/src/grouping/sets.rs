//! Disjoint sets of rows (union-find).

use std::collections::HashMap;
use std::hash::Hash;

pub(super) struct Sets(Vec<usize>);

impl Sets {
    pub(super) fn new(rows: usize) -> Self {
        Self((0..rows).collect())
    }

    /// The first row of the set that `row` is in.
    pub(super) fn first(&mut self, mut row: usize) -> usize {
        while self.0[row] != row {
            self.0[row] = self.0[self.0[row]];
            row = self.0[row];
        }
        row
    }

    pub(super) fn join(&mut self, one: usize, other: usize) {
        let one = self.first(one);
        let other = self.first(other);
        self.0[one.max(other)] = one.min(other);
    }

    /// Joins the rows whose keys are equal. There is a key, or none, for each row in turn.
    pub(super) fn join_equal<K: Hash + Eq>(&mut self, keys: impl Iterator<Item = Option<K>>) {
        let mut firsts = HashMap::new();
        for (row, key) in keys.enumerate() {
            if let Some(key) = key {
                self.join(*firsts.entry(key).or_insert(row), row);
            }
        }
    }
}

/// Quick, and the same in every run. Nothing that is stored depends on its value.
pub(super) fn hash(value: impl Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(), value)
}
