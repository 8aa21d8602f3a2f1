//! What a published skill says of where it comes from. A receiver cannot check it, and so proves each update itself.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Skill;
use super::folder::Files;
use crate::gate::{Estimate, Merit};
use crate::{Digest, Invalid, invalid};

/// Beside `SKILL.md`. It is no part of the skill.
pub const FILE: &str = "hivewright-provenance.json";

/// A released format. It holds no text of any case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub name: String,
    /// The published version first, then the one that it followed, and so on.
    pub lineage: Vec<Ancestor>,
    /// The parts of that version that were not published. Its proof was made with them.
    pub left_out: Vec<String>,
    /// The hash of each file that was written.
    pub files: BTreeMap<String, Digest>,
    /// Where the publisher had it from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Box<Provenance>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ancestor {
    pub version: u32,
    pub digest: Digest,
    pub parent: Option<u32>,
    pub created_at: Timestamp,
    /// `original`, `proven` or `unproven`.
    pub standing: String,
    pub proof: Option<PublishedProof>,
}

/// The figures of a replay that passed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PublishedProof {
    pub merit: Merit,
    pub model: String,
    pub graders: Vec<String>,
    pub baseline_score: f64,
    pub candidate_score: f64,
    pub gain: Estimate,
    pub cases: usize,
    pub groups: usize,
    pub alpha: f64,
}

impl Provenance {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        serde_json::from_slice(bytes).map_err(|error| invalid!("{FILE} cannot be read: {error}"))
    }

    /// Whether the file is as it was published, but for the line endings that git may have given it.
    pub fn has(&self, path: &str, bytes: &[u8]) -> bool {
        let unix = str::from_utf8(bytes).map(|text| Digest::of(text.replace("\r\n", "\n")));
        self.files.get(path).is_some_and(|digest| *digest == Digest::of(bytes) || Ok(digest) == unix.as_ref())
    }

    /// Whether `skill`, which was read from `files`, is the one that was published. A README beside it changes nothing.
    pub fn describes(&self, skill: &Skill, files: &Files) -> bool {
        let is_aside = |path: &str| {
            let is_attached = skill.attachments.contains_key(path) && !path.starts_with("scripts/");
            path == FILE || (is_attached && !self.files.contains_key(path))
        };
        self.files.keys().all(|path| files.contains_key(path))
            && files.iter().all(|(path, file)| is_aside(path) || self.has(path, &file.bytes))
    }

    /// The publisher's claim about the version itself, as a sentence.
    pub fn claim(&self) -> String {
        let Some(Ancestor { version, proof, .. }) = self.lineage.first() else { return String::new() };
        let Some(PublishedProof { model, baseline_score, candidate_score, cases, .. }) = proof else {
            return format!("It is the publisher's version {version}, which has no proof.");
        };
        let with = match &self.left_out[..] {
            [] => String::new(),
            parts => format!(", with its {}, which were not published", parts.join(" and ")),
        };
        format!(
            "The publisher says that its version {version} scored {:.0}% against {:.0}% on {cases} held-out cases, on {model}{with}.",
            100.0 * candidate_score,
            100.0 * baseline_score
        )
    }
}

/// One fetch of a shared skill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    /// A folder, or a git URL without its password.
    pub source: String,
    pub commit: Option<String>,
    pub provenance: Option<Provenance>,
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.commit.iter().try_for_each(|commit| write!(f, " at {commit:.12}"))
    }
}
