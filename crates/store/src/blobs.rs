//! Bytes, stored once under their hash.

use hivewright_core::Digest;
use hivewright_core::skill::{Attachment, Skill};
use sqlx::AnyConnection;

use crate::row::now;
use crate::{Result, Store, StoreError};

/// Returns the hash, and whether the bytes are new.
async fn insert(connection: &mut AnyConnection, bytes: &[u8]) -> Result<(Digest, bool)> {
    let digest = Digest::of(bytes);
    let insert = sqlx::query("INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING");
    let is_new = insert.bind(digest.as_str()).bind(bytes).execute(connection).await?.rows_affected() > 0;
    Ok((digest, is_new))
}

/// Stores bytes for good.
async fn put(connection: &mut AnyConnection, bytes: &[u8]) -> Result<Digest> {
    let (digest, _) = insert(connection, bytes).await?;
    sqlx::query("DELETE FROM files WHERE digest = $1").bind(digest.as_str()).execute(connection).await?;
    Ok(digest)
}

/// Keeps files from being swept while `holder` is stored.
pub(crate) async fn hold(
    connection: &mut AnyConnection,
    holder: &str,
    files: Vec<&Attachment>,
) -> Result<()> {
    for file in files {
        let insert = sqlx::query("INSERT INTO holds VALUES ($1, $2) ON CONFLICT DO NOTHING").bind(holder);
        insert.bind(file.digest.as_str()).execute(&mut *connection).await?;
    }
    Ok(())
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

    /// Stores a task's file, which is swept away once nothing holds it.
    pub async fn put_file(&self, bytes: &[u8]) -> Result<Digest> {
        let mut tx = self.begin().await?;
        let (digest, is_new) = insert(&mut tx, bytes).await?;
        let touch = if is_new {
            "INSERT INTO files VALUES ($1, $2)"
        } else {
            "UPDATE files SET touched_at = $2 WHERE digest = $1"
        };
        sqlx::query(touch).bind(digest.as_str()).bind(now()).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(digest)
    }

    /// The size of a blob, if it is stored.
    pub async fn blob_size(&self, digest: &Digest) -> Result<Option<u64>> {
        let select = sqlx::query_scalar("SELECT CAST(length(bytes) AS BIGINT) FROM blobs WHERE digest = $1");
        Ok(select.bind(digest.as_str()).fetch_optional(&self.pool).await?.map(|size: i64| size as u64))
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
