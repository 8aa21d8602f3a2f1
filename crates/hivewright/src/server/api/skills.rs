//! Skills and their versions.

use std::collections::BTreeMap;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Extension, Json};
use hivewright_colony::Error;
use hivewright_colony::queen::{Report, ServedVersion};
use hivewright_core::lifecycle::Expected;
use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::{File, Loaded};
use hivewright_core::text::checked;
use hivewright_core::text::one_line;
use hivewright_core::{Digest, invalid};
use hivewright_store::{Operation, OperationKind, Version};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::files;
use super::reason::Why;
use crate::server::app::{App, AppState, Routes};
use crate::server::body::Body;
use crate::server::caller::{Authenticated, Caller};
use crate::server::problem::{JsonResult, Problem, WithStatus};
use crate::versions;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_skills))
        .routes(routes!(add_skill))
        .routes(routes!(show_skill))
        .routes(routes!(list_versions))
        .routes(routes!(diff_skill))
        .routes(routes!(export_skill))
        .routes(routes!(propose))
        .routes(routes!(roll_back))
        .routes(routes!(evolve))
        .routes(routes!(evaluate))
}

/// Either `instructions`, or a whole folder as `files` and `uploads`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SkillContent {
    /// For a new skill, unless its SKILL.md names it.
    name: Option<String>,
    instructions: Option<String>,
    description: Option<String>,
    /// Each text file's path and content, SKILL.md among them.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// Each other file's path, and the digest of its upload.
    #[serde(default)]
    uploads: BTreeMap<String, Digest>,
    /// For an edit: change nothing, and answer 409, unless this is still the live version.
    if_version: Option<u32>,
}

impl SkillContent {
    /// `base` has all that a change of instructions leaves alone.
    async fn read(self, app: &App, base: Skill) -> Result<Loaded, Problem> {
        let description = checked("the description", &self.description.unwrap_or_default())?;
        match (
            checked("the instructions", &self.instructions.unwrap_or_default())?,
            self.files.is_empty() && self.uploads.is_empty(),
        ) {
            (Some(instructions), true) => {
                let known = Some(base.description.clone()).filter(|known| !known.is_empty());
                let description = description.or(known).unwrap_or_else(|| one_line(&instructions, 200));
                Ok(Loaded {
                    skill: Skill { instructions, description, ..base },
                    blobs: Vec::new(),
                    warnings: Vec::new(),
                })
            }
            (None, false) => {
                let mut all =
                    files::contents(&app.store, &files::uploaded(&app.store, self.uploads).await?).await?;
                all.extend(
                    self.files
                        .into_iter()
                        .map(|(path, text)| (path, File { bytes: text.into(), executable: false })),
                );
                Ok(crate::files::skill_in(&base.name, &all)?)
            }
            _ => Err(invalid!("give either instructions, or files with a SKILL.md among them").into()),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct VersionQuery {
    /// The live one by default.
    version: Option<u32>,
}

pub(super) async fn pick(app: &App, name: &str, number: Option<u32>) -> Result<Version, Problem> {
    let live = app.colony.library().live_version(&app.store, name).await?;
    Ok(app.store.version(name, number.unwrap_or(live.version)).await?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    /// List the archived skills instead.
    archived: Option<bool>,
}

/// List the skills' live versions.
#[utoipa::path(get, path = "/api/v1/skills", tag = "skills", security(("token" = ["viewer"])),
    params(ListQuery),
    responses((status = 200, description = "By name", body = Vec<ServedVersion>)))]
async fn list_skills(State(app): AppState, Query(query): Query<ListQuery>) -> JsonResult<Vec<ServedVersion>> {
    let versions = match query.archived {
        Some(true) => app.store.archived_versions().await?,
        _ => app.store.live_versions().await?,
    };
    Ok(Json(app.colony.queen().all_served(versions).await?))
}

/// Add a skill as version 1.
#[utoipa::path(post, path = "/api/v1/skills", tag = "skills", security(("token" = ["admin"])),
    request_body = SkillContent,
    responses((status = 201, description = "It is live", body = Version)))]
async fn add_skill(
    State(app): AppState,
    Extension(caller): Authenticated,
    Body(content, _room): Body<SkillContent>,
) -> WithStatus<Version> {
    let base = Skill { name: content.name.clone().unwrap_or_default(), ..Skill::default() };
    let Loaded { skill, blobs, .. } = content.read(&app, base).await?;
    skill.validate()?;
    Ok((
        StatusCode::CREATED,
        Json(app.store.add_skill(&skill, &blobs, &caller.actor()).await.map_err(Problem::conflict)?),
    ))
}

/// Show a version, with its content.
#[utoipa::path(get, path = "/api/v1/skills/{name}", tag = "skills", security(("token" = ["viewer"])),
    params(VersionQuery),
    responses((status = 200, description = "With `instructions` and the rest of its content", body = ServedVersion)))]
