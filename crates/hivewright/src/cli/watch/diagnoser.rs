//! Diagnosis as an ordinary task of the `diagnose` skill, so that feedback on it becomes cases and it evolves.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_colony::{Colony, Order};
use hivewright_model::Provider;
use hivewright_supervisor::Diagnoser;

use crate::config::{Config, Role};

const SKILL: &str = "diagnose";

pub(crate) struct Skill(pub(crate) Arc<Colony>);

/// The built-in model is used only on request, so that watching never starts a download.
pub(crate) fn is_wanted(config: &Config) -> bool {
    config.supervisor.use_model.unwrap_or(config.models[&Role::Worker].provider != Provider::Local)
}

#[async_trait]
impl Diagnoser for Skill {
    async fn explain(&self, input: String) -> Result<(String, Option<String>), String> {
        let mut order = Order { skill: Some(SKILL.to_owned()), ..Order::default() };
        order.brief.goal = input;
        let (colony, runtime) = (self.0.clone(), tokio::runtime::Handle::current());
        // A task's future is not `Send`, so it gets a thread to itself.
        let task = tokio::task::spawn_blocking(move || runtime.block_on(colony.run(order))).await;
        let task = task.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
        match task.work.error {
            None => Ok((task.work.output.unwrap_or_default(), Some(task.id.to_string()))),
            Some(error) => Err(error),
        }
    }
}
