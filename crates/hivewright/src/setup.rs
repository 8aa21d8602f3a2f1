//! Turning settings into an open store and connected models.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use hivewright_colony::queen::ServingModels;
use hivewright_colony::{
    Colony, Encoders, Error, ModelConfig, Models, Progress, ReplaySettings, Settings, Toolbox,
};
use hivewright_core::agent::ToolCalls;
use hivewright_core::media::MediaSupport;
use hivewright_core::{Invalid, invalid};
use hivewright_model::{
    Client, ClientOptions, Encoder, EncoderClient, Endpoint, Forwarder, Model, ModelName, Price, Provider,
    ProviderName,
};
use hivewright_store::Store;
use hivewright_tools::SandboxOptions;
use indicatif::MultiProgress;
use parking_lot::Mutex;

use crate::config::{Config, Role, variable};
use crate::program::UsersProgram;
use crate::{bundled, files};

const STORE_FILE: &str = "hivewright.db";

impl Config {
    pub(crate) fn has_store(&self) -> bool {
        self.database_url.is_some() || self.home.join(STORE_FILE).exists()
    }

    pub(crate) async fn open_store(&self) -> Result<Store, Error> {
        let store = match &self.database_url {
            Some(url) => Store::postgres(url).await?,
            None => {
                files::create_private_folder(&self.home)?;
                Store::sqlite(&self.home.join(STORE_FILE)).await?
            }
        };
        Ok(match self.server.lease_seconds {
            Some(seconds) => store.with_lease(Duration::from_secs(seconds.get().into())),
            None => store,
        })
    }

    pub(crate) fn colony(
        &self,
        store: Store,
        progress: Arc<dyn Progress>,
        bars: &MultiProgress,
    ) -> Result<Colony, Invalid> {
        let encoders = self.encoders(bars);
        // Roles that name one model share its limit on concurrency, and its memory if it is the built-in one.
        let config = self.clone();
        let bars = bars.clone();
        let connected = Mutex::new(BTreeMap::<ModelName, ModelConfig>::new());
        let named = move |name: &ModelName| {
            let mut connected = connected.lock();
            let model = connected.get(name).cloned().map_or_else(|| config.connect(name, &bars), Ok)?;
            connected.insert(name.clone(), model.clone());
            Ok::<ModelConfig, Invalid>(model)
        };
        let of_role = |role: Role| named(&self.models[&role]);
        let models = Models {
            scout: of_role(Role::Scout)?,
            worker: of_role(Role::Worker)?,
            worm: of_role(Role::Worm)?,
            meta: of_role(Role::Meta)?,
            judge: of_role(Role::Judge)?,
            fallback: self.fallback.as_ref().map(&named).transpose()?,
            transcriber: self.transcriber.as_ref().map(|name| self.connect_transcriber(name)).transpose()?,
            connect: Some(Arc::new(move |name: &str| named(&name.parse()?))),
            providers: self.providers.keys().cloned().collect(),
            encoders,
        };
        let settings = Settings {
            budgets: self.budgets,
            replay: ReplaySettings { rules: self.rules, max_pairs: self.max_pairs },
            canary: self.canary,
            unattended: self.unattended,
            meta: self.meta.clone(),
            limits: self.limits,
        };
        let mut colony =
            Colony::new(store.clone(), models, self.toolbox()?).with(settings, bundled::library(), progress);
        for (skill, settings) in self.programs.clone() {
            let program = UsersProgram::new(settings, store.clone(), self.key_variables());
            colony.programs_mut().by_skill.insert(skill, Arc::new(program));
        }
        Ok(colony)
    }

    fn encoders(&self, bars: &MultiProgress) -> Encoders {
        let config = self.clone();
        let bars = bars.clone();
        let connected = Mutex::new(BTreeMap::<String, Arc<EncoderClient>>::new());
        let named = move |name: &str| {
            let mut connected = connected.lock();
            if !connected.contains_key(name) {
                connected.insert(name.to_owned(), Arc::new(config.connect_encoder(name.parse()?, &bars)?));
            }
            Ok(connected[name].clone())
        };
        Encoders::new(self.encoder.as_ref().map(ToString::to_string), Arc::new(named))
    }

    fn connect_encoder(&self, name: ModelName, bars: &MultiProgress) -> Result<EncoderClient, Invalid> {
        let price = self.price(&name)?;
        let encoder = if name.provider == Provider::Local {
            built_in_encoder(&name, bars)?
        } else {
            hivewright_model::connect_encoder(&name, self.endpoint(&name.provider)?)?
        };
        Ok(EncoderClient::new(name, encoder, price, self.calls.retries))
    }

    /// For a command that calls no model. If nothing names one, it cannot know which will serve.
    pub(crate) fn serving(&self) -> ServingModels {
        let named = |role| self.named_roles.contains(&role).then(|| self.models[&role].clone());
        ServingModels { worker: named(Role::Worker), planner: named(Role::Scout) }
    }

    pub(crate) fn toolbox(&self) -> Result<Toolbox, Invalid> {
        let options = SandboxOptions {
            mode: self.sandbox.mode,
            network: self.sandbox.network,
            timeout: Duration::from_secs(self.sandbox.timeout_seconds),
            memory_mb: self.sandbox.memory_mb,
            read: self.sandbox.read.clone(),
            ..SandboxOptions::default()
        };
        let mut toolbox = Toolbox::new(self.home.join("work"), options, self.mcp.clone());
        toolbox.risky.clone_from(&self.risky);
        if !self.web.allowed_hosts.is_empty() {
            toolbox.add(hivewright_tools::fetch_tool(self.web.allowed_hosts.clone())?);
        }
        if let Some(url) = &self.web.search_url {
            toolbox.add(hivewright_tools::search_tool(url)?);
        }
        Ok(toolbox)
    }

