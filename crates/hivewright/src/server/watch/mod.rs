//! The Supervisor, as part of the server.

mod changes;
mod diagnosis;
mod hooks;
mod reads;
mod state;

pub(super) use self::state::State;
use super::app::Routes;

pub(super) fn routes() -> Routes {
    hooks::routes().merge(reads::routes().merge(changes::routes()))
}
