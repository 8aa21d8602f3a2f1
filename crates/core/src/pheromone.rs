//! Pheromones order the queue. Each has a strength that decays, and that feedback adds to or takes from.

use jiff::Timestamp;

use crate::Score;

/// Every pheromone halves in this time. Sharing one rate is what lets an order be stored.
const HALF_LIFE_SECONDS: f64 = 6.0 * 3600.0;
/// A queued task that is this old has no strength left, and counts as forgotten.
pub const TIME_TO_LIVE_SECONDS: i64 = 3 * 24 * 3600;
/// Decay favours the new, so every so many claims go to the oldest task instead, and nothing starves.
pub const OLDEST_EVERY: u64 = 4;
const WEAKEST: f64 = 0.01;

/// `ln(strength) + rate × deposit time`, in millionths. Time shifts every pheromone's logarithm alike, so this one
/// number orders them for good: it can be indexed, and needs no sweep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pheromone(pub i64);

fn decay_by(at: Timestamp) -> f64 {
    std::f64::consts::LN_2 * at.as_microsecond() as f64 / 1e6 / HALF_LIFE_SECONDS
}

impl Pheromone {
    pub fn deposit(strength: f64, at: Timestamp) -> Self {
        Self(((strength.max(WEAKEST).ln() + decay_by(at)) * 1e6) as i64)
    }

    pub fn strength(self, at: Timestamp) -> f64 {
        (self.0 as f64 / 1e6 - decay_by(at)).exp()
    }

    /// Deposits anew with a reward from -0.5 for the worst score to +0.5 for the best, less that of the `earlier`
    /// score which it replaces, times the `weight` of its signal.
    pub fn rewarded(self, score: Score, earlier: Option<Score>, weight: f64, at: Timestamp) -> Self {
        Self::deposit(self.strength(at) + weight * (score.get() - earlier.map_or(0.5, Score::get)), at)
    }
}

/// The strength that a new task starts with. Each level of priority doubles it; the `trail` that feedback has left on
/// its skill can nearly double it again; and the tasks of that skill already `waiting` thin it, so that one busy skill
/// does not crowd out the others.
pub fn base_strength(priority: u8, trail: f64, waiting: usize) -> f64 {
    2_f64.powi(i32::from(priority) - 3) * (1.0 + trail / (1.0 + trail)) / (1.0 + waiting as f64 / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hour(n: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + n * 3600).unwrap()
    }

    #[test]
    fn strength_halves_in_six_hours() {
        assert!((Pheromone::deposit(4.0, hour(0)).strength(hour(12)) - 1.0).abs() < 1e-4);
    }

    #[test]
    fn the_stored_order_is_the_order_of_strength_at_any_time() {
        let old_and_urgent = Pheromone::deposit(4.0, hour(0));
        let new = Pheromone::deposit(1.0, hour(11));
        assert!(old_and_urgent > new && old_and_urgent < Pheromone::deposit(1.0, hour(13)));
        assert!(
            [11, 50, 500].into_iter().all(|at| old_and_urgent.strength(hour(at)) > new.strength(hour(at)))
        );
    }

    #[test]
    fn good_feedback_reinforces_bad_evaporates_and_a_repeat_does_neither() {
        let after = |score, earlier| {
            Pheromone::deposit(2.0, hour(0)).rewarded(score, earlier, 1.0, hour(6)).strength(hour(6))
        };
        let strengths =
            [after(Score::ONE, None), after(Score::ZERO, None), after(Score::ONE, Some(Score::ONE))];
        assert_eq!(strengths.map(|strength| format!("{strength:.2}")), ["1.50", "0.50", "1.00"]);
    }
}
