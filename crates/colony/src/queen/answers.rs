//! The questions that wait for a person, of every kind, and what comes of an answer.

use hivewright_core::canary::Policy;
use hivewright_core::task::Task;
use hivewright_core::text::word;
use hivewright_core::{ApprovalId, CandidateId};
use hivewright_store::{Actor, Approval, Review, ReviewKind, Store};
use serde::Serialize;

use super::canary::Look;
use crate::{Result, meta};

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Waiting {
    Review(Review),
    Task(Approval),
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Answered {
    Review {
        #[serde(flatten)]
        review: Review,
        /// What came of it, in a sentence.
        outcome: String,
    },
    /// The task that waited, which is queued again.
    Task(Box<Task>),
}

/// Up to `limit` reviews, then as many of tasks' questions.
pub async fn waiting(store: &Store, limit: u32) -> Result<Vec<Waiting>> {
    let reviews = store.pending_reviews(limit).await?.into_iter().map(Waiting::Review);
    Ok(reviews.chain(store.approvals(limit).await?.into_iter().map(Waiting::Task)).collect())
}

pub async fn answer(
    store: &Store,
    policy: &Policy,
    id: &ApprovalId,
    approved: bool,
    person: &Actor,
    reason: &str,
) -> Result<Answered> {
    if store.find_review(id).await?.is_none() {
        return Ok(Answered::Task(Box::new(store.decide_approval(id, approved, person, reason).await?)));
    }
    let review = store.decide_review(id, approved, person, reason).await?;
    let outcome = match review.kind {
        ReviewKind::Candidate => settle(store, policy, &review.subject.clone().into()).await?,
        ReviewKind::Strategy => meta::answered(store, &review, person).await?,
        ReviewKind::Action if approved => "The Supervisor will carry it out.".to_owned(),
        ReviewKind::Action => "It will not be carried out.".to_owned(),
    };
    Ok(Answered::Review { review, outcome })
}

/// The canary is weighed once more, so that an approval cannot outrun a rollback.
async fn settle(store: &Store, policy: &Policy, id: &CandidateId) -> Result<String> {
    let candidate = store.candidate(id).await?;
    if let Some(rollout) = store.canary_of(&candidate.skill).await?.filter(|rollout| rollout.candidate == *id)
    {
        let base = store.skill(&store.version(&rollout.skill, rollout.base_version).await?.digest).await?;
        let proposed = store.skill(&candidate.digest).await?;
        Look::take(store, policy, &rollout, candidate, [&base, &proposed]).await?.carry_out().await?;
    }
    Ok(format!("{id} is {}.", word(&store.candidate(id).await?.state).replace('_', " ")))
}
