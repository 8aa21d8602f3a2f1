//! Identifiers and content hashes.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

/// The last eight bytes of a version 4 UUID hold 62 random bits.
fn random() -> u64 {
    uuid::Uuid::new_v4().as_u64_pair().1
}

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        text_type!($(#[$doc])* $name);

        impl $name {
            pub fn generate() -> Self {
                Self(format!("{}_{:016x}", $prefix, random()))
            }
        }
    };
}

text_type!(
    /// One request to a skill.
    TaskId
);

impl TaskId {
    /// It begins with the time, so that a new task's rows go to the end of each index, however long the history.
    pub fn generate() -> Self {
        Self(format!("task_{:012x}{:016x}", jiff::Timestamp::now().as_millisecond(), random()))
    }

    /// When it was generated, if it has the form of one that was.
    pub fn made_at(&self) -> Option<jiff::Timestamp> {
        let time = self.0.strip_prefix("task_").filter(|digits| digits.len() == 28)?.get(..12)?;
        jiff::Timestamp::from_millisecond(i64::from_str_radix(time, 16).ok()?).ok()
    }
}

id_type!(
    /// One run of a stored version on a set of cases.
    EvaluationId, "eval"
);
id_type!(
    /// A proposed version of a skill.
    CandidateId, "cand"
);
id_type!(
    /// One search for a better version.
    EvolutionId, "evo"
);
id_type!(
    /// One attempt at the gate.
    ReplayId, "replay"
);
id_type!(
    /// A question for a person.
    ApprovalId, "ask"
);
id_type!(
    /// One canary, or one watch over a promoted version.
    RolloutId, "roll"
);
id_type!(
    /// Long work that a server does in the background.
    OperationId, "op"
);
id_type!(
    /// One import of cases.
    ImportId, "import"
);
text_type!(
    /// A SHA-256 hash in lower-case hexadecimal.
    Digest
);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// Hashes several fields. Each is preceded by its length, so text cannot move between them unnoticed.
    pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hex::encode(hasher.finalize()))
    }

    /// The first 48 bits, which serve as a fair draw or a compact key.
    pub fn number(&self) -> u64 {
        u64::from_str_radix(self.short(), 16).unwrap_or_default()
    }

    /// Enough of the hash for a person to tell versions apart.
    pub fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_text_between_parts_changes_the_hash() {
        assert_ne!(Digest::of_parts(["ab", "c"]), Digest::of_parts(["a", "bc"]));
    }

    #[test]
    fn digest_is_sha256() {
        assert_eq!(Digest::of("abc").short(), "ba7816bf8f01");
    }
}
