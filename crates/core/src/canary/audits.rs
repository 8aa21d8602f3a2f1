//! What the model's audits of a new student say about it, where nobody need rate anything.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::traffic::{Observation, Series};
use crate::gate::betting::Bet;
use crate::student::Drift;

/// However low the bar, a student is not promoted on fewer users than this.
const LEAST_USERS: usize = 20;
/// With fewer audits, a user who made most of them may only have been the first to come.
const LEAST_OF_ONE_USER: usize = 50;

#[derive(Debug, Clone)]
pub struct Audits {
    /// The agreement with the model that the student is held to.
    pub bar: f64,
    /// The agreement that it promises, if the student is all that the candidate changes.
    pub promise: Option<f64>,
    /// Whether the model agreed, in the order of the requests.
    pub results: Vec<Observation<bool>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AuditFigures {
    pub audited: usize,
    pub agreed: usize,
}

impl Audits {
    pub(super) fn figures(&self) -> AuditFigures {
        let agreed = self.results.iter().filter(|result| result.value).count();
        AuditFigures { audited: self.results.len(), agreed }
    }

    /// A drift is shown only if it is without the user who disagreed most, unless that user is most of the traffic.
    pub fn drift(&self) -> Drift {
        let without = |user: Option<u64>| {
            let others = self.results.iter().filter(|result| user.is_none() || result.user != user);
            Vec::from_iter(others.map(|result| result.value))
        };
        let drift = Drift::weigh(self.bar, &without(None));
        if !matches!(drift, Drift::Shown { .. }) {
            return drift;
        }
        let mut disagreements = BTreeMap::<u64, usize>::new();
        for user in self.results.iter().filter(|result| !result.value).filter_map(|result| result.user) {
            *disagreements.entry(user).or_default() += 1;
        }
        let others = without(disagreements.into_iter().max_by_key(|(_, count)| *count).map(|(user, _)| user));
        let holds = matches!(Drift::weigh(self.bar, &others), Drift::Shown { .. });
        if holds || (others.len() < self.results.len() / 2 && self.results.len() >= LEAST_OF_ONE_USER) {
            drift
        } else {
            Drift::Suspected
        }
    }

    pub(super) fn show_drift(&self) -> bool {
        matches!(self.drift(), Drift::Shown { .. })
    }

    /// One for each user.
    pub(super) fn agreements(&self) -> Vec<f64> {
        let each = self.results.iter().map(|&Observation { arm, user, value }| Observation {
            arm,
            user,
            value: f64::from(value),
        });
        Series::earliest(each).once_each().values().collect()
    }

    /// About how many more users' audits would show that the agreement is within `margin` of the bar.
    pub(super) fn shortfall(&self, margin: f64, alpha: f64) -> Shortfall {
        // A bet is on values from -1 to 1.
        let stretched = |share: f64| 2.0 * share - 1.0;
        let values = Vec::from_iter(self.agreements().into_iter().map(stretched));
        let too_few = LEAST_USERS.saturating_sub(values.len());
        let least = self.bar - margin;
        let unproved = if least > 0.0 { Bet::above(stretched(least), &values).needs(alpha) } else { Some(0) };
        match unproved.map(|more| more.max(too_few)) {
            Some(0) => Shortfall::None,
            Some(more) => Shortfall::About(more),
            None => Shortfall::Unknown,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shortfall {
    None,
    About(usize),
    Unknown,
}
