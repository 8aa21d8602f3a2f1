//! Whether a proof holds for the models that serve now.

use hivewright_core::gate::Conditions;
use hivewright_core::skill::Skill;
use hivewright_model::ModelName;
use hivewright_store::{Standing, Store, Version};
use serde::Serialize;

use crate::{Models, Result};

/// The models that versions would run on. Where nothing names one, no proof is refused for its sake.
#[derive(Debug, Clone, Default)]
pub struct ServingModels {
    pub worker: Option<ModelName>,
    pub planner: Option<ModelName>,
}

/// A proof was made on one model, and another would serve.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct ModelSwitch {
    pub(super) proved: String,
    pub(super) serving: String,
}

/// A version, with its standing on the model that serves it.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct ServedVersion {
    #[serde(flatten)]
    pub version: Version,
    /// The model that its proof was made on. On any other, its standing is unproven.
    pub proved_on: Option<String>,
}

impl ServedVersion {
    /// What to tell a person whose models are not those of its proof.
    pub fn warning(&self) -> Option<String> {
        let Version { name, version, standing, .. } = &self.version;
        let model = self.proved_on.as_ref().filter(|_| *standing == Standing::Unproven)?;
        Some(format!(
            "{name} version {version} was proved on {model}, and is unproven on the model that serves it now"
        ))
    }
}

fn switch(proved: &str, serving: Option<&ModelName>) -> Option<ModelSwitch> {
    let serving = serving?.to_string();
    (serving != proved).then(|| ModelSwitch { proved: proved.to_owned(), serving })
}

impl ServingModels {
    pub(crate) fn of(models: &Models) -> Self {
        Self {
            worker: Some(models.worker.client.name().clone()),
            planner: Some(models.scout.client.name().clone()),
        }
    }

    /// A version that names its own model runs on that one everywhere.
    fn worker_switch(&self, proved: &str, version: &Skill) -> Option<ModelSwitch> {
        switch(proved, self.worker.as_ref().filter(|_| version.model.is_none()))
    }

    /// For the version that a proof under `conditions` made live.
    fn candidate_switch(&self, conditions: &Conditions, candidate: &Skill) -> Option<ModelSwitch> {
        match conditions.cases_of {
            Some(_) => switch(conditions.planner_model.as_ref()?, self.planner.as_ref()),
            None => self.worker_switch(&conditions.model, candidate),
        }
    }

    /// A promotion needs both arms to have run as they would now. `reference` is the live version of the skill whose
    /// cases were used.
    pub(super) fn switch(
        &self,
        conditions: &Conditions,
        reference: &Skill,
        candidate: &Skill,
    ) -> Option<ModelSwitch> {
        self.candidate_switch(conditions, candidate)
            .or_else(|| self.worker_switch(&conditions.baseline_model, reference))
    }

    pub(super) async fn served(&self, store: &Store, mut version: Version) -> Result<ServedVersion> {
        let replay = match version.candidate.as_ref().filter(|_| version.standing == Standing::Proven) {
            // A candidate that was rolled back may have been replayed since.
            Some(id) => {
                store.latest_replay(id).await?.filter(|replay| replay.started_at <= version.created_at)
            }
            None => None,
        };
        let Some(conditions) = replay.map(|replay| replay.conditions) else {
            return Ok(ServedVersion { version, proved_on: None });
        };
        if self.candidate_switch(&conditions, &store.skill(&version.digest).await?).is_some() {
            version.standing = Standing::Unproven;
        }
        Ok(ServedVersion { version, proved_on: Some(conditions.planner_model.unwrap_or(conditions.model)) })
    }
}
