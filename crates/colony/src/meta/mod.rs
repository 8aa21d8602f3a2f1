//! Meta: revises the strategy by which Worm searches, under the same proof as any other change.
//!
//! It reads rounds, insights and strategies, none of which holds anything from a held-out case.

mod contest;
mod effectiveness;
mod iterate;
mod revise;
mod rounds;
mod settings;
mod versions;
mod views;

pub use self::contest::Race;
pub use self::effectiveness::Effectiveness;
pub use self::iterate::{Iterated, Iteration};
pub use self::revise::Study;
pub use self::rounds::{Course, Lap};
pub use self::settings::{Action, Settings};
pub use self::versions::{Extent, answered, live, propose, strategy};
pub use self::views::{Node, Overview, Point, StrategyView, archive, curve, history, overview, view};
pub use crate::worm::{Complexity, OperatorRecord, Parameters, Rank, Strategy, Weights};
