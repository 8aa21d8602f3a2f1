//! The dashboard's part of the server's state.

use hivewright_colony::Error;

use super::assets::Assets;
use super::sign_in_link::SignInLink;

/// Held as `App::web`.
pub(in crate::server) struct State {
    pub(super) assets: Assets,
    pub(super) sign_in_link: SignInLink,
}

impl State {
    pub(in crate::server) fn open() -> Result<Self, Error> {
        Ok(Self { assets: Assets::load()?, sign_in_link: SignInLink::default() })
    }
}
