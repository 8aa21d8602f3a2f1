//! Decisions that are a person's to make. Each holds for one content hash, and until it expires.

use hivewright_core::text::{clip, word};
use hivewright_core::{ApprovalId, Digest, invalid};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::audit::AuditedTransaction;
use crate::sql::{Connection, Row, now, query};
use crate::{Actor, Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewKind {
    Candidate,
    Strategy,
    Action,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewState {
    Pending,
    Approved,
    Denied,
    Withdrawn,
    /// Nobody answered in time, or the approval was not used in time.
    Expired,
}

/// A request for a decision.
#[derive(Debug, Clone)]
pub struct Ask {
    pub kind: ReviewKind,
    /// The id of what is to be decided on.
    pub subject: String,
    /// The hash of exactly what an approval allows.
    pub digest: Digest,
    /// What is asked and why, for the person who decides.
    pub summary: String,
    pub lifetime: SignedDuration,
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Review {
    pub id: ApprovalId,
    pub kind: ReviewKind,
    pub subject: String,
    pub digest: Digest,
    pub summary: String,
    pub state: ReviewState,
    pub decided_by: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

impl Review {
    /// Who answered.
    pub fn person(&self) -> Option<Actor> {
        Some(Actor::Person(self.decided_by.as_ref()?.strip_prefix("user:")?.to_owned()))
    }

    /// Whether a person has approved this very content, and the approval still holds.
    pub fn grants(&self, digest: &Digest) -> bool {
        self.state == ReviewState::Approved && self.digest == *digest
    }
}

fn review(row: &Row) -> Result<Review> {
    let state = row.word("state")?;
    let expires_at = row.time("expires_at")?;
    let has_lapsed =
        matches!(state, ReviewState::Pending | ReviewState::Approved) && expires_at <= Timestamp::now();
    Ok(Review {
        id: row.text("id")?,
        kind: row.word("kind")?,
        subject: row.text("subject")?,
        digest: row.text("digest")?,
        summary: row.text("summary")?,
        state: if has_lapsed { ReviewState::Expired } else { state },
        decided_by: row.maybe_text("decided_by")?,
        created_at: row.time("created_at")?,
        expires_at,
    })
}

pub(crate) async fn latest(connection: &mut Connection, subject: &str) -> Result<Option<Review>> {
    let select = query("SELECT * FROM reviews WHERE subject = $1 ORDER BY created_at DESC LIMIT 1");
    select.bind(subject).fetch_optional(connection).await?.as_ref().map(review).transpose()
}

/// Asks, as part of a larger change. A question that is already open is not asked twice.
pub(crate) async fn ask(change: &mut AuditedTransaction, ask: &Ask, actor: &Actor) -> Result<Review> {
    let is_open = |review: &Review| review.state == ReviewState::Pending && review.digest == ask.digest;
    if let Some(open) = latest(&mut change.tx, &ask.subject).await?.filter(is_open) {
        return Ok(open);
    }
    withdraw(&mut change.tx, &ask.subject).await?;
    let id = ApprovalId::generate();
    let at = now();
    let insert = "INSERT INTO reviews (id, kind, subject, digest, summary, state, created_at, expires_at)
                  VALUES ($1, $2, $3, $4, $5, 'pending', $6, $7) RETURNING *";
    let insert =
        query(insert).bind(id.as_str()).bind(word(&ask.kind)).bind(&ask.subject).bind(ask.digest.as_str());
    let insert = insert.bind(&ask.summary).bind(at).bind(at.saturating_add(ask.lifetime.as_micros() as i64));
    let asked = review(&insert.fetch_one(&mut change.tx).await?)?;
    change
        .add_entry(actor, "approval.requested", id.as_str(), &format!("for {}: {}", ask.subject, ask.summary))
        .await?;
    Ok(asked)
}

/// Closes the open question on `subject`, which no longer needs an answer.
pub(crate) async fn withdraw(connection: &mut Connection, subject: &str) -> Result<()> {
    let update = query("UPDATE reviews SET state = 'withdrawn' WHERE subject = $1 AND state = 'pending'");
    update.bind(subject).execute(connection).await?;
    Ok(())
}

impl Store {
    pub async fn ask_review(&self, question: &Ask, actor: &Actor) -> Result<Review> {
        let mut change = self.begin_audited().await?;
        let asked = ask(&mut change, question, actor).await?;
        change.finish().await?;
        Ok(asked)
    }

    pub async fn find_review(&self, id: &ApprovalId) -> Result<Option<Review>> {
        let select = query("SELECT * FROM reviews WHERE id = $1").bind(id.as_str());
        select.fetch_optional(&mut self.pool()).await?.as_ref().map(review).transpose()
    }

    pub async fn latest_review(&self, subject: &str) -> Result<Option<Review>> {
        latest(&mut self.pool(), subject).await
    }

    /// The first `limit` reviews that wait for a person, the soonest to expire first.
    pub async fn pending_reviews(&self, limit: u32) -> Result<Vec<Review>> {
        let select =
            "SELECT * FROM reviews WHERE state = 'pending' AND expires_at > $1 ORDER BY expires_at LIMIT $2";
        let select = query(select).bind(now()).bind(i64::from(limit));
        select.fetch_all(&mut self.pool()).await?.iter().map(review).collect()
    }

    /// Records a person's answer. Whoever asked acts on it.
    pub async fn decide_review(
        &self,
        id: &ApprovalId,
        approved: bool,
        actor: &Actor,
        reason: &str,
    ) -> Result<Review> {
        let mut change = self.begin_audited().await?;
        let state = if approved { "approved" } else { "denied" };
        let update = "UPDATE reviews SET state = $2, decided_by = $3
                      WHERE id = $1 AND state = 'pending' AND expires_at > $4 RETURNING *";
        let update = query(update).bind(id.as_str()).bind(state).bind(actor.name()).bind(now());
        let closed = || {
            let id = clip(id.as_str(), 80);
            invalid!(
                "{id:?} is already decided, withdrawn or expired; `hivewright approvals` shows what is waiting"
            )
        };
        let decided = review(&update.fetch_optional(&mut change.tx).await?.ok_or_else(closed)?)?;
        let reason = format!("for {} ({}): {reason}", decided.subject, decided.digest.short());
        change.commit(actor, &format!("approval.{state}"), id.as_str(), &reason).await?;
        Ok(decided)
    }
}
