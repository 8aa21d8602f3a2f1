//! Telling a provider that stumbles from one that is down.

use std::collections::HashMap;

use parking_lot::Mutex;

const MAX_IN_A_ROW: usize = 5;

/// Cases lost in a row, for each arm: one version's answers must not hide that the other gets none.
#[derive(Default)]
pub(super) struct Outages(Mutex<HashMap<String, usize>>);

impl Outages {
    /// Counts a lost case, and says whether the job can go on.
    pub(super) fn tolerate(&self, arm: &str) -> bool {
        let mut arms = self.0.lock();
        *arms.entry(arm.to_owned()).and_modify(|lost| *lost += 1).or_insert(1) < MAX_IN_A_ROW
    }

    pub(super) fn end(&self, arm: &str) {
        self.0.lock().remove(arm);
    }
}
