//! The header by which a request says which episode it is a call of.

use axum::http::{HeaderMap, StatusCode};
use hivewright_core::episode::checked_id;
use utoipa::IntoParams;

use super::problem::Problem;

const HEADER: &str = "x-hivewright-episode";

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it documents what `of` reads")]
pub(super) struct EpisodeHeader {
    /// Any name for the conversation or the agent's run, by which it can be rated as a whole.
    #[param(rename = "x-hivewright-episode", max_length = 256, nullable = false)]
    episode: Option<String>,
}

/// An empty header is none.
pub(super) fn of(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    let Some(given) = headers.get(HEADER).filter(|given| !given.is_empty()) else { return Ok(None) };
    // Browsers and Node write a header in Latin-1, and most other clients in UTF-8.
    let id = String::from_utf8(given.as_bytes().to_vec())
        .unwrap_or_else(|_| given.as_bytes().iter().copied().map(char::from).collect());
    checked_id(&id).map_err(|why| Problem::new(StatusCode::BAD_REQUEST, format!("{HEADER}: {why}")))?;
    Ok(Some(id))
}
