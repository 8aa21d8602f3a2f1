//! The step of the `skill-rollback` runbook.

use async_trait::async_trait;
use hivewright_core::lifecycle::Expected;
use hivewright_store::{Actor, Store};

use crate::{Action, Parameters};

/// Rolls `skill` back, unless its live version is no longer `version`.
pub(crate) struct RollBackSkill(pub(crate) Store);

#[async_trait]
impl Action for RollBackSkill {
    fn name(&self) -> &str {
        "roll-back-skill"
    }

    async fn run(&self, parameters: &Parameters) -> Result<String, String> {
        let version = parameters.get("version").and_then(|version| version.parse().ok());
        let (skill, version) =
            parameters.get("skill").zip(version).ok_or("it needs a skill and a version")?;
        let expected = Expected { state: None, version: Some(version) };
        let why = "it did worse than the version before it";
        let live = self.0.roll_back(skill, None, expected, &Actor::Supervisor, why).await;
        Ok(format!("version {} of {skill} is live again", live.map_err(|error| error.to_string())?.version))
    }
}
