//! The sign test.

const ALPHA: f64 = 0.05;

/// Whether an equal version would lose this often, of the cases on which the two differ, with a chance of at most 5%.
pub(crate) fn is_shown_worse(losses: usize, wins: usize) -> bool {
    let tosses = losses + wins;
    // Each term of the binomial distribution follows from the one before, and is kept as a logarithm so that none
    // underflows on the way.
    let mut log_term = -(tosses as f64) * std::f64::consts::LN_2;
    let mut chance = 0.0;
    for won in 0..=wins {
        chance += log_term.exp();
        log_term += ((tosses - won) as f64 / (won + 1) as f64).ln();
    }
    chance <= ALPHA
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_binomial_table() {
        for (least_losses, wins) in [(5, 0), (7, 1), (9, 2), (15, 6), (1076, 1000)] {
            assert!(is_shown_worse(least_losses, wins) && !is_shown_worse(least_losses - 1, wins), "{wins}");
        }
    }
}
