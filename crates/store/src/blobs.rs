//! Bytes, stored once under their hash.

use hivewright_core::Digest;
use hivewright_core::skill::Skill;
use sqlx::AnyConnection;

use crate::{Result, Store, StoreError};

async fn put(connection: &mut AnyConnection, bytes: &[u8]) -> Result<Digest> {
    let digest = Digest::of(bytes);
    let insert = sqlx::query("INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING");
    insert.bind(digest.as_str()).bind(bytes).execute(connection).await?;
    Ok(digest)
}

/// Stores a skill with its attachments, and returns the hash by which that version is known.
pub(crate) async fn put_skill(
    connection: &mut AnyConnection,
    skill: &Skill,
    attachments: &[Vec<u8>],
) -> Result<Digest> {
    skill.validate()?;
    for bytes in attachments {
        put(connection, bytes).await?;
    }
    put(connection, &serde_json::to_vec(skill)?).await
}

impl Store {
    pub async fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        put(&mut *self.pool.acquire().await?, bytes).await
    }

    /// The hash is checked on the way out, so that what was tested is what runs.
    pub async fn blob(&self, digest: &Digest) -> Result<Vec<u8>> {
        let select = sqlx::query_scalar("SELECT bytes FROM blobs WHERE digest = $1").bind(digest.as_str());
        let bytes: Option<Vec<u8>> = select.fetch_optional(&self.pool).await?;
        bytes.filter(|bytes| Digest::of(bytes) == *digest).ok_or_else(|| {
            StoreError::Unusable(format!(
                "content {} is missing or was altered; restore a backup",
                digest.short()
            ))
        })
    }

    /// The content of a version or a candidate.
    pub async fn skill(&self, digest: &Digest) -> Result<Skill> {
        Ok(serde_json::from_slice(&self.blob(digest).await?)?)
    }
}
