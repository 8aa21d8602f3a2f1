//! A user's own program, inside which a skill is graded. It answers a case, and may call the skill on the way.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::chat::Reply;
use hivewright_core::input::Input;
use hivewright_core::skill::Skill;
use tokio::sync::{mpsc, oneshot};

use crate::{Chat, Result};

#[async_trait]
pub trait Program: Send + Sync {
    fn command(&self) -> &str;

    /// Its answer to `input`, or why it gave none. Its requests for a model go to `calls`.
    async fn run(
        &self,
        version: &Skill,
        input: &Input,
        calls: mpsc::Sender<ProgramCall>,
    ) -> Result<std::result::Result<String, String>>;
}

pub struct ProgramCall {
    /// As the program named it: `skill/NAME`, or a model.
    pub model: String,
    pub chat: Chat,
    pub reply: oneshot::Sender<Result<Reply>>,
}

/// Only the command line and the settings file name these.
#[derive(Clone, Default)]
pub struct Programs {
    pub for_every_skill: Option<Arc<dyn Program>>,
    pub by_skill: BTreeMap<String, Arc<dyn Program>>,
}

impl Programs {
    pub(crate) fn around(&self, skill: &Skill) -> Option<&dyn Program> {
        self.for_every_skill.as_deref().or_else(|| self.by_skill.get(&skill.name).map(Arc::as_ref))
    }

    pub(crate) fn command(&self, skill: &Skill) -> Option<String> {
        self.around(skill).map(|program| program.command().to_owned())
    }
}
