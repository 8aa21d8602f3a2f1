//! One line of the closing table: a result against its target.

use std::fmt;

pub(super) enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub(crate) struct Ratio {
    pub(super) work: String,
    pub(super) ours: String,
    pub(super) against: String,
    pub(super) result: f64,
    pub(super) target: Target,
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
