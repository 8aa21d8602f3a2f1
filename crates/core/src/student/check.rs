//! What a student that promises an agreement did on held-out rows.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::budget::Usd;
use crate::gate::Tally;
use crate::regression::Regression;

/// It quotes none of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub promise: f64,
    /// A hash of the rows and their answers.
    pub rows: Digest,
    pub tally: Tally,
    /// The part of the tally whose rows had the model's recorded answer, and no label.
    pub recorded: Tally,
    /// The labels that it mostly gets wrong.
    pub lost: Vec<Regression>,
    /// The mean cost of a recorded answer.
    pub model_cost: Usd,
}
