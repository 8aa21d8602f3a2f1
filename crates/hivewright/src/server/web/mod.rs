//! The dashboard. Pages are rendered here, and their forms are posted to the API by a small script.

mod assets;
mod draw;
mod filters;
mod layout;
mod pages;
mod session;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use hivewright_colony::Error;

use self::assets::Assets;
use self::session::Invitation;
pub(super) use self::session::{print_sign_in_link, signed_in};
use super::App;

/// Held as `App::web`.
pub(super) struct State {
    assets: Assets,
    invitation: Invitation,
}

impl State {
    pub(super) fn open() -> Result<Self, Error> {
        Ok(Self { assets: Assets::load()?, invitation: Invitation::default() })
    }
}

/// Pages pass the check of Host and Origin, and do their own of who is asking.
pub(super) fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    pages::routes()
        .route_layer(from_fn_with_state(app.clone(), layout::around))
        .merge(session::routes())
        .merge(assets::routes())
}
