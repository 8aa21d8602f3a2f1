//! Bytes, stored once under their hash.

use hivewright_core::Digest;
use hivewright_core::skill::{Attachment, Skill};

use crate::sql::{Connection, Row, now, query};
use crate::{Result, Store, StoreError};

/// Returns the hash, and whether the bytes are new.
async fn insert(connection: &mut Connection, bytes: &[u8]) -> Result<(Digest, bool)> {
    let digest = Digest::of(bytes);
    let insert = query("INSERT INTO blobs (digest, bytes) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    let is_new = insert.bind(digest.as_str()).bind(bytes).execute(connection).await? > 0;
    Ok((digest, is_new))
}

/// Stores bytes for good.
pub(crate) async fn put(connection: &mut Connection, bytes: &[u8]) -> Result<Digest> {
    let (digest, _) = insert(connection, bytes).await?;
    keep(connection, &digest).await?;
    Ok(digest)
}

async fn keep(connection: &mut Connection, digest: &Digest) -> Result<()> {
    query("DELETE FROM files WHERE digest = $1").bind(digest.as_str()).execute(connection).await.map(drop)
}

pub(crate) async fn put_file(tx: &mut Connection, bytes: &[u8]) -> Result<Digest> {
    let (digest, is_new) = insert(tx, bytes).await?;
    let touch = if is_new {
        "INSERT INTO files (digest, touched_at) VALUES ($1, $2)"
    } else {
        "UPDATE files SET touched_at = $2 WHERE digest = $1"
    };
    query(touch).bind(digest.as_str()).bind(now()).execute(tx).await?;
    Ok(digest)
}

/// Keeps files from being swept while `holder` is stored.
pub(crate) async fn hold(connection: &mut Connection, holder: &str, files: Vec<&Attachment>) -> Result<()> {
    for file in files {
        let insert = query("INSERT INTO holds (holder, digest) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(holder).bind(file.digest.as_str()).execute(connection).await?;
    }
    Ok(())
}

/// Lets go of a holder's files, and deletes those that nothing else holds.
pub(crate) async fn release(connection: &mut Connection, holder: &str) -> Result<()> {
    let freed = query("DELETE FROM holds WHERE holder = $1 RETURNING digest").bind(holder);
    let freed: Vec<String> = freed.fetch_texts(connection).await?;
    for digest in freed {
        sweep(connection, &digest).await?;
    }
    Ok(())
}

pub(crate) async fn sweep(connection: &mut Connection, digest: &str) -> Result<()> {
    let loose =
        query("DELETE FROM files WHERE digest = $1 AND NOT EXISTS (SELECT 1 FROM holds WHERE digest = $1)");
    if loose.bind(digest).execute(connection).await? > 0 {
        query("DELETE FROM blobs WHERE digest = $1").bind(digest).execute(connection).await?;
    }
    Ok(())
}

/// Stores a skill with its attachments, and returns the hash by which that version is known.
pub(crate) async fn put_skill(
    connection: &mut Connection,
    skill: &Skill,
    attachments: &[Vec<u8>],
) -> Result<Digest> {
    skill.validate()?;
    for bytes in attachments {
        put(connection, bytes).await?;
    }
    if let Some(student) = &skill.student {
        keep(connection, &student.weights).await?;
    }
    put(connection, &serde_json::to_vec(skill)?).await
}

/// The hash is checked on the way out, so that what was tested is what runs.
async fn read(connection: &mut Connection, digest: &Digest) -> Result<Vec<u8>> {
    let select = query("SELECT bytes FROM blobs WHERE digest = $1").bind(digest.as_str());
    let bytes = select.fetch_optional(connection).await?.and_then(Row::into_bytes);
    bytes.filter(|bytes| Digest::of(bytes) == *digest).ok_or_else(|| {
        StoreError::Unusable(format!(
            "content {} is missing or was altered; restore a backup",
            digest.short()
        ))
    })
}

/// Content exactly as it was hashed. What is served is [`Store::skill`].
pub(crate) async fn stored_skill(connection: &mut Connection, digest: &Digest) -> Result<Skill> {
    Ok(serde_json::from_slice(&read(connection, digest).await?)?)
}

impl Store {
    pub async fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let mut tx = self.begin().await?;
        let digest = put(&mut tx, bytes).await?;
        tx.commit().await?;
        Ok(digest)
    }

    /// Stores a file, which is swept away once nothing holds it.
    pub async fn put_file(&self, bytes: &[u8]) -> Result<Digest> {
        let mut tx = self.begin().await?;
        let digest = put_file(&mut tx, bytes).await?;
        tx.commit().await?;
        Ok(digest)
    }

    /// The size of a blob, if it is stored.
    pub async fn blob_size(&self, digest: &Digest) -> Result<Option<u64>> {
        let select = query("SELECT CAST(length(bytes) AS BIGINT) FROM blobs WHERE digest = $1");
        select
            .bind(digest.as_str())
            .fetch_optional(&mut self.pool())
            .await?
            .map(|row| row.number(0))
            .transpose()
    }

    pub async fn blob(&self, digest: &Digest) -> Result<Vec<u8>> {
        read(&mut self.pool(), digest).await
    }
}
