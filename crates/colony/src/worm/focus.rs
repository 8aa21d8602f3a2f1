//! A narrower search than the strategy's own.

use hivewright_core::skill::delta::Operator;
use hivewright_store::strategies::Approach;
use serde::Serialize;

use super::parameters::Parameters;

/// It can only leave things out, so it never does what the strategy or the settings rule out.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Focus {
    pub approaches: Vec<Approach>,
    pub rungs: usize,
}

impl Focus {
    /// Its approaches, in words.
    pub fn describe(&self) -> String {
        Vec::from_iter(self.approaches.iter().map(ToString::to_string)).join(", ")
    }

    /// A constraint goes under the other changes, and a merge joins them.
    pub(super) fn includes(&self, operator: Operator) -> bool {
        matches!(operator, Operator::Constraint | Operator::Merge)
            || self.approaches.iter().any(|approach| approach.operator == operator)
    }

    pub(super) fn narrow(&self, parameters: &Parameters) -> Parameters {
        let mut nearest_counts =
            Vec::from_iter(self.approaches.iter().filter_map(|approach| approach.examples));
        nearest_counts.dedup();
        Parameters { nearest_counts, rungs: self.rungs.min(parameters.rungs), ..parameters.clone() }
    }
}
