//! A skill's cases.

use axum::extract::{Path, Query, Request, State};
use axum::{Extension, Json};
use hivewright_core::case::{Case, CaseRecord};
use hivewright_core::case_file::{self, Columns};
use hivewright_core::text::one_line;
use hivewright_store::{Imported, Page};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::skills;
use crate::import_report::ImportReport;
use crate::server::app::{AppState, Routes};
use crate::server::body::{self, Kind};
use crate::server::caller::Authenticated;
use crate::server::paging::Paging;
use crate::server::problem::JsonResult;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(import_cases)).routes(routes!(list_cases))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Import {
    /// The file's name, whose ending gives its format.
    #[param(default = "cases.csv")]
    filename: Option<String>,
    /// The column of right answers, which may be a dotted path.
    #[param(default = "expected")]
    expected: Option<String>,
    /// The column that says which rows belong together.
    group: Option<String>,
    /// Show how the file is understood, and store nothing.
    #[param(default = false)]
    dry_run: Option<bool>,
}

/// Add cases from a CSV, TSV, JSON, YAML, Parquet or xlsx file of up to 32 MiB, as the body itself.
#[utoipa::path(post, path = "/api/v1/skills/{name}/cases", tag = "cases", security(("token" = ["approver"])),
    params(Import, ("input" = Option<Vec<String>>, Query, description = "A column of inputs; by default `input`")),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "All of them are stored, or in a dry run none", body = ImportReport)))]
async fn import_cases(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Query(import): Query<Import>,
    // A struct cannot take a parameter that is repeated.
    Query(parameters): Query<Vec<(String, String)>>,
    request: Request,
) -> JsonResult<ImportReport> {
    let (bytes, _room) = body::receive_all(&app, request, Kind::TABLE).await?;
    let skill = app.store.skill(&skills::pick(&app, &name, None).await?.digest).await?;
    let file = one_line(import.filename.as_deref().unwrap_or("cases.csv"), 255);
    let input = parameters.into_iter().filter(|(key, _)| key == "input").map(|(_, column)| column).collect();
    let columns = Columns { input, expected: import.expected, group: import.group };
    let read = || case_file::read(&file, &bytes, &columns, &skill.variables(), Some(&skill.grader));
    let reading = tokio::task::block_in_place(read)?;
    let is_dry_run = import.dry_run.unwrap_or_default();
    let actor = caller.actor();
    let counts = if is_dry_run {
        Imported::default()
    } else {
        // A large file takes seconds of hashing and comparing, for which no other request should wait.
        let import = app.store.import_cases(&name, &reading.cases, &actor, &file);
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(import))?
    };
    let summary = tokio::task::block_in_place(|| reading.summary(&skill.grader, is_dry_run));
    Ok(Json(ImportReport::new(counts, summary)))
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
