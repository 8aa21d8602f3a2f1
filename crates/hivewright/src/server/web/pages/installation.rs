//! The inbox, the audit trail, and what an admin looks after.

use std::collections::BTreeSet;

use axum::Extension;
use axum::extract::{Query, State};
use hivewright_colony::telemetry;
use hivewright_core::text::word;
use hivewright_model::ProviderName;
use hivewright_store::{Question, Role};
use hivewright_supervisor::{ActionRun, Incident};
use minijinja::{Value, context};

use super::day_charts::days_ago;
use super::listing::{ListAddress, ROWS, first};
use crate::config::Config;
use crate::server::app::AppState;
use crate::server::caller::Authenticated;
use crate::server::web::draw::{Axis, Chart};
use crate::server::web::filters::{brief, count};
use crate::server::web::layout::{PageResult, View};

const SPEND_DAYS: u32 = 30;

pub(super) async fn approvals(State(app): AppState) -> PageResult {
    let (questions, is_cut) = first(app.store.pending_approvals(ROWS + 1).await?, ROWS);
    let mut waiting = Vec::new();
    for question in questions {
        let task = match &question.task {
            Some(id) => Some(app.store.task(id).await?),
            None => None,
        };
        let action = match question.question {
            Question::Action => app.store.find_entry::<ActionRun>(&question.subject).await?,
            _ => None,
        };
        let incident = match &action {
            Some(action) => app.store.find_entry::<Incident>(&action.incident).await?,
            None => None,
        };
        waiting.push(context! { question, task, action, incident });
    }
    Ok(View("approvals.html", context! { is_cut, waiting }))
}

pub(super) async fn audit(State(app): AppState, Query(asked): Query<ListAddress>) -> PageResult {
    Ok(View("audit.html", context! { page => app.store.list_audit(&asked.query(&["kind"])?).await?, asked }))
}

pub(super) async fn settings(State(app): AppState, Extension(caller): Authenticated) -> PageResult {
    let usage = telemetry::usage(&app.store, app.config.budgets.day, SPEND_DAYS).await?;
    let tokens = if caller.role == Role::Admin { app.store.tokens().await? } else { Vec::new() };
    let models = app.config.models.iter().map(|(role, model)| (word(role), model.to_string()));
    let fallback = app.config.fallback.iter().map(|model| ("fallback".to_owned(), model.to_string()));
    let models = Vec::from_iter(models.chain(fallback));
    Ok(View(
        "settings.html",
        context! { spend => spend(&usage), usage, tokens, models, providers => providers(&app.config), connectors => connectors(&app.config) },
    ))
}

/// Those that the settings describe, and those that a role uses. An address may hold a key, so only its host is shown.
fn providers(config: &Config) -> Vec<Value> {
    let used =
        config.models.values().chain(&config.fallback).chain(&config.encoder).map(|model| &model.provider);
    let row = |name: &ProviderName| {
        let settings = config.providers.get(name).cloned().unwrap_or_default();
        let address = settings.base_url.and_then(|url| reqwest::Url::parse(&url).ok());
        context! {
            name => name.as_str(),
            kind => name.kind(settings.kind).ok().map(|kind| kind.to_string()),
            host => address.map(|url| url.origin().ascii_serialization()),
            key_env => settings.key_env,
        }
    };
    BTreeSet::from_iter(config.providers.keys().chain(used)).into_iter().map(row).collect()
}

/// Their commands and addresses may hold secrets, and are left out.
fn connectors(config: &Config) -> Vec<Value> {
    let row = |name: &String| context! { name, is_in_settings => config.configured_mcp.contains(name) };
    config.mcp.keys().map(row).collect()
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
