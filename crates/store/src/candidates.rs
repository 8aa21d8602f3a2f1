//! Candidates, from proposal to promotion.

use hivewright_core::candidate::{CandidateState, Rationale};
use hivewright_core::gate::Proof;
use hivewright_core::skill::Skill;
use hivewright_core::text::{clip, word};
use hivewright_core::{CandidateId, Digest, invalid};
use jiff::Timestamp;
use serde::Serialize;
use sqlx::AnyConnection;
use sqlx::any::AnyRow;

use crate::row::{Columns, now};
use crate::{Actor, Result, Standing, Store, Version, blobs, skills};

#[derive(Debug, Clone, Serialize)]
pub struct Candidate {
    pub id: CandidateId,
    pub skill: String,
    pub state: CandidateState,
    /// The version that was live when it was proposed.
    pub base_version: u32,
    pub digest: Digest,
    pub author: String,
    pub rationale: Option<Rationale>,
    pub created_at: Timestamp,
}

/// The only two grounds on which a version goes live.
#[derive(Debug, Clone)]
pub enum Warrant {
    /// The gate's proof, with a summary of the evidence for the audit log.
    Proof(Proof, String),
    /// A person's reason for doing without.
    Override(String),
}

fn candidate(row: &AnyRow) -> Result<Candidate> {
    Ok(Candidate {
        id: row.text("id")?,
        skill: row.text("skill")?,
        state: row.word("state")?,
        base_version: row.number("base_version")?,
        digest: row.text("digest")?,
        author: row.text("author")?,
        rationale: row.json("rationale")?,
        created_at: row.time("created_at")?,
    })
}

async fn load(connection: &mut AnyConnection, id: &CandidateId) -> Result<Candidate> {
    let row = sqlx::query("SELECT * FROM candidates WHERE id = $1")
        .bind(id.as_str())
        .fetch_optional(connection)
        .await?;
    let unknown = || {
        invalid!("there is no candidate {:?}; `hivewright candidate list` shows them", clip(id.as_str(), 80))
    };
    candidate(&row.ok_or_else(unknown)?)
}

/// A candidate that is not promoted, since only a rollback changes one that is.
pub(crate) async fn load_open(connection: &mut AnyConnection, id: &CandidateId) -> Result<Candidate> {
    let found = load(connection, id).await?;
    if found.state == CandidateState::Promoted {
        return Err(invalid!(
            "{id} is already promoted; `hivewright skill rollback {}` undoes that",
            found.skill
        )
        .into());
    }
    Ok(found)
}

async fn set_state(connection: &mut AnyConnection, id: &CandidateId, state: CandidateState) -> Result<()> {
    let update = sqlx::query("UPDATE candidates SET state = $1 WHERE id = $2");
    update.bind(word(&state)).bind(id.as_str()).execute(connection).await?;
    Ok(())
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
        let mut change = self.begin_audited().await?;
        let digest = blobs::put_skill(&mut change.tx, skill, attachments).await?;
        if digest == base.digest {
            return Err(invalid!(
                "that is the same as version {} of {}; edit it first",
                base.version,
                base.name
            )
            .into());
        }
        let id = CandidateId::generate();
        let upsert = "INSERT INTO candidates VALUES ($1, $2, $3, $4, 'proposed', $5, $6, $7)
                      ON CONFLICT (skill, base_version, digest) DO UPDATE SET digest = $4 RETURNING *";
        let upsert = sqlx::query(upsert).bind(id.as_str()).bind(&base.name).bind(i64::from(base.version));
        let upsert = upsert
            .bind(digest.as_str())
            .bind(actor.name())
            .bind(serde_json::to_string(&rationale)?)
            .bind(now());
        let stored = candidate(&upsert.fetch_one(&mut *change.tx).await?)?;
        if stored.id == id {
            let cause = rationale.map_or("a person's edit".to_owned(), |why| {
                format!("root cause {}", word(&why.diagnosis.root_cause))
            });
            let reason =
                format!("{} to follow {} version {}: {cause}", digest.short(), base.name, base.version);
            change.commit(actor, "candidate.propose", id.as_str(), &reason).await?;
        }
        Ok(stored)
    }

    pub async fn candidate(&self, id: &CandidateId) -> Result<Candidate> {
        load(&mut *self.pool.acquire().await?, id).await
    }

    /// The latest `limit` candidates, of one skill or all, newest first.
    pub async fn candidates(&self, skill: Option<&str>, limit: u32) -> Result<Vec<Candidate>> {
        let select =
            "SELECT * FROM candidates WHERE skill = COALESCE($1, skill) ORDER BY created_at DESC LIMIT $2";
        sqlx::query(select)
            .bind(skill)
            .bind(i64::from(limit))
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(candidate)
            .collect()
    }

    /// Whether this content was already turned down as the successor of `base`, or rolled back.
    pub async fn was_turned_down(&self, base: &Version, skill: &Skill) -> Result<bool> {
        let select = "SELECT 1 FROM candidates WHERE skill = $1 AND base_version = $2 AND digest = $3
                      AND state IN ('rejected', 'rolled_back')";
        let digest = Digest::of(serde_json::to_vec(skill)?);
        let select = sqlx::query(select).bind(&base.name).bind(i64::from(base.version)).bind(digest.as_str());
        Ok(select.fetch_optional(&self.pool).await?.is_some())
    }

    /// Records the gate's verdict or a person's rejection. Neither of them makes anything live.
    pub async fn decide(
        &self,
        id: &CandidateId,
        state: CandidateState,
        actor: &Actor,
        reason: &str,
    ) -> Result<()> {
        let mut change = self.begin_audited().await?;
        load_open(&mut change.tx, id).await?;
        set_state(&mut change.tx, id, state).await?;
        change.commit(actor, &format!("candidate.{}", word(&state)), id.as_str(), reason).await
    }

    pub async fn promote(&self, id: &CandidateId, warrant: &Warrant, actor: &Actor) -> Result<Version> {
        let mut change = self.begin_audited().await?;
        let candidate = load_open(&mut change.tx, id).await?;
        let live = skills::live(&mut change.tx, &candidate.skill).await?;
        let (standing, grounds) = match warrant {
            Warrant::Proof(proof, evidence)
                if candidate.state == CandidateState::Validated
                    && proof.covers(&live.digest, &candidate.digest) =>
            {
                (Standing::Proven, evidence)
            }
            Warrant::Proof(..) => {
                let (name, number) = (&live.name, live.version);
                return Err(invalid!(
                    "{id} is not validated against {name}'s live version {number}; run `hivewright candidate replay {id}`"
                )
                .into());
            }
            Warrant::Override(reason) if matches!(actor, Actor::Person(_)) && !reason.trim().is_empty() => {
                (Standing::Unproven, reason)
            }
            Warrant::Override(_) => {
                return Err(invalid!("an override needs a person, and their reason").into());
            }
        };
        let origin = Some((live.version, id));
        let version =
            skills::go_live(&mut change.tx, &live.name, &candidate.digest, standing, origin).await?;
        set_state(&mut change.tx, id, CandidateState::Promoted).await?;
        let reason = format!("{} version {}, {}: {grounds}", live.name, version.version, word(&standing));
        change.commit(actor, "candidate.promoted", id.as_str(), &reason).await?;
        Ok(version)
    }
}