    /// A model on this machine is known to be free.
    pub(crate) fn has_price(&self, name: &ModelName) -> Result<bool, Invalid> {
        Ok(self.prices.contains_key(name)
            || matches!(self.kind_of(&name.provider)?, Provider::Local | Provider::Ollama))
    }

    pub(crate) fn require_price(&self, name: &ModelName) -> Result<(), Invalid> {
        if self.has_price(name)? {
            return Ok(());
        }
        Err(invalid!(
            "a budget in usd cannot hold unless {name} has a price; add [prices.\"{name}\"] with input and output"
        ))
    }

    /// That of the settings, with the provider's usual rate for writing to a cache where they give none.
    pub(crate) fn listed_price(&self, name: &ModelName) -> Result<Price, Invalid> {
        let mut price = self.prices.get(name).copied().unwrap_or_default();
        price.cache_write.get_or_insert(price.input * self.kind_of(&name.provider)?.cache_write_factor());
        Ok(price)
    }

    fn price(&self, name: &ModelName) -> Result<Price, Invalid> {
        let has_money_limit = [self.budgets.task, self.budgets.evolution, self.budgets.day]
            .iter()
            .any(|limit| limit.usd.is_some());
        if has_money_limit {
            self.require_price(name)?;
        }
        self.listed_price(name)
    }

    pub(crate) fn connect(&self, name: &ModelName, bars: &MultiProgress) -> Result<ModelConfig, Invalid> {
        let model = match name.provider == Provider::Local {
            true => built_in(name, bars)?,
            false => hivewright_model::connect(name, self.endpoint(&name.provider)?)?,
        };
        self.configured(name, model)
    }

    fn connect_transcriber(&self, name: &ModelName) -> Result<ModelConfig, Invalid> {
        self.configured(name, hivewright_model::connect_transcriber(name, self.endpoint(&name.provider)?)?)
    }

    fn configured(&self, name: &ModelName, model: Arc<dyn Model>) -> Result<ModelConfig, Invalid> {
        let price = self.price(name)?;
        // The built-in model answers one request at a time, and a reply that rambles on would take it minutes.
        let is_local = name.provider == Provider::Local;
        let (concurrency, longest) =
            if is_local { (1, 512) } else { (self.calls.concurrency.map_or(8, NonZeroUsize::get), 4096) };
        let options = ClientOptions { price, concurrency, retries: self.calls.retries };
        let settings = self.providers.get(&name.provider).cloned().unwrap_or_default();
        let context = settings.context_tokens.unwrap_or(if is_local { 8192 } else { 64_000 });
        Ok(ModelConfig {
            // Half of the context is left for the reply, and for tokens being only estimated.
            context_tokens: context as usize / 2,
            tool_calls: if is_local { ToolCalls::Schema } else { settings.tool_calls },
            is_priced: self.has_price(name)?,
            media: match settings.media.filter(|_| !is_local) {
                Some(kinds) => MediaSupport::only(&kinds),
                None => hivewright_model::usual_media_support(self.kind_of(&name.provider)?, &name.model),
            },
            client: Arc::new(
                Client::new(name.clone(), model, options)
                    .limiting_applications(self.calls.concurrency.is_some()),
            ),
            max_output_tokens: self.calls.max_output_tokens.map_or(longest, NonZeroU32::get),
        })
    }

    /// A way to send requests as they are to the provider of this name, built in or named.
    pub(crate) fn forwarder(&self, provider: &str) -> Result<Forwarder, Invalid> {
        let provider = provider.parse()?;
        Forwarder::new(&provider, &self.endpoint(&provider)?)
    }

    /// A named provider reads none of its kind's variables, so that a vendor's key never reaches a third party.
    fn endpoint(&self, provider: &ProviderName) -> Result<Endpoint, Invalid> {
        let settings = self.providers.get(provider).cloned().unwrap_or_default();
        let built_in = provider.built_in();
        let from = |name: Option<&str>| name.map_or(Ok(None), variable);
        Ok(Endpoint {
            kind: settings.kind,
            base_url: from(built_in.and_then(Provider::base_url_variable))?.or(settings.base_url),
            api_key: from(settings.key_env.as_deref().or(built_in.and_then(Provider::key_variable)))?,
            key_variable: settings.key_env,
            timeout: Duration::from_secs(self.calls.timeout_seconds.get()),
            context_tokens: settings.context_tokens,
            omits_temperature: settings.send_temperature == Some(false),
        })
    }
}

#[cfg(feature = "local")]
fn built_in(name: &ModelName, bars: &MultiProgress) -> Result<Arc<dyn Model>, Invalid> {
    Ok(Arc::new(hivewright_local::LocalModel::new(&name.model, bars.clone())))
}

#[cfg(feature = "local")]
fn built_in_encoder(name: &ModelName, bars: &MultiProgress) -> Result<Arc<dyn Encoder>, Invalid> {
    Ok(Arc::new(hivewright_local::LocalEncoder::new(&name.model, bars.clone())))
}

#[cfg(not(feature = "local"))]
fn built_in_encoder(name: &ModelName, _: &MultiProgress) -> Result<Arc<dyn Encoder>, Invalid> {
    Err(invalid!("this build has no built-in encoder, so it cannot run {name}"))
}

#[cfg(not(feature = "local"))]
fn built_in(name: &ModelName, _: &MultiProgress) -> Result<Arc<dyn Model>, Invalid> {
    Err(invalid!(
        "this build has no built-in model, so it cannot run {name}; set HIVEWRIGHT_MODEL to PROVIDER/MODEL"
    ))
}
