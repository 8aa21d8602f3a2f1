//! The measurements. Each prints its figures as it goes, and returns its lines of the closing table.

pub(crate) mod gateway;
pub(crate) mod history;
pub(crate) mod local;
pub(crate) mod replay;
pub(crate) mod task;
pub(crate) mod waiting;

use std::fmt;

enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub(crate) struct Ratio {
    work: String,
    ours: String,
    against: String,
    result: f64,
    target: Target,
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours, against, result, target } = self;
        let (sign, bound, is_met) = match target {
            Target::AtLeast(bound) => ('≥', bound, result >= bound),
            Target::AtMost(bound) => ('≤', bound, result <= bound),
        };
        let met = if is_met { "yes" } else { "no" };
        let digits = if *result < 2.0 { 3 } else { 1 };
        write!(f, "| {work} | {ours} | {against} | {result:.digits$} | {sign} {bound} | {met} |")
    }
}
