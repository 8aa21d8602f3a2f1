//! The home page, which the navigation calls Pulse.

use std::collections::BTreeMap;

use axum::extract::State;
use hivewright_colony::telemetry::{self, DayQuality};
use hivewright_colony::unattended;
use hivewright_store::TrailMark;
use minijinja::context;

use super::day_charts::{MOST_LINES, day_point, days_ago};
use crate::server::app::AppState;
use crate::server::web::draw::{Axis, Chart};
use crate::server::web::filters::{brief, percent, utc};
use crate::server::web::layout::{PageResult, View};

const DAYS: u32 = 7;

pub(super) async fn show(State(app): AppState) -> PageResult {
    let figures = telemetry::telemetry(&app.store).await?;
    let tasks = app.store.tasks(6).await?;
    Ok(View(
        "home.html",
        context! {
            trend => trend(&figures.quality_trend),
            weights => app.store.signal_weights().await?,
            trails => trails(&app.store.trail_marks(DAYS).await?),
            evolution => unattended::status(&app.store, &app.colony.settings().unattended).await?,
            scores => app.store.scores(&tasks).await?,
            tasks,
            figures,
        },
    ))
}

fn trend(days: &[DayQuality]) -> Option<Chart> {
    let points = Vec::from_iter(days.iter().filter_map(|it| Some(day_point(it.day, it.quality?, it.scored))));
    points.first()?;
    let mut chart = Chart::new(Axis::of_time([days_ago(DAYS), days_ago(0)]), Axis::covering([1.0], percent));
    chart.line("Mean score", points);
    Some(chart)
}

/// The trails that changed most often.
fn trails(marks: &[TrailMark]) -> Option<Chart> {
    let times = [marks.first()?.at.min(days_ago(1)), days_ago(0)];
    let mut chart =
        Chart::new(Axis::of_time(times), Axis::covering(marks.iter().map(|mark| mark.strength), brief));
    let mut by_skill: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for TrailMark { skill, at, strength } in marks {
        let note = format!("{skill}: {strength:.2} at {}", utc(*at));
        by_skill.entry(skill).or_default().push((at.as_second() as f64, *strength, note));
    }
    let mut lines = Vec::from_iter(by_skill);
    lines.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
    lines.into_iter().take(MOST_LINES).for_each(|(skill, points)| chart.line(skill, points));
    Some(chart)
}
