//! The settings, the store and the terminal, opened once for a command.

use std::sync::Arc;

use hivewright_colony::Colony;
use hivewright_colony::queen::Queen;
use hivewright_store::{Actor, Store, Version};

use super::output::Result;
use super::terminal::Terminal;
use crate::config::{Config, Flags, person};

/// What every command works with.
pub(super) struct Context {
    pub(super) config: Config,
    pub(super) store: Store,
    pub(super) terminal: Arc<Terminal>,
    pub(super) person: Actor,
}

impl Context {
    pub(super) async fn open(flags: Flags, terminal: Arc<Terminal>) -> Result<Self> {
        let config = Config::load(flags)?;
        Ok(Self { store: config.open_store().await?, config, terminal, person: person() })
    }

    /// A skill's live version. A bundled skill is installed by being named.
    pub(super) async fn live_version(&self, name: &str) -> Result<Version> {
        crate::bundled::library()?.live_version(&self.store, name).await
    }

    pub(super) fn queen(&self) -> Queen<'_> {
        Queen { store: &self.store, policy: &self.config.canary, serving: self.config.serving() }
    }

    pub(super) fn colony(&self) -> Result<Colony> {
        Ok(self.config.colony(self.store.clone(), self.terminal.clone(), self.terminal.bars())?)
    }
}
