//! Models as graders: how they are asked, and how far they agree with people.

mod agreement;
pub mod pairwise;
pub mod rubric;
mod ruling;

pub use agreement::{Agreement, MIN_RATINGS, standing};
pub use ruling::{read, request};
