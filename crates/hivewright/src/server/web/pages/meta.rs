//! Meta: a skill's archive, what its search has bought, and the strategy's own history.

use axum::extract::{Query, State};
use hivewright_colony::meta::{self, Point};
use minijinja::context;

use super::listing::{ListAddress, given};
use crate::server::app::AppState;
use crate::server::web::draw::{Axis, Chart};
use crate::server::web::filters::{brief, count, percent};
use crate::server::web::layout::{PageResult, View};

const STRATEGIES_SHOWN: u32 = 20;

pub(super) async fn show(State(app): AppState, Query(asked): Query<ListAddress>) -> PageResult {
    let latest = app.store.rounds(None, 1).await?.pop().map(|round| round.skill);
    let skill = given(&asked.skill).or(latest.as_deref());
    let (archive, curve) = match skill {
        Some(skill) => (meta::archive(&app.store, skill).await?, meta::curve(&app.store, skill).await?),
        None => Default::default(),
    };
    Ok(View(
        "meta.html",
        context! {
            overview => meta::overview(&app.store, &app.colony.settings().meta, None).await?,
            strategies => meta::history(&app.store, STRATEGIES_SHOWN).await?,
            skills => app.store.live_versions().await?,
            curve => best_against_spend(&curve),
            archive,
            skill,
        },
    ))
}

/// It starts from the live version's score, before anything was spent.
fn best_against_spend(curve: &[Point]) -> Option<Chart> {
    let start = curve.iter().find_map(|point| point.round.live_score)?;
    let mut chart = Chart::new(
        Axis::covering([curve.last()?.spent_so_far.tokens as f64], brief),
        Axis::covering([1.0], percent),
    );
    let point = |point: &Point| {
        let tokens = point.spent_so_far.tokens as f64;
        let best = point.best_so_far?;
        Some((
            tokens,
            best,
            format!("Round {}: {} after {} tokens", point.round.round, percent(best), count(tokens)),
        ))
    };
    let start = (0.0, start, format!("At the start: {}", percent(start)));
    chart.line("Best search score", [start].into_iter().chain(curve.iter().filter_map(point)));
    Some(chart)
}
