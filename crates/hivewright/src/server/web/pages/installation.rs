//! The inbox, the audit trail, and what an admin looks after.

use axum::Extension;
use axum::extract::{Query, State};
use hivewright_colony::telemetry;
use hivewright_core::text::word;
use hivewright_store::Role;
use minijinja::context;

use super::day_charts::days_ago;
use super::listing::{ListQuery, ROWS};
use crate::server::app::AppState;
use crate::server::caller::Authenticated;
use crate::server::web::draw::{Axis, Chart};
use crate::server::web::filters::{brief, count};
use crate::server::web::layout::{PageResult, View};

const SPEND_DAYS: u32 = 30;

pub(super) async fn approvals(State(app): AppState) -> PageResult {
    Ok(View("approvals.html", context! { waiting => app.store.pending_approvals(ROWS).await? }))
}

pub(super) async fn audit(State(app): AppState, Query(asked): Query<ListQuery>) -> PageResult {
    Ok(View("audit.html", context! { page => app.store.audit_page(asked.after()?, ROWS).await?, asked }))
}

pub(super) async fn settings(State(app): AppState, Extension(caller): Authenticated) -> PageResult {
    let usage = telemetry::usage(&app.store, app.config.budgets.day, SPEND_DAYS).await?;
    let tokens = if caller.role == Role::Admin { app.store.tokens().await? } else { Vec::new() };
    let models = app.config.models.iter().map(|(role, model)| (word(role), model.to_string()));
    let fallback = app.config.fallback.iter().map(|model| ("fallback".to_owned(), model.to_string()));
    let models = Vec::from_iter(models.chain(fallback));
    Ok(View("settings.html", context! { spend => spend(&usage), usage, tokens, models }))
}

fn spend(usage: &telemetry::Usage) -> Chart {
    let days = Axis::of_time([days_ago(SPEND_DAYS), days_ago(0)]);
    let mut chart =
        Chart::new(days, Axis::covering(usage.days.iter().map(|day| day.spend.tokens as f64), brief));
    let point = |day: &telemetry::DaySpend| {
        let start: jiff::Timestamp = format!("{}T00:00Z", day.day).parse().ok()?;
        let tokens = day.spend.tokens as f64;
        Some((
            start.as_second() as f64,
            tokens,
            format!("{}: {} tokens, {}", day.day, count(tokens), day.spend.usd),
        ))
    };
    chart.line("Tokens", usage.days.iter().filter_map(point));
    chart
}
