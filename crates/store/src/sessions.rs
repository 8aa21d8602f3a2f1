//! The dashboard's sessions. Each stands for a token, and only hashes are stored.

use hivewright_core::Digest;
use hivewright_core::text::word;
use jiff::Timestamp;

use crate::sql::{now, query};
use crate::{Result, Role, Store};

/// Past this many sessions of one token, the oldest end.
const MOST_PER_TOKEN: i64 = 100;

impl Store {
    pub async fn open_session(&self, hash: &Digest, token: &Digest, expires_at: Timestamp) -> Result<()> {
        let mut tx = self.begin().await?;
        query("DELETE FROM sessions WHERE expires_at <= $1").bind(now()).execute(&mut tx).await?;
        let insert = query("INSERT INTO sessions (hash, token, expires_at) VALUES ($1, $2, $3)");
        let insert = insert.bind(hash.as_str());
        insert.bind(token.as_str()).bind(expires_at.as_microsecond()).execute(&mut tx).await?;
        let trim = "DELETE FROM sessions WHERE token = $1 AND hash NOT IN
                    (SELECT hash FROM sessions WHERE token = $1 ORDER BY expires_at DESC LIMIT $2)";
        query(trim).bind(token.as_str()).bind(MOST_PER_TOKEN).execute(&mut tx).await?;
        tx.commit().await
    }

    /// The hash of the token that a session stands for, until the session expires.
    pub async fn session_token(&self, hash: &Digest) -> Result<Option<Digest>> {
        let select = query("SELECT token FROM sessions WHERE hash = $1 AND expires_at > $2");
        let row = select.bind(hash.as_str()).bind(now()).fetch_optional(&mut self.pool()).await?;
        row.map(|row| row.text("token")).transpose()
    }

    pub async fn close_session(&self, hash: &Digest) -> Result<()> {
        query("DELETE FROM sessions WHERE hash = $1").bind(hash.as_str()).write_to(self).await?;
        Ok(())
    }

    /// The hash of the oldest admin token that is in use.
    pub async fn first_admin_token(&self) -> Result<Option<Digest>> {
        let select =
            "SELECT hash FROM tokens WHERE role = $1 AND revoked_at IS NULL ORDER BY created_at LIMIT 1";
        let row = query(select).bind(word(&Role::Admin)).fetch_optional(&mut self.pool()).await?;
        row.map(|row| row.text("hash")).transpose()
    }
}
