//! How times, scores and end users are stored as integers.

use hivewright_core::{Digest, Score};

/// Times are in microseconds.
pub(crate) const HOUR: i64 = 3600 * 1_000_000;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Scores are in millionths.
pub(crate) const MILLION: i64 = 1_000_000;

pub(crate) fn millionths(score: Score) -> i64 {
    (score.get() * MILLION as f64).round() as i64
}

pub(crate) fn score(millionths: i64) -> Option<Score> {
    Score::try_from(millionths as f64 / MILLION as f64).ok()
}

/// An end user, as a number that can be indexed.
pub(crate) fn user_key(user: &str) -> i64 {
    i64::from_str_radix(&Digest::of(user).as_str()[..15], 16).unwrap_or_default()
}
