//! The model that fills each role.

use std::sync::Arc;

use hivewright_core::Invalid;
use hivewright_core::agent::ToolCalls;
use hivewright_core::media::MediaSupport;
use hivewright_core::skill::Skill;
use hivewright_model::{Client, ModelName, Provider, ProviderName};

use crate::Encoders;

/// A connected model, and how it is to be used.
#[derive(Clone)]
pub struct ModelConfig {
    pub client: Arc<Client>,
    /// The longest reply, where a skill sets no limit of its own.
    pub max_output_tokens: u32,
    /// The size of prompt past which a Worker's history is compacted.
    pub context_tokens: usize,
    pub tool_calls: ToolCalls,
    /// Otherwise its calls are charged nothing, and what they cost is unknown.
    pub is_priced: bool,
    pub media: MediaSupport,
}

impl ModelConfig {
    pub fn name(&self) -> String {
        self.client.name().to_string()
    }

    /// The most that a skill and an input may take together. `context_tokens` is half of the model's context, and a
    /// prompt that is not added to needs only a quarter to spare.
    pub(crate) fn prompt_room(&self) -> usize {
        self.context_tokens * 3 / 2
    }
}

/// Connects a model that a skill names as its own.
pub type Connect = Arc<dyn Fn(&str) -> Result<ModelConfig, Invalid> + Send + Sync>;

pub struct Models {
    pub scout: ModelConfig,
    pub worker: ModelConfig,
    pub worm: ModelConfig,
    pub meta: ModelConfig,
    pub judge: ModelConfig,
    /// Takes over from the Worker's model in the gateway while that is down.
    pub fallback: Option<ModelConfig>,
    /// Turns sound into text, for the models that take none.
    pub transcriber: Option<ModelConfig>,
    pub connect: Option<Connect>,
    /// The providers that the settings name.
    pub providers: Vec<ProviderName>,
    pub encoders: Encoders,
}

impl Models {
    /// One model in every role.
    pub fn all(model: ModelConfig) -> Self {
        let [scout, worker, worm, meta, judge] = std::array::repeat(model);
        let encoders = Encoders::default();
        Self {
            scout,
            worker,
            worm,
            meta,
            judge,
            fallback: None,
            transcriber: None,
            connect: None,
            providers: Vec::new(),
            encoders,
        }
    }

    /// The model that an application means by `name`. One that names no provider is the Worker's provider's,
    /// and `default` is the Worker's own.
    pub(crate) fn as_named(&self, name: &str) -> Result<ModelConfig, Invalid> {
        let provider = self.worker.client.name().provider.clone();
        let is_known = |named: ModelName| {
            named.provider.built_in().is_some() || self.providers.contains(&named.provider)
        };
        match &self.connect {
            Some(connect) if name.parse().is_ok_and(is_known) => connect(name),
            Some(connect) if provider != Provider::Local && name != "default" => {
                connect(&ModelName { provider, model: name.to_owned() }.to_string())
            }
            _ => Ok(self.worker.clone()),
        }
    }

    /// The model that does a skill's work.
    pub(crate) fn for_skill(&self, skill: &Skill) -> Result<ModelConfig, Invalid> {
        match skill.model.as_deref().zip(self.connect.as_ref()) {
            Some((name, connect)) => connect(name),
            None => Ok(self.worker.clone()),
        }
    }
}
