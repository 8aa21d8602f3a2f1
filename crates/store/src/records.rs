//! Versions and tokens, as they are read from their rows.

use hivewright_core::{CandidateId, Digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Result;
use crate::sql::Row;

/// How a version came to be live.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Original,
    Proven,
    /// A person overrode the gate.
    Unproven,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Version {
    pub name: String,
    pub version: u32,
    pub digest: Digest,
    pub standing: Standing,
    pub parent: Option<u32>,
    pub candidate: Option<CandidateId>,
    pub created_at: Timestamp,
}

pub(crate) fn version(row: &Row) -> Result<Version> {
    Ok(Version {
        name: row.text("skill")?,
        version: row.number("number")?,
        digest: row.text("digest")?,
        standing: row.word("standing")?,
        parent: row.maybe_number("parent")?.map(|number| number as u32),
        candidate: row.maybe_text("candidate_id")?,
        created_at: row.time("created_at")?,
    })
}

/// Each may do all that those before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Submitter,
    Approver,
    Admin,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created_at: Timestamp,
    pub revoked: bool,
}

pub(crate) fn token(row: &Row) -> Result<Token> {
    Ok(Token {
        name: row.text("name")?,
        role: row.word("role")?,
        created_at: row.time("created_at")?,
        revoked: row.maybe_number("revoked_at")?.is_some(),
    })
}
