//! Exact tests on counts.

const SIGN_TEST_ALPHA: f64 = 0.05;

/// The chance of at most `count` events in `trials`, where each trial has one with the chance `rate`.
pub(super) fn at_most(count: usize, trials: usize, rate: f64) -> f64 {
    if count >= trials || rate >= 1.0 {
        return f64::from(count >= trials);
    }
    // Each term of the distribution follows from the one before, and is kept as a logarithm so that none underflows on
    // the way.
    let mut log_term = trials as f64 * (1.0 - rate).ln();
    let mut chance = 0.0;
    for events in 0..=count {
        chance += log_term.exp();
        log_term += ((trials - events) as f64 / (events + 1) as f64 * rate / (1.0 - rate)).ln();
    }
    chance
}

/// The highest rate of success that `successes` in `trials` prove at the level `alpha` (Clopper and Pearson).
pub fn lower_bound(successes: usize, trials: usize, alpha: f64) -> f64 {
    let mut proved = 0.0;
    let mut open = 1.0;
    for _ in 0..30 {
        let middle = f64::midpoint(proved, open);
        let is_proved = at_most(trials - successes, trials, 1.0 - middle) <= alpha;
        *(if is_proved { &mut proved } else { &mut open }) = middle;
    }
    proved
}

/// The sign test: whether an equal version would lose this often, of the cases on which the two differ, with a chance
/// of at most 5%.
pub fn is_shown_worse(losses: usize, wins: usize) -> bool {
    at_most(wins, losses + wins, 0.5) <= SIGN_TEST_ALPHA
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_test_agrees_with_the_binomial_table() {
        for (least_losses, wins) in [(5, 0), (7, 1), (9, 2), (15, 6), (1076, 1000)] {
            assert!(is_shown_worse(least_losses, wins) && !is_shown_worse(least_losses - 1, wins), "{wins}");
        }
    }

    #[test]
    fn the_bound_is_the_textbook_one() {
        let bounds = [(8, 10), (10, 10), (950, 1000), (0, 10), (0, 0)].map(|(k, n)| lower_bound(k, n, 0.025));
        assert_eq!(
            bounds.map(|bound| format!("{bound:.4}")),
            ["0.4439", "0.6915", "0.9346", "0.0000", "0.0000"]
        );
    }
}
