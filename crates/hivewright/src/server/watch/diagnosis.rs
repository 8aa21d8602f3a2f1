//! Diagnosis as an ordinary task of the `diagnose` skill, so that feedback on it becomes cases and it evolves.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_colony::{Colony, TaskRequest};
use hivewright_model::Provider;
use hivewright_supervisor::{Diagnoser, Supervisor};

use crate::config::{Config, Role};

const SKILL: &str = "diagnose";

struct SkillDiagnoser(Arc<Colony>);

impl Config {
    /// The built-in model is used only on request, so that watching never starts a download.
    pub(crate) fn with_model(
        &self,
        supervisor: Supervisor,
        colony: impl FnOnce() -> Option<Arc<Colony>>,
    ) -> Supervisor {
        let is_wanted =
            self.supervisor.use_model.unwrap_or(self.models[&Role::Worker].provider != Provider::Local);
        match is_wanted.then(colony).flatten() {
            Some(colony) => supervisor.with_diagnoser(Arc::new(SkillDiagnoser(colony))),
            None => supervisor,
        }
    }
}

#[async_trait]
impl Diagnoser for SkillDiagnoser {
    async fn explain(&self, input: String) -> Result<(String, Option<String>), String> {
        let colony = self.0.clone();
        let mut request = TaskRequest { skill: Some(SKILL.to_owned()), ..TaskRequest::default() };
        request.brief.input.text = input;
        // The task runs to its end even if the Supervisor stops waiting for it.
        let ended = tokio::spawn(async move { colony.run(request).await })
            .await
            .map_err(|panic| panic.to_string())?;
        let task = ended.map_err(|error| error.to_string())?;
        match task.work.error {
            None => Ok((task.work.output.unwrap_or_default(), Some(task.id.to_string()))),
            Some(error) => Err(error),
        }
    }
}
