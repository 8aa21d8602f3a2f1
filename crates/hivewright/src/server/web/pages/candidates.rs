//! Candidates and their evidence, and the operations that produce it.

use axum::extract::{Path, Query, State};
use hivewright_colony::queen;
use hivewright_core::evidence::Pair;
use hivewright_core::gate::Trial;
use hivewright_core::{CandidateId, OperationId};
use minijinja::{Value, context};

use super::{Listing, ROWS, Shared, Shown, View, given};
use crate::server::web::draw::{Axis, Chart};
use crate::server::web::filters::{brief, points};

/// The interval is worked out at this many points, however many pairs there are.
const LOOKS: usize = 40;
/// Of the cases that got better, and of those that got worse.
const CASES_SHOWN: usize = 25;

pub(super) async fn list(State(app): Shared, Query(asked): Query<Listing>) -> Shown {
    let page = app.store.candidate_page(given(&asked.skill), asked.after()?, ROWS).await?;
    Ok(View("candidates.html", context! { page, asked }))
}

pub(super) async fn show(State(app): Shared, Path(id): Path<CandidateId>) -> Shown {
    let (candidate, report) = (app.store.candidate(&id).await?, queen::report(&app.store, &id).await?);
    let replayed = match app.store.latest_replay(&id).await? {
        Some(replay) => {
            let pairs = app.store.pairs(&replay.id).await?;
            let trial = Trial::new(replay.baseline, candidate.digest.clone(), replay.rules, replay.attempt);
            Some(replayed(trial, &Vec::from_iter(pairs.iter().filter(|pair| pair.is_graded()))))
        }
        None => None,
    };
    let operation = app.store.open_operations().await?.into_iter().find(|open| open.subject == id.as_str());
    let live = app.store.live_version(&candidate.skill).await?;
    Ok(View("candidate.html", context! { candidate, report, replayed, operation, live }))
}

fn replayed(trial: Trial, pairs: &[&Pair]) -> Value {
    let moved = |way| {
        let moved =
            pairs.iter().filter(|pair| pair.candidate.score.partial_cmp(&pair.baseline.score) == Some(way));
        Vec::from_iter(moved.take(CASES_SHOWN))
    };
    context! {
        pairs => pairs.len(),
        narrowing => narrowing(trial, pairs),
        better => moved(std::cmp::Ordering::Greater),
        worse => moved(std::cmp::Ordering::Less),
    }
}

/// The gain and its interval, as the gate saw them while the pairs came in.
fn narrowing(mut trial: Trial, pairs: &[&Pair]) -> Chart {
    let mut looks = Vec::new();
    for batch in pairs.chunks(pairs.len().div_ceil(LOOKS).max(1)) {
        batch.iter().for_each(|pair| trial.record(pair.baseline.outcome(), pair.candidate.outcome()));
        looks.extend(trial.gain().map(|gain| (trial.pairs() as f64, gain)));
    }
    let ranges = Vec::from_iter(looks.iter().map(|(count, gain)| (*count, gain.low, gain.high)));
    let gains = Axis::covering(ranges.iter().flat_map(|(_, low, high)| [*low, *high]), points);
    let mut chart = Chart::new(Axis::up_to(pairs.len() as f64, brief), gains);
    chart.band(&ranges);
    chart.bar(trial.required_gain(), format!("required {}", points(trial.required_gain())));
    let point = |(count, gain): &(f64, hivewright_core::gate::Estimate)| {
        let [mean, low, high] = [gain.mean, gain.low, gain.high].map(points);
        (*count, gain.mean, format!("After {count} cases: {mean} points ({low} to {high})"))
    };
    chart.line("Gain", looks.iter().map(point));
    chart
}

pub(super) async fn operation(State(app): Shared, Path(id): Path<OperationId>) -> Shown {
    Ok(View("operation.html", context! { operation => app.store.operation(&id).await? }))
}
