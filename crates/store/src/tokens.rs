//! Bearer tokens. Only their hashes are stored.

use hivewright_core::text::{clip, word};
use hivewright_core::{Digest, invalid};

use crate::records::{Role, Token, token};
use crate::sql::{now, query};
use crate::{Actor, Result, Store, StoreError};

impl Store {
    /// A name is never used twice, so that the audit log's actors stay unambiguous.
    pub async fn add_token(&self, name: &str, role: Role, hash: &Digest, actor: &Actor) -> Result<Token> {
        let mut change = self.begin_audited().await?;
        let insert = "INSERT INTO tokens (hash, name, role, created_at) VALUES ($1, $2, $3, $4)
                      ON CONFLICT DO NOTHING RETURNING *";
        let insert = query(insert).bind(hash.as_str()).bind(name).bind(word(&role)).bind(now());
        let taken = || invalid!("there is or was a token named {name}; choose another name");
        let added = token(&insert.fetch_optional(&mut change.tx).await?.ok_or_else(taken)?)?;
        change.commit(actor, "token.create", name, &format!("as {}", word(&role))).await?;
        Ok(added)
    }

    /// The token with this hash, unless it is revoked.
    pub async fn find_token(&self, hash: &Digest) -> Result<Option<Token>> {
        let select = query("SELECT * FROM tokens WHERE hash = $1 AND revoked_at IS NULL").bind(hash.as_str());
        select.fetch_optional(&mut self.pool()).await?.as_ref().map(token).transpose()
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        query("SELECT * FROM tokens ORDER BY created_at")
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(token)
            .collect()
    }

    pub async fn revoke_token(&self, name: &str, actor: &Actor) -> Result<Token> {
        let mut change = self.begin_audited().await?;
        let update =
            query("UPDATE tokens SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL RETURNING *");
        let unknown = || {
            StoreError::Missing(invalid!(
                "no token named {:?} is in use; `hivewright token list` shows them",
                clip(name, 80)
            ))
        };
        let revoked =
            token(&update.bind(name).bind(now()).fetch_optional(&mut change.tx).await?.ok_or_else(unknown)?)?;
        change.commit(actor, "token.revoke", name, &format!("was {}", word(&revoked.role))).await?;
        Ok(revoked)
    }
}
