//! Each process's part of a budget's stored total.

use hivewright_core::budget::{Spend, Usd};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::spend::{MOST_COUNTED, adjust, spend};
use crate::sql::{Connection, now, query};

/// All that a process has spent, reserved or drawn ahead from one account.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) account: String,
    pub(crate) process: i64,
    /// A share is ignored once one with a higher number has been stored.
    pub(crate) serial: i64,
    pub(crate) spend: Spend,
}

pub(crate) fn countable(spend: Spend) -> Spend {
    spend - (spend - Spend { calls: MOST_COUNTED, tokens: MOST_COUNTED, usd: Usd(MOST_COUNTED) })
}

/// Stores it, and returns what all other processes have spent.
pub(crate) async fn set(connection: &mut Connection, share: &Share) -> Result<Spend> {
    change(connection, share, |_| share.spend).await
}

/// The same for a share from a journal. Its process may have gone on to use what it had drawn ahead, so that stays.
pub(crate) async fn raise(connection: &mut Connection, share: &Share) -> Result<()> {
    change(connection, share, |old| old + (share.spend - old)).await.map(drop)
}

async fn change(connection: &mut Connection, share: &Share, new: impl Fn(Spend) -> Spend) -> Result<Spend> {
    let of_share = |text| query(text).bind(&share.account).bind(share.process);
    let lock = "INSERT INTO spend_shares (account, process, serial, calls, tokens, usd, created_at)
                VALUES ($1, $2, 0, 0, 0, 0, $3)
                ON CONFLICT (account, process) DO UPDATE SET serial = spend_shares.serial RETURNING *";
    let row = of_share(lock).bind(now()).fetch_one(connection).await?;
    let old = spend(&row)?;
    let serial: i64 = row.number("serial")?;
    let new = if share.serial < serial { old } else { new(old) };
    let update = "UPDATE spend_shares SET serial = $3, calls = $4, tokens = $5, usd = $6
                  WHERE account = $1 AND process = $2";
    let update = of_share(update).bind(share.serial.max(serial)).bind(new.calls as i64);
    update.bind(new.tokens as i64).bind(new.usd.0 as i64).execute(connection).await?;
    Ok(adjust(connection, &share.account, new, old).await? - new)
}

/// What all but this process have spent, reserved or drawn ahead.
pub(crate) async fn of_others(connection: &mut Connection, account: &str, process: i64) -> Result<Spend> {
    let select = "SELECT t.calls - COALESCE(s.calls, 0) AS calls, t.tokens - COALESCE(s.tokens, 0) AS tokens,
                         t.usd - COALESCE(s.usd, 0) AS usd
                  FROM spend t LEFT JOIN spend_shares s ON s.account = t.account AND s.process = $2
                  WHERE t.account = $1";
    let row = query(select).bind(account).bind(process).fetch_optional(connection).await?;
    row.as_ref().map_or(Ok(Spend::default()), spend)
}
