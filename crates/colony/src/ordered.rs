//! Orders that do not depend on chance, timing or results.

use std::future::ready;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, stream};
use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::grouping::by_group;

use crate::Result;

/// Files are often sorted by label, so cases are taken in an order that only `seed` decides.
pub(crate) fn shuffled(mut cases: Vec<Case>, seed: &str) -> Vec<Case> {
    cases.sort_by_cached_key(|case| Digest::of_parts([seed, &case.input.text_and_hashes()]));
    cases
}

/// The groups in such an order, and each group's cases too. A group's size has no say in its place.
pub(crate) fn shuffled_groups(cases: Vec<Case>, seed: &str) -> Vec<Vec<Case>> {
    let mut groups = by_group(cases, Case::group_id);
    groups.sort_by_cached_key(|group| Digest::of_parts([seed, &group[0].input.text_and_hashes()]));
    groups.into_iter().map(|group| shuffled(group, seed)).collect()
}

/// One case of every group comes before any group's second, so that the first few stand for them all.
pub(crate) fn spread_over_groups(cases: Vec<Case>, seed: &str) -> Vec<Case> {
    let ranked = shuffled_groups(cases, seed).into_iter().flat_map(|group| group.into_iter().enumerate());
    let mut ranked = Vec::from_iter(ranked);
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, case)| case).collect()
}

/// Runs `width` jobs at a time and hands their results to `take` in the jobs' order, so that quick answers cannot
/// get ahead of slow ones. After a break or an error no job is started, and those under way, being paid for, finish.
pub(crate) async fn in_order<T>(
    jobs: impl Iterator<Item = impl Future<Output = Result<T>>>,
    width: usize,
    mut take: impl FnMut(T) -> ControlFlow<()>,
) -> Result<()> {
    let stopped = AtomicBool::new(false);
    let mut outcome = Ok(());
    let is_running = || !stopped.load(Ordering::Relaxed);
    let mut results = stream::iter(jobs).take_while(|_| ready(is_running())).buffered(width.max(1));
    while let Some(result) = results.next().await {
        if is_running() {
            let flow = result.map(&mut take);
            stopped.store(!matches!(flow, Ok(ControlFlow::Continue(()))), Ordering::Relaxed);
            outcome = flow.map(drop);
        }
    }
    outcome
}
