//! The planner, which turns a goal into steps, and the choice between it and a skill as the thing to improve.

use std::sync::Arc;

use hivewright_core::chat::{Constraint, Request};
use hivewright_core::plan::Plan;
use hivewright_core::retrieval::OwnExample;
use hivewright_core::skill::Skill;

use crate::{ModelConfig, Models, Result, Runnable};

/// Its versions are stored like a skill's, so that they have the same history, proof and rollback. Unlike a skill it
/// runs on Scout's model, and has no traffic or cases of its own.
#[derive(Clone)]
pub(crate) struct Planner(Arc<Runnable>);

impl Planner {
    /// The name under which its versions are stored.
    pub(crate) const STORED_AS: &str = "planner";

    pub(crate) fn new(content: Skill, models: &Models) -> Self {
        Self(Arc::new(Runnable::on_model(content, models.scout.clone())))
    }

    pub(crate) fn model(&self) -> Result<&ModelConfig> {
        self.0.model()
    }

    /// The request for a plan that uses only `tools`.
    pub(crate) async fn request(&self, situation: String, tools: &[String]) -> Result<Request> {
        let request = self.0.request(&situation.into(), "", OwnExample::Allowed, None).await?;
        Ok(Request { constraint: Some(Constraint::Schema(Plan::schema(tools))), ..request })
    }
}

/// What a stored version is a version of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum Target {
    Skill,
    Planner,
}

impl Target {
    pub(crate) fn of(name: &str) -> Self {
        if name == Planner::STORED_AS { Self::Planner } else { Self::Skill }
    }

    pub(crate) fn prepare(self, content: Skill, models: &Models) -> Subject {
        match self {
            Self::Skill => Subject::Skill(Arc::new(Runnable::new(content, models))),
            Self::Planner => Subject::Planner(Planner::new(content, models)),
        }
    }
}

/// A version that is being graded.
#[derive(Clone)]
pub(crate) enum Subject {
    Skill(Arc<Runnable>),
    /// It is graded by how some skill does with its plans.
    Planner(Planner),
}

impl Subject {
    pub(crate) fn content(&self) -> &Skill {
        match self {
            Self::Skill(version) | Self::Planner(Planner(version)) => version.skill(),
        }
    }

    pub(crate) fn target(&self) -> Target {
        match self {
            Self::Skill(_) => Target::Skill,
            Self::Planner(_) => Target::Planner,
        }
    }
}
