//! `Idempotency-Key`: a request that is sent again gets the first reply, and is not carried out again.

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hivewright_core::Digest;
use hivewright_store::Receipt;
use serde_json::Value;

use super::app::{App, AppState};
use super::body::{self, Kind};
use super::caller::Caller;
use super::problem::Problem;

/// A new token's secret is never stored, so that reply cannot be kept. Its name does the same job.
pub(super) fn applies(path: &str) -> bool {
    path.starts_with("/api/v1/") && path != "/api/v1/tokens"
}

pub(super) async fn once(State(app): AppState, request: Request, next: Next) -> Result<Response, Problem> {
    let key = request.headers().get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.filter(|_| request.method() == Method::POST && applies(request.uri().path()));
    let Some((key, caller)) = key.zip(request.extensions().get::<Caller>()) else {
        return Ok(next.run(request).await);
    };
    let key = Digest::of_parts([&caller.name, Digest::of(key).as_str()]);
    let (parts, body) = request.into_parts();
    let (body, room) = body::receive(&app, &parts.headers, body, Kind::FILE).await?;
    let fingerprint = Digest::of_parts([&parts.uri.to_string(), Digest::of(&body).as_str()]);
    // It goes on if the client hangs up, since that is just when the client will ask again.
    let carried_out = app.pool.work.spawn({
        let app = app.clone();
        async move {
            let receipt = app.store.claim_key(&key, &fingerprint).await?;
            // The route charges for the body itself.
            drop(room);
            match receipt {
                Some(receipt) => repeat(receipt, &fingerprint),
                None => keep(&app, &key, next.run(Request::from_parts(parts, body.into())).await).await,
            }
        }
    });
    carried_out.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

fn repeat(receipt: Receipt, fingerprint: &Digest) -> Result<Response, Problem> {
    let conflict = |detail| Err(Problem::new(StatusCode::CONFLICT, detail));
    match receipt.reply {
        _ if receipt.fingerprint != *fingerprint => {
            conflict("this Idempotency-Key was used for a different request")
        }
        None => {
            conflict("the first request with this Idempotency-Key has not been answered; try again shortly")
        }
        Some((status, body)) => {
            let headers =
                [(header::CONTENT_TYPE.as_str(), "application/json"), ("idempotent-replayed", "true")];
            Ok((StatusCode::from_u16(status).unwrap_or_default(), headers, body).into_response())
        }
    }
}

/// A refusal changed nothing, so its key may be used again.
async fn keep(app: &App, key: &Digest, response: Response) -> Result<Response, Problem> {
    if !response.status().is_success() {
        app.store.release_key(key).await?;
        return Ok(response);
    }
    let (parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let task = json["task"].as_str().or(json["id"].as_str());
    app.store.keep_receipt(key, parts.status.as_u16(), &String::from_utf8_lossy(&body), task).await?;
    Ok(Response::from_parts(parts, body.into()))
}
