//! The skills, as models.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use hivewright_core::text::clip;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::address;
use super::protocol::is_anthropics_client;
use crate::server::app::{App, AppState};
use crate::server::problem::{JsonResult, NO_SUCH_MODEL, Problem};

/// Each skill, with when its live version was made. It goes by the routes, which are known while the store is out.
async fn skills(app: &App) -> Result<BTreeMap<String, Timestamp>, Problem> {
    let routes = app.store.last_known_routes().await?;
    let bundled = app.colony.library().names.iter().map(|&name| name.to_owned());
    let bundled = bundled.filter(|name| !routes.has_name(name)).map(|name| (name, Timestamp::UNIX_EPOCH));
    let stored = routes.all().map(|route| (route.live.name.clone(), route.live.created_at));
    Ok(bundled.chain(stored).collect())
}

/// A former name leads to its skill, as it does in a request.
async fn find(app: &App, name: &str) -> Result<(String, Timestamp), Problem> {
    let live = app
        .store
        .last_known_routes()
        .await?
        .of_skill(name)
        .map_err(|error| Problem::at_gateway(error.into()))?;
    let found = match live {
        Some(found) => Some((found.live.name.clone(), found.live.created_at)),
        None => skills(app).await?.remove_entry(name),
    };
    found.ok_or_else(|| {
        let detail = format!(
            "there is no skill {:?}; /v1/models lists them. To choose a skill whatever the model is, use the base URL \
             /s/NAME/v1",
            clip(name, 80)
        );
        Problem::new(StatusCode::NOT_FOUND, detail).with_code(NO_SUCH_MODEL)
    })
}

fn model(headers: &HeaderMap, (name, created): (String, Timestamp)) -> Value {
    let id = format!("skill/{name}");
    if is_anthropics_client(headers) {
        json!({ "id": id, "type": "model", "display_name": name, "created_at": created, "lifecycle": "active" })
    } else {
        json!({ "id": id, "object": "model", "created": created.as_second(), "owned_by": "hivewright" })
    }
}

/// List the skills, as models.
#[utoipa::path(get, path = "/v1/models", tag = "gateway", security(("token" = ["viewer"])),
    responses((status = 200, description = "OpenAI's list of models, or with `anthropic-version` Anthropic's", body = Object)))]
pub(super) async fn list_skill_models(
    State(app): AppState,
    uri: Uri,
    headers: HeaderMap,
) -> JsonResult<Value> {
    let listed = match address::skill(uri.path()) {
        Some(name) => BTreeMap::from([find(&app, &name).await?]),
        None => skills(&app).await?,
    };
    let data = Vec::from_iter(listed.into_iter().map(|skill| model(&headers, skill)));
    Ok(Json(if is_anthropics_client(&headers) {
        let [first, last] = [data.first(), data.last()].map(|model| model.map(|model| &model["id"]));
        json!({ "data": data, "has_more": false, "first_id": first, "last_id": last })
    } else {
        json!({ "object": "list", "data": data })
    }))
}

/// Show a skill, as a model. Its id is `NAME` or `skill%2FNAME`.
#[utoipa::path(get, path = "/v1/models/{id}", tag = "gateway", security(("token" = ["viewer"])),
    responses((status = 200, description = "OpenAI's model, or with `anthropic-version` Anthropic's", body = Object)))]
pub(super) async fn show_skill_model(
    State(app): AppState,
    uri: Uri,
    headers: HeaderMap,
) -> JsonResult<Value> {
    let id = address::endpoint(uri.path()).strip_prefix("models/").unwrap_or_default();
    let id = percent_decode_str(id).decode_utf8_lossy();
    let name = address::skill(uri.path()).unwrap_or_else(|| id.strip_prefix("skill/").unwrap_or(&id).into());
    Ok(Json(model(&headers, find(&app, &name).await?)))
}

/// Show a skill, as a model, for a client that leaves the slash in `skill/NAME` as it is.
#[utoipa::path(get, path = "/v1/models/{id}/{rest}", tag = "gateway", security(("token" = ["viewer"])),
    responses((status = 200, description = "OpenAI's model, or with `anthropic-version` Anthropic's", body = Object)))]
pub(super) async fn show_skill_model_by_parts(
    app: AppState,
    uri: Uri,
    headers: HeaderMap,
) -> JsonResult<Value> {
    show_skill_model(app, uri, headers).await
}
