//! The geometry of what `drawings.html` draws as SVG.

mod chart;
mod graph;
mod scale;
mod timeline;

pub(super) use self::chart::{Axis, Chart};
pub(super) use self::graph::{Graph, Node};
pub(super) use self::timeline::{Span, Timeline};
