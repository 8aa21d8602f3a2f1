//! What people are shown of the archive and the strategies. Nothing here calls a model, and each read is bounded.

use hivewright_core::Digest;
use hivewright_core::budget::Spend;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::skill::delta::Operator;
use hivewright_store::Store;
use hivewright_store::strategies::{Archived, Insight, Round, StrategyVersion};
use serde::Serialize;

use super::effectiveness::WINDOW;
use super::learning::{Learned, learned};
use super::versions::{changes, diff, live, strategy};
use super::{Effectiveness, OperatorRecord, Parameters, Rank, Settings};
use crate::Result;
use crate::worm::{operator_records, ranks};

/// The tree has this many of the latest variants, and as many of the best.
const TREE_SIZE: u32 = 100;
const CURVE_POINTS: u32 = 500;
const MAX_HISTORY: u32 = 200;
const INSIGHTS_SHOWN: usize = 10;

#[derive(Debug, Clone, Serialize)]
pub struct StrategyView {
    #[serde(flatten)]
    pub version: StrategyVersion,
    pub live: bool,
    pub parameters: Parameters,
    /// How it differs from its parent.
    pub changes: Vec<String>,
    pub diff: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Overview {
    #[serde(flatten)]
    pub strategy: StrategyView,
    pub effectiveness: Effectiveness,
    pub operators: Vec<OperatorRecord>,
    pub learned: Vec<Learned>,
    /// The latest, oldest first.
    pub insights: Vec<Insight>,
}

/// A variant in the archive. Its scores chose it, so they are not evidence for it.
#[derive(Debug, Clone, Serialize)]
pub struct Node {
    pub digest: Digest,
    /// How far to indent it.
    pub depth: usize,
    pub parents: Vec<Digest>,
    pub operator: Option<Operator>,
    pub round: u32,
    pub changes: Vec<String>,
    pub search_score: f64,
    pub cases: usize,
    #[serde(flatten)]
    pub rank: Rank,
    pub live: bool,
    /// What became of it, if it was ever a candidate.
    pub state: Option<CandidateState>,
}

/// A round, with the running totals up to it.
#[derive(Debug, Clone, Serialize)]
pub struct Point {
    #[serde(flatten)]
    pub round: Round,
    pub best_so_far: Option<f64>,
    pub spent_so_far: Spend,
}

pub async fn view(store: &Store, version: StrategyVersion) -> Result<StrategyView> {
    let new = strategy(store, &version).await?;
    let old = match version.parent {
        Some(parent) => strategy(store, &store.strategy(parent).await?).await?,
        None => new.clone(),
    };
    Ok(StrategyView {
        live: live(store).await?.0.version == version.version,
        changes: changes(&old, &new).into_iter().map(|(_, change)| change).collect(),
        diff: diff(&old, &new),
        parameters: new.parameters,
        version,
    })
}

/// One strategy, by default the live one, with its record.
pub async fn overview(store: &Store, settings: &Settings, version: Option<u32>) -> Result<Overview> {
    let live = live(store).await?.0;
    let mut insights = store.insights().await?;
    let version = store.strategy(version.unwrap_or(live.version)).await?;
    Ok(Overview {
        effectiveness: Effectiveness::of(&store.rounds_by(version.version, WINDOW).await?, settings),
        learned: learned(store, settings, version.version).await?,
        strategy: view(store, version).await?,
        operators: operator_records(&insights).into(),
        insights: insights.split_off(insights.len().saturating_sub(INSIGHTS_SHOWN)),
    })
}

/// The latest `limit` strategies, oldest first.
pub async fn history(store: &Store, limit: u32) -> Result<Vec<StrategyView>> {
    live(store).await?;
    let mut views = Vec::new();
    for version in store.strategies(limit.min(MAX_HISTORY)).await?.into_iter().rev() {
        views.push(view(store, version).await?);
    }
    Ok(views)
}

/// A skill's archive as a tree: each variant is followed by its descendants.
pub async fn archive(store: &Store, skill: &str) -> Result<Vec<Node>> {
    let live = store.live_version(skill).await?;
    let archive = store.archive(skill, TREE_SIZE).await?;
    let ranks = ranks(&archive);
    let node = |(position, depth): (usize, usize)| {
        let variant: &Archived = &archive[position];
        Node {
            digest: variant.digest.clone(),
            depth,
            parents: variant.parents.clone(),
            operator: variant.operator,
            round: variant.round,
            changes: variant.described.clone(),
            search_score: variant.score(),
            cases: variant.scores.len(),
            rank: ranks[position],
            live: variant.digest == live.digest,
            state: variant.state,
        }
    };
    Ok(depth_first(&archive).into_iter().map(node).collect())
}

/// Positions and depths. A variant whose parent is not among these is a root.
fn depth_first(archive: &[Archived]) -> Vec<(usize, usize)> {
    let parent =
        |variant: &Archived| archive.iter().position(|it| Some(&it.digest) == variant.parents.first());
    let parents: Vec<Option<usize>> = archive.iter().map(parent).collect();
    let children =
        |of: Option<usize>| Vec::from_iter((0..archive.len()).rev().filter(|&it| parents[it] == of));
    let mut stack: Vec<(usize, usize)> = children(None).into_iter().map(|root| (root, 0)).collect();
    let mut order = Vec::new();
    while let Some((position, depth)) = stack.pop() {
        order.push((position, depth));
        stack.extend(children(Some(position)).into_iter().map(|child| (child, depth + 1)));
    }
    order
}

/// The best search score against what the searches spent, over a skill's latest rounds.
pub async fn curve(store: &Store, skill: &str) -> Result<Vec<Point>> {
    let mut best_so_far = None;
    let mut spent_so_far = Spend::default();
    let point = |round: Round| {
        best_so_far = round.best_score.into_iter().chain(best_so_far).reduce(f64::max);
        spent_so_far = spent_so_far + round.spend;
        Point { round, best_so_far, spent_so_far }
    };
    Ok(store.rounds(Some(skill), CURVE_POINTS).await?.into_iter().map(point).collect())
}
