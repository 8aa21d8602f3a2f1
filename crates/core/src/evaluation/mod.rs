//! What comes of running a version on cases, and of setting two such runs side by side.

mod breakdown;
mod case_result;
mod comparison;
mod run;
mod verdict;

pub use breakdown::{Confusion, Latency, PartScore};
pub use case_result::CaseResult;
pub use comparison::{Comparison, Side};
pub use run::{Evaluation, Figures, Run, StudentFigures};
