//! The provider that `[gateway] passthrough` names.

use hivewright_core::{Invalid, invalid};
use hivewright_model::{Forwarder, ModelName, Price, ProviderName};

use crate::config::Config;

pub(super) struct Passthrough {
    pub(super) provider: ProviderName,
    pub(super) forwarder: Forwarder,
}

/// Marks a response that is not to be reworded.
#[derive(Clone, Copy)]
pub(super) struct Verbatim;

impl Passthrough {
    pub(super) fn connect(config: &Config) -> Result<Option<Self>, Invalid> {
        let connect =
            |name: &String| Ok(Self { provider: name.parse()?, forwarder: config.forwarder(name)? });
        let connected = config.gateway.passthrough.as_ref().map(connect).transpose();
        connected.map_err(|why: Invalid| invalid!("[gateway] passthrough: {why}"))
    }

    /// A model with no price would be a way round a day's budget in money, so there it is refused.
    pub(super) fn price(&self, config: &Config, model: &str) -> Result<Price, Invalid> {
        let name = ModelName { provider: self.provider.clone(), model: model.to_owned() };
        if config.budgets.day.usd.is_some() {
            config.require_price(&name)?;
        }
        config.listed_price(&name)
    }
}
