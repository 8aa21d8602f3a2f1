//! Candidates: proposing them, reading them, and moving them from state to state.

use hivewright_core::candidate::Rationale;
use hivewright_core::lifecycle::{CandidateState, Conflict, Event, transition};
use hivewright_core::skill::Skill;
use hivewright_core::text::{clip, word};
use hivewright_core::{CandidateId, Digest, invalid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sql::{Connection, Row, now, query};
use crate::{Actor, Cursor, Page, Result, Store, StoreError, Version, blobs, signals, skills};

/// Candidates that were turned down before the latest this many are known by their hash alone.
const COMPARED_BY_CHANGE: usize = 50;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Candidate {
    pub id: CandidateId,
    pub skill: String,
    pub state: CandidateState,
    /// The version that was live when it was proposed.
    pub base_version: u32,
    pub digest: Digest,
    pub author: String,
    #[schema(value_type = Option<Object>)]
    pub rationale: Option<Rationale>,
    pub created_at: Timestamp,
    /// If a person rejected it or rolled it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Decision {
    pub by: String,
    pub reason: String,
    pub at: Timestamp,
    /// The candidate's state until then.
    pub was: CandidateState,
}

pub(crate) fn candidate(row: &Row) -> Result<Candidate> {
    Ok(Candidate {
        id: row.text("id")?,
        skill: row.text("skill")?,
        state: row.word("state")?,
        base_version: row.number("base_version")?,
        digest: row.text("digest")?,
        author: row.text("author")?,
        rationale: row.json("rationale")?,
        created_at: row.time("created_at")?,
        decision: row.maybe_json("decision")?,
    })
}

pub(crate) async fn load(connection: &mut Connection, id: &CandidateId) -> Result<Candidate> {
    let row =
        query("SELECT * FROM candidates WHERE id = $1").bind(id.as_str()).fetch_optional(connection).await?;
    let unknown = || {
        invalid!("there is no candidate {:?}; `hivewright candidate list` shows them", clip(id.as_str(), 80))
    };
    candidate(&row.ok_or_else(|| StoreError::Missing(unknown()))?)
}

impl Candidate {
    /// No replay changes that; only they, or another person, can.
    pub fn is_rejected_by_person(&self) -> bool {
        self.state == CandidateState::Rejected && self.decision.is_some()
    }

    /// The state that `event` would leave it in.
    pub fn after(&self, event: Event) -> std::result::Result<CandidateState, Conflict> {
        transition(self.state, event).ok_or_else(|| Conflict::Transition {
            subject: self.id.to_string(),
            state: self.state,
            remedy: match self.state {
                CandidateState::Promoted => {
                    format!("; `hivewright skill rollback {}` undoes that", self.skill)
                }
                _ if event == Event::Reopen => ", so there is nothing to take back".to_owned(),
                _ => format!("; prove it with `hivewright candidate replay {}`", self.id),
            },
        })
    }
}

/// The only way in which a candidate's state changes. It returns the new one.
pub(crate) async fn apply(
    connection: &mut Connection,
    id: &CandidateId,
    event: Event,
) -> Result<CandidateState> {
    let state = load(connection, id).await?.after(event)?;
    let update = query(
        "UPDATE candidates SET state = $1, decision = CASE WHEN $1 IN ('rejected', 'rolled_back') THEN decision END WHERE id = $2",
    );
    update.bind(word(&state)).bind(id.as_str()).execute(connection).await?;
    signals::learn_from(connection, id).await?;
    Ok(state)
}

/// Keeps who is about to turn a candidate down and why, if that is a person.
pub(crate) async fn note_decision(
    connection: &mut Connection,
    id: &CandidateId,
    actor: &Actor,
    reason: &str,
) -> Result<()> {
    let Actor::Person(by) = actor else { return Ok(()) };
    let was = load(connection, id).await?.state;
    let decision = Decision { by: by.clone(), reason: reason.to_owned(), at: Timestamp::now(), was };
    let update = query("UPDATE candidates SET decision = $2 WHERE id = $1").bind(id.as_str());
    update.bind(serde_json::to_string(&decision)?).execute(connection).await.map(drop)
}

impl Store {
    /// Stores `skill` as a candidate to follow `base`. The same content again is the same candidate.
    pub async fn propose(
        &self,
        base: &Version,
        skill: &Skill,
        attachments: &[Vec<u8>],
        rationale: Option<&Rationale>,
        actor: &Actor,
    ) -> Result<Candidate> {
        let served = self.skill(&base.digest).await?;
        let mut change = self.begin_audited().await?;
        // The skill may have been renamed since `base` was read.
        skills::live(&mut change.tx, &base.name).await?;
        let digest = blobs::put_skill(&mut change.tx, skill, attachments).await?;
        if digest == base.digest || *skill == served {
            return Err(invalid!(
                "that is the same as version {} of {}; edit it first",
                base.version,
                base.name
            )
            .into());
        }
        let id = CandidateId::generate();
        let upsert = "INSERT INTO candidates
                      (id, skill, base_version, digest, state, author, rationale, created_at)
                      VALUES ($1, $2, $3, $4, 'proposed', $5, $6, $7)
                      ON CONFLICT (skill, base_version, digest) DO UPDATE SET digest = $4 RETURNING *";
        let upsert = query(upsert).bind(id.as_str()).bind(&base.name).bind(i64::from(base.version));
        let upsert = upsert
            .bind(digest.as_str())
            .bind(actor.name())
            .bind(serde_json::to_string(&rationale)?)
            .bind(now());
        let stored = candidate(&upsert.fetch_one(&mut change.tx).await?)?;
        if stored.id == id {
            let cause = match rationale {
                Some(why) => format!("root cause {}", word(&why.diagnosis.root_cause)),
                None if served.promise_of(skill).is_some() => "a new student".to_owned(),
                None => "a person's edit".to_owned(),
            };
            let reason =
                format!("{} to follow {} version {}: {cause}", digest.short(), base.name, base.version);
            change.commit(actor, "candidate.propose", id.as_str(), &reason).await?;
        }
        Ok(stored)
    }

    pub async fn candidate(&self, id: &CandidateId) -> Result<Candidate> {
        load(&mut self.pool(), id).await
    }

    /// The latest `limit` candidates, of one skill or all, newest first.
    pub async fn candidates(&self, skill: Option<&str>, limit: u32) -> Result<Vec<Candidate>> {
        Ok(self.candidate_page(skill, None, limit).await?.items)
    }

    /// Candidates, of one skill or all, newest first.
    pub async fn candidate_page(
        &self,
        skill: Option<&str>,
        after: Option<Cursor>,
        limit: u32,
    ) -> Result<Page<Candidate>> {
        let select = "SELECT * FROM candidates WHERE skill = COALESCE($1, skill) AND created_at <= $2
                      AND (created_at < $2 OR id < $3) ORDER BY created_at DESC, id DESC LIMIT $4";
        let after = Cursor::or_newest(after);
        let select = query(select).bind(skill).bind(after.number).bind(after.id).bind(i64::from(limit) + 1);
        Page::of(&select.fetch_all(&mut self.pool()).await?, limit, ["created_at", "id"], candidate)
    }

    /// The candidates that went live after `since`, and have not been rolled back.
    pub async fn promoted_since(&self, since: Timestamp) -> Result<Vec<CandidateId>> {
        let select = "SELECT DISTINCT c.id FROM versions v JOIN candidates c ON c.id = v.candidate_id
                      WHERE v.created_at > $1 AND c.state = 'promoted'";
        query(select)
            .bind(since.as_microsecond())
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(|row| row.text("id"))
            .collect()
    }

    /// How many candidates are in each state.
    pub async fn funnel(&self) -> Result<Vec<(CandidateState, u64)>> {
        let rows = query("SELECT state, COUNT(*) AS count FROM candidates GROUP BY state")
            .fetch_all(&mut self.pool())
            .await?;
        rows.iter().map(|row| Ok((row.word("state")?, row.number("count")?))).collect()
    }

    /// Whether `skill` makes the very change to `base` that was rejected, or all of one that was rolled back, on this
    /// version or an earlier one.
    pub async fn was_turned_down(&self, base: &Version, skill: &Skill) -> Result<bool> {
        let select = "SELECT c.state, c.digest, v.digest AS base FROM candidates c
                      JOIN versions v ON v.skill = c.skill AND v.number = c.base_version
                      WHERE c.skill = $1 AND c.state IN ('rejected', 'rolled_back') ORDER BY c.created_at DESC";
        let rows = query(select).bind(&base.name).fetch_all(&mut self.pool()).await?;
        let digest = Digest::of(serde_json::to_vec(skill)?);
        let edits = self.skill(&base.digest).await?.edits(skill);
        for (place, row) in rows.iter().enumerate() {
            let then: Digest = row.text("digest")?;
            if then == digest {
                return Ok(true);
            }
            if place < COMPARED_BY_CHANGE {
                let refused = self.skill(&row.text("base")?).await?.edits(&self.skill(&then).await?);
                let was_live = row.word::<CandidateState>("state")? == CandidateState::RolledBack;
                if !refused.is_empty() && (refused == edits || (was_live && refused.is_subset(&edits))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
