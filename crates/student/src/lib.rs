//! Students: small classifiers on a frozen encoder's embeddings. Nothing here does IO or runs an encoder, so callers ask
//! for the texts, encode them, and hand the vectors back.

mod answers;
mod guess;
mod kernel;
mod ridge;
mod terms;
mod thresholds;
mod training;
mod trial;
mod weights;
mod wording;

pub use answers::Answers;
pub use guess::Guess;
pub use thresholds::{Ladder, unrelated_texts};
pub use training::{Fit, MAX_ROWS, Training};
pub use trial::{Attempt, check, tally};
pub use weights::Weights;
pub use wording::Wording;
