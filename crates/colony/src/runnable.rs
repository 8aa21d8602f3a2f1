//! A version that is ready to answer. Tasks, evaluations, replays and the gateway all ask one of these.

use std::sync::Arc;

use hivewright_core::Invalid;
use hivewright_core::brief::Requirements;
use hivewright_core::chat::Request;
use hivewright_core::input::Input;
use hivewright_core::retrieval::{Index, OwnExample};
use hivewright_core::skill::Skill;
use tokio::sync::OnceCell;

use crate::{Error, ModelConfig, Models, Result};

/// It decides which examples are shown, how the request is laid out, which model gets it, and which checks run.
pub struct Runnable {
    skill: Arc<Skill>,
    /// A version whose model cannot be set up here can still be read, and fails when it is asked.
    model: std::result::Result<ModelConfig, Invalid>,
    index: OnceCell<Index>,
}

impl Runnable {
    /// On the model that the skill names, or else the Worker's.
    pub(crate) fn new(skill: Skill, models: &Models) -> Self {
        Self { model: models.for_skill(&skill), skill: Arc::new(skill), index: OnceCell::new() }
    }

    pub fn on_model(skill: Skill, model: ModelConfig) -> Self {
        Self { model: Ok(model), skill: Arc::new(skill), index: OnceCell::new() }
    }

    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    pub(crate) fn model(&self) -> Result<&ModelConfig> {
        Ok(self.model.as_ref().map_err(Invalid::clone)?)
    }

    /// What the model is sent for `input`. `addition` follows the user's last message.
    pub async fn request(&self, input: &Input, addition: &str, own: OwnExample) -> Result<Request> {
        let max_output_tokens = self.model()?.max_output_tokens;
        let examples = self.index().await?.examples(&self.skill, input, own);
        Ok(self.skill.lay_out(&examples, input, addition, max_output_tokens))
    }

    /// The commands that a result must pass: those that came with the input, or else the skill's.
    pub(crate) fn checks<'a>(&'a self, requirements: &'a Requirements) -> &'a [String] {
        if requirements.checks.is_empty() { &self.skill.work.checks } else { &requirements.checks }
    }

    /// A full pool takes long enough to index that it would hold up other requests, so that gets a thread.
    async fn index(&self) -> Result<&Index> {
        let build = || async {
            if self.skill.pool().is_empty() {
                return Ok(Index::new(&[]));
            }
            let skill = self.skill.clone();
            let built = tokio::task::spawn_blocking(move || Index::new(skill.pool())).await;
            built.map_err(|panic| Error::Failed(panic.to_string()))
        };
        self.index.get_or_try_init(build).await
    }
}
