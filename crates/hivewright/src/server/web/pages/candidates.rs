//! Candidates and their evidence.

use axum::extract::{Path, Query, State};
use hivewright_colony::queen::Evidence;
use hivewright_core::CandidateId;
use hivewright_core::gate::{Estimate, Merit};
use minijinja::{Value, context};

use super::listing::ListAddress;
use crate::server::app::AppState;
use crate::server::web::draw::{Axis, Chart};
use crate::server::web::filters::{brief, points};
use crate::server::web::layout::{PageResult, View};

/// The interval is worked out at this many points, however many pairs there are.
const CHART_POINTS: usize = 40;
/// Of the cases that got better, and of those that got worse.
const CASES_SHOWN: usize = 25;
const RUNS_SHOWN: u32 = 3;

pub(super) async fn list(State(app): AppState, Query(asked): Query<ListAddress>) -> PageResult {
    let page = app.store.list_candidates(&asked.query(&["skill", "status"])?).await?;
    Ok(View("candidates.html", context! { page, asked, skills => app.store.live_versions().await? }))
}

pub(super) async fn show(State(app): AppState, Path(id): Path<CandidateId>) -> PageResult {
    let candidate = app.store.candidate(&id).await?;
    let report = app.colony.queen().report(&id).await?;
    let replayed = report.evidence.as_ref().map(replayed);
    let operations = app.store.operations_on(id.as_str(), RUNS_SHOWN).await?;
    let live = app.store.live_version(&candidate.skill).await?;
    Ok(View("candidate.html", context! { candidate, report, replayed, operations, live }))
}

fn replayed(evidence: &Evidence) -> Value {
    let better = evidence.pairs.iter().filter(|pair| pair.candidate.score > pair.baseline.score);
    context! {
        narrowing => narrowing(evidence),
        better => Vec::from_iter(better.take(CASES_SHOWN)),
        worse => Vec::from_iter(evidence.worse.iter().take(CASES_SHOWN)),
    }
}

/// The gain and its interval, as the gate saw them while the pairs came in.
fn narrowing(evidence: &Evidence) -> Chart {
    let estimates = evidence.narrowing(CHART_POINTS);
    let ranges = Vec::from_iter(estimates.iter().map(|(count, gain)| (*count as f64, gain.low, gain.high)));
    let gains = Axis::covering(ranges.iter().flat_map(|(_, low, high)| [*low, *high]), points);
    let mut chart = Chart::new(Axis::up_to(evidence.pairs.len() as f64, brief), gains);
    chart.band(&ranges);
    if evidence.merit.is_none_or(|merit| merit == Merit::Better) {
        chart.bar(evidence.required_gain, format!("required {}", points(evidence.required_gain)));
    }
    let point = |(count, gain): &(usize, Estimate)| {
        let mean = points(gain.mean);
        let low = points(gain.low);
        let high = points(gain.high);
        (*count as f64, gain.mean, format!("After {count} cases: {mean} points ({low} to {high})"))
    };
    chart.line("Gain", estimates.iter().map(point));
    chart
}
