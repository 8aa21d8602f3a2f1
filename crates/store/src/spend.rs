//! Budgets, and the journal of replies that were paid for.

use hivewright_core::Digest;
use hivewright_core::budget::{Limit, Spend, Usd};
use hivewright_core::chat::Reply;

use crate::sql::{Connection, Row, query};
use crate::{Result, Store};

/// A provider's count is untrusted, and must not be able to wrap a total around.
pub(crate) const MOST_COUNTED: u64 = 1 << 50;

/// A running total and its ceiling.
#[derive(Debug, Clone)]
pub struct Account {
    pub name: String,
    pub limit: Limit,
}

/// Where a reply is kept: the search or replay that asked for it, and a hash of what was asked.
#[derive(Debug, Clone)]
pub struct JournalKey {
    pub journal: String,
    pub request: Digest,
}

pub(crate) fn spend(row: &Row) -> Result<Spend> {
    Ok(Spend { calls: row.number("calls")?, tokens: row.number("tokens")?, usd: Usd(row.number("usd")?) })
}

pub(crate) async fn adjust(
    connection: &mut Connection,
    account: &str,
    add: Spend,
    remove: Spend,
) -> Result<Spend> {
    let upsert = "INSERT INTO spend (account, calls, tokens, usd) VALUES ($1, $2, $3, $4)
                  ON CONFLICT (account) DO UPDATE
                  SET calls = spend.calls + $2, tokens = spend.tokens + $3, usd = spend.usd + $4 RETURNING *";
    let change = |add: u64, remove: u64| add.min(MOST_COUNTED) as i64 - remove.min(MOST_COUNTED) as i64;
    let upsert = query(upsert).bind(account).bind(change(add.calls, remove.calls));
    let upsert = upsert.bind(change(add.tokens, remove.tokens)).bind(change(add.usd.0, remove.usd.0));
    spend(&upsert.fetch_one(connection).await?)
}

pub(crate) async fn total(connection: &mut Connection, account: &str) -> Result<Spend> {
    let select = query("SELECT * FROM spend WHERE account = $1").bind(account);
    select.fetch_optional(connection).await?.as_ref().map_or(Ok(Spend::default()), spend)
}

pub(crate) async fn forget_journal(connection: &mut Connection, journal: &str) -> Result<()> {
    query("DELETE FROM calls WHERE journal = $1").bind(journal).execute(connection).await?;
    Ok(())
}

impl Store {
    /// Sets `most` aside, or returns the ceiling that it would break, in words. What is never settled stays spent.
    pub async fn reserve(&self, account: &Account, most: Spend) -> Result<Option<String>> {
        let mut tx = self.begin().await?;
        let broken = account.limit.broken_by(adjust(&mut tx, &account.name, most, Spend::default()).await?);
        if broken.is_none() {
            tx.commit().await?;
        }
        Ok(broken)
    }

    /// Replaces a reservation with what was used, and keeps the reply that it bought.
    pub async fn settle(
        &self,
        account: &Account,
        reserved: Spend,
        used: Spend,
        bought: Option<(&JournalKey, &Reply)>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        if let Some((key, reply)) = bought {
            let insert =
                "INSERT INTO calls (journal, request, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
            let insert = query(insert).bind(&key.journal).bind(key.request.as_str());
            insert.bind(serde_json::to_string(reply)?).execute(&mut tx).await?;
        }
        adjust(&mut tx, &account.name, used, reserved).await?;
        tx.commit().await
    }

    pub async fn journalled(&self, key: &JournalKey) -> Result<Option<Reply>> {
        let select = query("SELECT body FROM calls WHERE journal = $1 AND request = $2").bind(&key.journal);
        select
            .bind(key.request.as_str())
            .fetch_optional(&mut self.pool())
            .await?
            .map(|row| row.json("body"))
            .transpose()
    }
}
