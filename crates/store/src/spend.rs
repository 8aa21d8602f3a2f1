//! Budgets, and the journal of replies that were paid for.

use hivewright_core::Digest;
use hivewright_core::budget::{Limit, Spend, Usd};
use hivewright_core::chat::Reply;
use sqlx::AnyConnection;
use sqlx::any::AnyRow;

use crate::row::Columns;
use crate::{Result, Store};

/// A running total and its ceiling.
#[derive(Debug, Clone)]
pub struct Account {
    pub name: String,
    pub limit: Limit,
}

/// A reservation that was refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Overdraft {
    /// Which of the accounts refused.
    pub account: usize,
    /// The ceiling that it would break, in words.
    pub ceiling: String,
}

/// Where a reply is kept: the search or replay that asked for it, and a hash of what was asked.
#[derive(Debug, Clone)]
pub struct JournalKey {
    pub journal: String,
    pub request: Digest,
}

fn spend(row: &AnyRow) -> Result<Spend> {
    Ok(Spend { calls: row.number("calls")?, tokens: row.number("tokens")?, usd: Usd(row.number("usd")?) })
}

async fn adjust(
    connection: &mut AnyConnection,
    account: &Account,
    add: Spend,
    remove: Spend,
) -> Result<Spend> {
    let upsert = "INSERT INTO spend VALUES ($1, $2, $3, $4) ON CONFLICT (account)
                  DO UPDATE SET calls = spend.calls + $2, tokens = spend.tokens + $3, usd = spend.usd + $4 RETURNING *";
    // A provider's count is untrusted, and must not be able to wrap a total around.
    let change = |add: u64, remove: u64| add.min(1 << 50) as i64 - remove.min(1 << 50) as i64;
    let upsert = sqlx::query(upsert).bind(&account.name).bind(change(add.calls, remove.calls));
    let upsert = upsert.bind(change(add.tokens, remove.tokens)).bind(change(add.usd.0, remove.usd.0));
    spend(&upsert.fetch_one(connection).await?)
}

pub(crate) async fn forget_journal(connection: &mut AnyConnection, journal: &str) -> Result<()> {
    sqlx::query("DELETE FROM calls WHERE journal = $1").bind(journal).execute(connection).await?;
    Ok(())
}

impl Store {
    /// Sets `most` aside in every account, or in none if one cannot cover it. What is never settled stays spent.
    /// Callers list accounts from the narrowest to the widest, so that locks are taken in one order.
    pub async fn reserve(&self, accounts: &[Account], most: Spend) -> Result<Option<Overdraft>> {
        let mut tx = self.begin().await?;
        for (index, account) in accounts.iter().enumerate() {
            if let Some(ceiling) =
                account.limit.broken_by(adjust(&mut tx, account, most, Spend::default()).await?)
            {
                return Ok(Some(Overdraft { account: index, ceiling }));
            }
        }
        tx.commit().await?;
        Ok(None)
    }

    /// Replaces a reservation with what was used, and keeps the reply that it bought.
    pub async fn settle(
        &self,
        accounts: &[Account],
        reserved: Spend,
        used: Spend,
        bought: Option<(&JournalKey, &Reply)>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        for account in accounts {
            adjust(&mut tx, account, used, reserved).await?;
        }
        if let Some((key, reply)) = bought {
            let insert = sqlx::query("INSERT INTO calls VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(&key.journal);
            insert.bind(key.request.as_str()).bind(serde_json::to_string(reply)?).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn spent(&self, account: &str) -> Result<Spend> {
        let row = sqlx::query("SELECT * FROM spend WHERE account = $1")
            .bind(account)
            .fetch_optional(&self.pool)
            .await?;
        row.as_ref().map_or(Ok(Spend::default()), spend)
    }

    pub async fn journalled(&self, key: &JournalKey) -> Result<Option<Reply>> {
        let select =
            sqlx::query("SELECT body FROM calls WHERE journal = $1 AND request = $2").bind(&key.journal);
        select
            .bind(key.request.as_str())
            .fetch_optional(&self.pool)
            .await?
            .map(|row| row.json("body"))
            .transpose()
    }
}