async fn show_skill(
    State(app): AppState,
    Path(name): Path<String>,
    Query(query): Query<VersionQuery>,
) -> JsonResult<Value> {
    let version = pick(&app, &name, query.version).await?;
    let skill = app.store.skill(&version.digest).await?;
    let student = hivewright_colony::live_student(&app.store, &version).await?;
    Ok(Json(versions::with_content(&app.colony.queen().served(version).await?, &skill, student.as_ref())))
}

/// List every version of a skill.
#[utoipa::path(get, path = "/api/v1/skills/{name}/versions", tag = "skills", security(("token" = ["viewer"])),
    responses((status = 200, description = "Oldest first", body = Vec<ServedVersion>)))]
async fn list_versions(State(app): AppState, Path(name): Path<String>) -> JsonResult<Vec<ServedVersion>> {
    let history = app.store.history(&pick(&app, &name, None).await?.name).await?;
    Ok(Json(app.colony.queen().all_served(history).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DiffQuery {
    /// By default, the version before `to`.
    from: Option<u32>,
    /// By default, the live version.
    to: Option<u32>,
}

/// Compare two versions.
#[utoipa::path(get, path = "/api/v1/skills/{name}/diff", tag = "skills", security(("token" = ["viewer"])),
    params(DiffQuery),
    responses((status = 200, description = "`name`, `from`, `to` and `diff`", body = Object)))]
async fn diff_skill(
    State(app): AppState,
    Path(name): Path<String>,
    Query(DiffQuery { from, to }): Query<DiffQuery>,
) -> JsonResult<Value> {
    Ok(Json(json!(versions::compare(&app.store, from, &pick(&app, &name, to).await?).await?)))
}

/// Download a version as a folder in the Agent Skills format.
#[utoipa::path(get, path = "/api/v1/skills/{name}/export.zip", tag = "skills", security(("token" = ["viewer"])),
    params(VersionQuery),
    responses((status = 200, description = "A zip file", content_type = "application/zip")))]
async fn export_skill(
    State(app): AppState,
    Path(name): Path<String>,
    Query(query): Query<VersionQuery>,
) -> Result<Response, Problem> {
    let skill = app.store.skill(&pick(&app, &name, query.version).await?.digest).await?;
    let folder = versions::as_folder(&app.store, &skill).await?;
    files::zipped(&name, folder.into_iter().map(|(path, file)| (format!("{name}/{path}"), file)).collect())
}

/// Submit an edit as a candidate.
#[utoipa::path(post, path = "/api/v1/skills/{name}/candidates", tag = "skills", security(("token" = ["approver"])),
    request_body = SkillContent,
    responses((status = 201, description = "The candidate", body = Report)))]
async fn propose(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Body(content, _room): Body<SkillContent>,
) -> WithStatus<Report> {
    let base = pick(&app, &name, None).await?;
    Expected { state: None, version: content.if_version }
        .check_version(&name, base.version)
        .map_err(Error::from)?;
    let Loaded { skill, blobs, .. } = content.read(&app, app.store.skill(&base.digest).await?).await?;
    let candidate = app.store.propose(&base, &Skill { name, ..skill }, &blobs, None, &caller.actor()).await?;
    Ok((StatusCode::CREATED, Json(app.colony.queen().report(&candidate.id).await?)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    /// Go back as far as this version. By default, one step.
    to: Option<u32>,
    reason: Option<String>,
    /// Change nothing, and answer 409, unless this is still the live version.
    if_version: Option<u32>,
}

/// Make an earlier version live again.
#[utoipa::path(post, path = "/api/v1/skills/{name}/rollback", tag = "skills", security(("token" = ["approver"])),
    request_body = Option<Rollback>,
    responses((status = 200, description = "The version that is now live", body = Version)))]
async fn roll_back(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
    Body(Rollback { to, reason, if_version }, _room): Body<Rollback>,
) -> JsonResult<Version> {
    app.store
        .roll_back(
            &name,
            to,
            Expected { state: None, version: if_version },
            &caller.actor(),
            &Why { reason }.read()?,
        )
        .await
        .map(Json)
        .map_err(Problem::conflict)
}

async fn operate(app: &App, kind: OperationKind, name: &str, caller: &Caller) -> WithStatus<Operation> {
    let name = pick(app, name, None).await?.name;
    Ok((StatusCode::ACCEPTED, Json(app.store.queue_operation(kind, &name, &caller.actor()).await?)))
}

/// Search for a better version, and test it on held-out cases.
#[utoipa::path(post, path = "/api/v1/skills/{name}/evolve", tag = "skills", security(("token" = ["approver"])),
    responses((status = 202, description = "The operation, to be polled", body = Operation)))]
async fn evolve(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
) -> WithStatus<Operation> {
    operate(&app, OperationKind::Evolve, &name, &caller).await
}

/// Score the live version on the cases that no search has seen.
#[utoipa::path(post, path = "/api/v1/skills/{name}/eval", tag = "skills", security(("token" = ["approver"])),
    responses((status = 202, description = "The operation, to be polled", body = Operation)))]
async fn evaluate(
    State(app): AppState,
    Extension(caller): Authenticated,
    Path(name): Path<String>,
) -> WithStatus<Operation> {
    operate(&app, OperationKind::Eval, &name, &caller).await
}
