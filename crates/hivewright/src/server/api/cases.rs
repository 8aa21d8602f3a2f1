//! A skill's cases.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::{Extension, Json};
use hivewright_core::case::{Case, CaseRecord};
use hivewright_core::case_file::{self, Columns};
use hivewright_core::text::one_line;
use hivewright_store::{Imported, Page};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::skills;
use crate::server::app::{AppState, Routes};
use crate::server::body::MAX_UPLOAD_BYTES;
use crate::server::caller::Authenticated;
use crate::server::paging::Paging;
use crate::server::problem::JsonResult;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(import_cases))
        .layer(DefaultBodyLimit::max(MAX_UPLOAD_BYTES))
        .routes(routes!(list_cases))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Import {
    /// The file's name, whose ending gives its format.
    #[param(default = "cases.csv")]
    filename: Option<String>,
    /// The column of inputs.
    #[param(default = "input")]
    input: Option<String>,
    /// The column of right answers.
    #[param(default = "expected")]
    expected: Option<String>,
}

/// Add cases from a CSV, TSV, JSON Lines or xlsx file of up to 32 MiB, as the body itself.
#[utoipa::path(post, path = "/api/v1/skills/{name}/cases", tag = "cases", security(("token" = ["approver"])),
    params(Import), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "All of them are stored", body = Imported)))]
async fn import_cases(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Query(import): Query<Import>,
    bytes: Bytes,
) -> JsonResult<Imported> {
    let grader = app.store.skill(&skills::pick(&app, &name, None).await?.digest).await?.grader;
    let file = one_line(import.filename.as_deref().unwrap_or("cases.csv"), 255);
    let columns = Columns { input: import.input, expected: import.expected };
    let accept = |case: &Case| case.check(&grader).map(drop);
    let cases = tokio::task::block_in_place(|| case_file::read(&file, &bytes, &columns, &accept))?;
    Ok(Json(app.store.import_cases(&name, &cases, &caller.actor(), &file).await?))
}

/// List a skill's cases, in the order they were added.
#[utoipa::path(get, path = "/api/v1/skills/{name}/cases", tag = "cases", security(("token" = ["viewer"])),
    params(Paging),
    responses((status = 200, description = "A page of cases", body = Page<CaseRecord>)))]
async fn list_cases(
    State(app): AppState,
    Path(name): Path<String>,
    Query(paging): Query<Paging>,
) -> JsonResult<Page<Case>> {
    let (after, limit) = paging.read()?;
    Ok(Json(app.store.case_page(&skills::pick(&app, &name, None).await?.name, after, limit).await?))
}
