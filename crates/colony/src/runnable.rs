//! A version that is ready to answer. Tasks, evaluations, replays and the gateway all ask one of these.

use std::collections::HashMap;
use std::sync::Arc;

use hivewright_core::brief::Requirements;
use hivewright_core::chat::Request;
use hivewright_core::input::Input;
use hivewright_core::judge;
use hivewright_core::retrieval::{Index, OwnExample};
use hivewright_core::skill::Skill;
use hivewright_core::{Digest, Invalid};
use hivewright_store::Store;
use tokio::sync::OnceCell;

use crate::{Error, ModelConfig, Models, Result};

const MOST_WARNINGS: usize = 5;

/// It decides which examples are shown, how the request is laid out, which model gets it, and which checks run.
pub struct Runnable {
    skill: Arc<Skill>,
    /// A version whose model cannot be set up here can still be read, and fails when it is asked.
    model: std::result::Result<ModelConfig, Invalid>,
    index: OnceCell<Index>,
    /// The names in its instructions.
    variables: Vec<String>,
    /// The content of its attachments, where that is kept in memory.
    files: OnceCell<HashMap<Digest, Vec<u8>>>,
}

impl Runnable {
    /// On the model that the skill names, or else the Worker's.
    pub(crate) fn new(skill: Skill, models: &Models) -> Self {
        Self::with(models.for_skill(&skill), skill)
    }

    pub fn on_model(skill: Skill, model: ModelConfig) -> Self {
        Self::with(Ok(model), skill)
    }

    fn with(model: std::result::Result<ModelConfig, Invalid>, skill: Skill) -> Self {
        let variables = skill.variables().into_iter().map(str::to_owned).collect();
        Self { model, skill: Arc::new(skill), index: OnceCell::new(), variables, files: OnceCell::new() }
    }

    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    pub(crate) fn model(&self) -> Result<&ModelConfig> {
        Ok(self.model.as_ref().map_err(Invalid::clone)?)
    }

    /// What the model is sent for `input`. `addition` follows the user's last message.
    pub async fn request(&self, input: &Input, addition: &str, own: OwnExample<'_>) -> Result<Request> {
        let max_output_tokens = self.model()?.max_output_tokens;
        if self.skill.work.judge {
            return Ok(judge::rubric::request(&self.skill, input, max_output_tokens));
        }
        let examples = self.index().await?.examples(&self.skill, input, own);
        let mut request = self.skill.lay_out(&examples, input, addition, max_output_tokens)?;
        // It is kept for as long as the model takes.
        request.messages.shrink_to_fit();
        Ok(request)
    }

    /// Says which variables `input` leaves unfilled, and which of its values have no place.
    pub(crate) fn warnings(&self, input: &Input) -> Vec<String> {
        if self.skill.work.judge {
            return Vec::new();
        }
        let skill = &self.skill.name;
        let unfilled = self.variables.iter().filter(|name| !input.variables.contains_key(*name));
        let unused = input.variables.keys().filter(|name| !self.variables.contains(name));
        let unfilled = unfilled
            .map(|name| format!("nothing fills the variable {name:?} of {skill}, so it stays as written"));
        unfilled
            .chain(unused.map(|name| format!("{skill} has no variable {name:?}")))
            .take(MOST_WARNINGS)
            .collect()
    }

    /// The commands that a result must pass: those that came with the input, or else the skill's.
    pub(crate) fn checks<'a>(&'a self, requirements: &'a Requirements) -> &'a [String] {
        if requirements.checks.is_empty() { &self.skill.work.checks } else { &requirements.checks }
    }

    /// Keeps in memory the files that its checks may need, if the gateway answers with it and so may lack the store.
    pub(crate) async fn keep_files(&self, store: &Store) -> Result<()> {
        if !self.skill.has_checks() || !self.skill.allowed_tools.is_empty() {
            return Ok(());
        }
        let read = async || {
            let mut files = HashMap::new();
            for file in self.skill.attachments.values() {
                files.insert(file.digest.clone(), store.blob(&file.digest).await?);
            }
            Ok(files)
        };
        self.files.get_or_try_init(read).await.map(drop)
    }

    pub(crate) fn kept_file(&self, digest: &Digest) -> Option<&[u8]> {
        Some(self.files.get()?.get(digest)?)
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
