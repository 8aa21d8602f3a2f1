//! What a canary sees of live traffic, and how that is cut into blocks that can be compared.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Score;

/// One user's results are alike, so only so many are read on each arm.
const RATINGS_PER_USER: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CanaryArm)]
pub enum Arm {
    Control,
    Candidate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Error,
    Timeout,
}

/// One task's result. `user` is its end user, or else its conversation. A task with neither counts as a user of its own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Observation<T> {
    pub arm: Arm,
    pub user: Option<u64>,
    pub value: T,
}

/// Both lists are in the order that their entries arrived.
#[derive(Debug, Clone, Default)]
pub struct Traffic {
    pub requests: Vec<Observation<Option<Failure>>>,
    pub ratings: Vec<Observation<Score>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) count: f64,
    pub(super) sum: f64,
}

impl Tally {
    pub(super) fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }

    pub(super) fn mean(self) -> f64 {
        self.sum / self.count.max(1.0)
    }
}

/// Results that came close together in time, with at least one from each arm. Comparing only within blocks keeps an
/// outage, a busy hour or a wider slice from passing for a difference between the arms.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Block {
    pub(super) candidate: Tally,
    pub(super) control: Tally,
}

/// Values from 0 to 1, within each user's allowance.
#[derive(Debug, Clone)]
pub(super) struct Series(Vec<Observation<f64>>);

impl Series {
    /// Each user's first values, which later ones never change.
    pub(super) fn earliest(observed: impl Iterator<Item = Observation<f64>>) -> Self {
        let mut counts: HashMap<(Arm, u64), usize> = HashMap::new();
        let is_allowed = |observed: &Observation<f64>| {
            observed.user.is_none_or(|user| {
                *counts.entry((observed.arm, user)).and_modify(|n| *n += 1).or_default() < RATINGS_PER_USER
            })
        };
        Self(observed.filter(is_allowed).collect())
    }

    /// Each user's last values, in which a change for the worse shows however long they have been rating.
    pub(super) fn latest(observed: impl DoubleEndedIterator<Item = Observation<f64>>) -> Self {
        let mut series = Self::earliest(observed.rev());
        series.0.reverse();
        series
    }

    /// One value for each user on each arm: their mean, where the first of them stood.
    pub(super) fn once_each(&self) -> Self {
        let mut tallies: HashMap<(Arm, u64), Tally> = HashMap::new();
        for observed in &self.0 {
            if let Some(user) = observed.user {
                let tally = tallies.entry((observed.arm, user)).or_default();
                *tally = tally.add(Tally { count: 1.0, sum: observed.value });
            }
        }
        let once = |observed: &Observation<f64>| match observed.user {
            Some(user) => {
                Some(Observation { value: tallies.remove(&(observed.arm, user))?.mean(), ..*observed })
            }
            None => Some(*observed),
        };
        Self(self.0.iter().filter_map(once).collect())
    }

    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|observed| observed.value)
    }

    pub(super) fn of(&self, arm: Arm) -> impl Iterator<Item = &Observation<f64>> {
        self.0.iter().filter(move |observed| observed.arm == arm)
    }

    pub(super) fn tally(&self, arm: Arm) -> Tally {
        self.of(arm)
            .fold(Tally::default(), |tally, observed| tally.add(Tally { count: 1.0, sum: observed.value }))
    }

    pub(super) fn users(&self, arm: Arm) -> usize {
        let named: std::collections::HashSet<u64> =
            self.of(arm).filter_map(|observed| observed.user).collect();
        named.len() + self.of(arm).filter(|observed| observed.user.is_none()).count()
    }

    /// Whether `holds` is true, and stays so without the one user on the candidate whose values add up to the most.
    pub(super) fn holds_robustly(&self, holds: impl Fn(&Self) -> bool) -> bool {
        holds(self) && self.without_top_user().is_none_or(|rest| holds(&rest))
    }

    fn without_top_user(&self) -> Option<Self> {
        let mut sums: HashMap<u64, f64> = HashMap::new();
        for (user, value) in
            self.of(Arm::Candidate).filter_map(|observed| Some((observed.user?, observed.value)))
        {
            *sums.entry(user).or_default() += value;
        }
        // One result alone is too little to decide anything.
        let contributors = sums.into_iter().filter(|&(_, sum)| sum > 1.0);
        let (top_user, _) = contributors.max_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)))?;
        Some(Self(self.0.iter().filter(|observed| observed.user != Some(top_user)).copied().collect()))
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut open = Block::default();
        for observed in &self.0 {
            let side = if observed.arm == Arm::Candidate { &mut open.candidate } else { &mut open.control };
            *side = side.add(Tally { count: 1.0, sum: observed.value });
            if open.candidate.count > 0.0 && open.control.count > 0.0 {
                blocks.push(std::mem::take(&mut open));
            }
        }
        blocks
    }

    /// The candidate's mean less the control's, in each block.
    pub(super) fn differences(&self) -> Vec<f64> {
        self.blocks().iter().map(|block| block.candidate.mean() - block.control.mean()).collect()
    }
}
