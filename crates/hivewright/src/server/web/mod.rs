//! The dashboard. Pages are rendered here, and their forms are posted to the API by a small script.

mod assets;
mod draw;
mod filters;
mod layout;
mod pages;
mod sign_in;
mod sign_in_link;
mod state;
mod wording;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::get;

pub(super) use self::sign_in::print_sign_in_link;
pub(super) use self::state::State;
pub(super) use self::wording::for_page;
use super::app::App;

/// Pages pass the check of Host and Origin, and do their own of who is asking.
pub(super) fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    pages::routes()
        .route_layer(from_fn_with_state(app.clone(), layout::around))
        .merge(sign_in::routes())
        .route("/assets/{edition}/{name}", get(assets::file))
        .fallback(layout::unknown_address)
}
