//! Evolution: a round is Worm's search, Queen's replay of its one finalist, and what is done about the verdict.

mod cheaper;
mod distill;
mod lock;
mod round;
mod rubric;
mod search;
mod series;

pub(crate) use lock::{HeldLocks, RoundLocks};
pub use round::{Evolution, OnPass, RoundOutcome};
pub use rubric::{ProvedRubric, RubricRound};
pub(crate) use search::Searcher;
pub use series::{Series, SeriesRound};
