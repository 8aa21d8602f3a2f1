//! Every route, the layers around them, and the OpenAPI document that describes them.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::routes;

use super::app::{App, AppState, Routes};
use super::auth::{self, Roles};
use super::problem::Problem;
use super::shortcut::Shortcut;
use super::{api, gateway, health, idempotency, middleware, watch, web};

#[derive(OpenApi)]
#[openapi(info(title = "Hivewright", description = include_str!("api/description.md")), components(schemas(Problem)))]
struct Document;

/// Get the OpenAPI document that describes every route.
#[utoipa::path(get, path = "/api/v1/openapi.json", tag = "server", security(("token" = ["viewer"])),
    responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn document() -> impl IntoResponse {
    // It takes megabytes to make, and most servers are never asked for it.
    static TEXT: LazyLock<String> = LazyLock::new(|| openapi().to_string());
    ([(header::CONTENT_TYPE, "application/json")], TEXT.as_str())
}

/// Get the metrics, as Prometheus reads them.
#[utoipa::path(get, path = "/metrics", tag = "server", security(("token" = ["viewer"])),
    responses((status = 200, description = "OpenMetrics text", content_type = "application/openmetrics-text", body = String)))]
async fn scrape(State(app): AppState) -> Result<Response, Problem> {
    let text = app.metrics.encode(&app.store, &app.admission, app.recorder.state()).await?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

/// Adds what every operation has in common.
fn finished(document: &utoipa::openapi::OpenApi) -> Value {
    let mut document = json!(document);
    document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            let content = if gateway::serves(path) {
                json!({ "application/json": { "schema": { "type": "object", "required": ["error"] } } })
            } else {
                json!({ "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } })
            };
            operation["responses"]["default"] =
                json!({ "description": "A refusal or a failure, with its cause", "content": content });
            let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
            parameters.retain(|parameter| parameter["in"] != "path");
            let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
            parameters.extend(names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })));
            if method == "post" && idempotency::applies(path) && operation["security"][0] != json!({}) {
                parameters.push(
                    json!({ "name": "Idempotency-Key", "in": "header", "schema": { "type": "string" } }),
                );
            }
            operation["parameters"] = parameters.into();
        }
    }
    bound_integers(&mut document);
    document
}

/// OpenAPI's integer formats are signed, so an unsigned one gets its true bound instead.
fn bound_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(bound_integers),
        Value::Object(fields) => {
            let most = [("int32", u64::from(u32::MAX)), ("int64", u64::MAX)]
                .into_iter()
                .find(|(format, _)| fields.get("format") == Some(&json!(format)));
            if let Some((_, most)) = most.filter(|_| fields.contains_key("minimum")) {
                fields.remove("format");
                fields.entry("maximum").or_insert(json!(most));
            }
            fields.values_mut().for_each(bound_integers);
        }
        _ => {}
    }
}

/// The routes whose requests may carry an `Idempotency-Key`.
fn own_routes() -> Routes {
    Routes::with_openapi(Document::openapi())
        .merge(health::routes())
        .routes(routes!(document))
        .routes(routes!(scrape))
        .merge(api::routes())
        .merge(watch::routes())
}

/// The document that a server gives, from which the reference is also made.
pub(crate) fn openapi() -> Value {
    finished(&own_routes().merge(gateway::routes()).into_openapi())
}

pub(super) fn router(app: &Arc<App>) -> (Router, Shortcut) {
    let (described, openapi) = own_routes()
        .route_layer(from_fn_with_state(app.clone(), idempotency::once))
        .merge(gateway::routes())
        .split_for_parts();
    let roles = Roles::of(openapi);
    let shortcut = Shortcut::new(app, &roles);
    let router = described
        .route_layer(from_fn_with_state((app.clone(), Arc::new(roles)), auth::authorise))
        .merge(web::routes(app))
        .layer(from_fn_with_state(app.clone(), middleware::around))
        .with_state(app.clone());
    (router, shortcut)
}
