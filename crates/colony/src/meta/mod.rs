//! Meta: learns which parts of Worm's search pay, and revises its strategy under the same proof as any other change.
//!
//! It reads rounds, insights and strategies, none of which holds anything from a held-out case.

mod effectiveness;
mod iterate;
mod learning;
mod race;
mod revise;
mod settings;
mod versions;
mod views;

pub use self::effectiveness::Effectiveness;
pub use self::iterate::{Iterated, Iteration, Reattempter};
pub use self::learning::Learned;
pub(crate) use self::learning::focus;
pub use self::race::{Race, StrategyRacer};
pub use self::revise::{Meta, Study};
pub use self::settings::{Action, Settings};
pub(crate) use self::versions::answered;
pub use self::versions::{Extent, live, propose, strategy};
pub use self::views::{Node, Overview, Point, StrategyView, archive, curve, history, overview, view};
pub use crate::worm::{Complexity, Focus, OperatorRecord, Parameters, Rank, Strategy, Weights};
