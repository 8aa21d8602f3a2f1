//! Worm: studies a skill's failures on search cases, and proposes the one change that did best on them.
//!
//! It is handed the search cases, and a view of the store that has none, so held-out cases cannot reach it.

mod asking;
mod constraint;
mod embeddings;
mod examples;
mod focus;
mod history;
mod kind;
mod operators;
mod parameters;
mod policy;
mod pool;
mod quoting;
mod race;
mod reflect;
mod rules;
mod run;
mod scripts;
mod search;
mod store;
mod strategy;
mod variant;

pub(crate) use self::asking::structured;
pub(crate) use self::examples::nearest as nearest_examples;
pub use self::focus::Focus;
pub use self::history::Rank;
pub(crate) use self::history::{History, operator_records, ranks};
pub(crate) use self::parameters::Step;
pub use self::parameters::{Complexity, Parameters, Weights};
pub use self::policy::OperatorRecord;
pub(crate) use self::run::{Found, Proposal};
pub(crate) use self::search::{SearchInput, Worm};
pub(crate) use self::store::SearchStore;
pub use self::strategy::Strategy;
