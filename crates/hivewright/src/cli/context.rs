//! The settings, the store and the terminal, opened once for a command.

use std::sync::Arc;

use hivewright_colony::Colony;
use hivewright_colony::queen::Queen;
use hivewright_store::{Actor, Store, Version};
use tempfile::TempDir;

use super::output::Result;
use super::terminal::Terminal;
use super::trust;
use crate::config::{Config, Flags, Reach, person};
use crate::files;

/// What every command works with.
pub(super) struct Context {
    pub(super) config: Config,
    pub(super) store: Store,
    pub(super) terminal: Arc<Terminal>,
    pub(super) person: Actor,
    /// Where the store and the workspaces are, if they are not to be kept.
    scratch: Option<TempDir>,
}

fn relocated(config: &Config, scratch: Option<&TempDir>) -> Config {
    Config { home: scratch.map_or(&*config.home, TempDir::path).to_owned(), ..config.clone() }
}

impl Context {
    /// A command that `needs_no_store` makes none. It still uses one that exists, for the day's budget.
    pub(super) async fn open(
        flags: Flags,
        reach: Reach,
        terminal: Arc<Terminal>,
        needs_no_store: bool,
    ) -> Result<Self> {
        let config = Config::load(flags, trust::ask, reach)?;
        let scratch = (needs_no_store && !config.has_store()).then(files::scratch_folder).transpose()?;
        let store = relocated(&config, scratch.as_ref()).open_store().await?;
        Ok(Self { store, config, terminal, person: person(), scratch })
    }

    /// A skill's live version. A bundled skill is installed by being named.
    pub(super) async fn live_version(&self, name: &str) -> Result<Version> {
        crate::bundled::library().live_version(&self.store, name).await
    }

    pub(super) fn queen(&self) -> Queen<'_> {
        Queen { store: &self.store, policy: &self.config.canary, serving: self.config.serving() }
    }

    pub(super) fn colony(&self) -> Result<Colony> {
        let config = relocated(&self.config, self.scratch.as_ref());
        Ok(config.colony(self.store.clone(), self.terminal.clone(), self.terminal.bars())?)
    }
}
