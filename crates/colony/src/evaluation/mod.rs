//! Scoring a version, comparing two, and checking the judge that grades them.

mod compare;
mod eval;
mod judge_check;
mod side;
mod summary;

pub use eval::{Eval, EvalOptions, Sample};
pub use judge_check::{Disagreement, JudgeCheck};
pub use side::Side;
pub use summary::kept_evaluation;
