//! What comes of a person's answer to a question.

use hivewright_core::task::Task;
use hivewright_core::{ApprovalId, CandidateId};
use hivewright_store::{Actor, Approval, Question};
use serde::Serialize;

use super::canary::CanaryCheck;
use super::decisions::Queen;
use crate::{Result, meta};

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Answered {
    Decision {
        #[serde(flatten)]
        approval: Box<Approval>,
        /// What came of it, in a sentence.
        outcome: String,
    },
    /// The task that waited, which is queued again.
    Task(Box<Task>),
}

impl Queen<'_> {
    pub async fn answer(
        &self,
        id: &ApprovalId,
        approved: bool,
        person: &Actor,
        reason: &str,
    ) -> Result<Answered> {
        let approval = self.store.decide_approval(id, approved, person, reason).await?;
        let outcome = match approval.question {
            Question::Plan { .. } | Question::RiskyCall { .. } | Question::OutcomeUnknown { .. } => {
                return Ok(Answered::Task(Box::new(self.store.task(&approval.subject.into()).await?)));
            }
            Question::Candidate => self.settle(&approval.subject.clone().into()).await?,
            Question::Strategy => meta::answered(self.store, &approval, person).await?,
            Question::Action if approved => "The Supervisor will carry it out.".to_owned(),
            Question::Action => "It will not be carried out.".to_owned(),
        };
        Ok(Answered::Decision { approval: Box::new(approval), outcome })
    }

    /// The canary is weighed once more, so that an approval cannot outrun a rollback.
    async fn settle(&self, id: &CandidateId) -> Result<String> {
        let store = self.store;
        let candidate = store.candidate(id).await?;
        if let Some(rollout) =
            store.canary_of(&candidate.skill).await?.filter(|rollout| rollout.candidate == *id)
        {
            let base =
                store.skill(&store.version(&rollout.skill, rollout.base_version).await?.digest).await?;
            let proposed = store.skill(&candidate.digest).await?;
            CanaryCheck::new(self, &rollout, candidate, &base, &proposed).await?.carry_out().await?;
        }
        Ok(format!("{id} is {}.", store.candidate(id).await?.state))
    }
}
