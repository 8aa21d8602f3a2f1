//! Pieces of one process's work that it offers to the others.

use hivewright_core::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sql::{now, query};
use crate::{Lease, Result, Store};

/// A process, and the hash of all that must be the same for another's result to stand in for its own.
#[derive(Debug, Clone)]
pub struct Peer {
    pub owner: String,
    pub terms: Digest,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Offer<T> {
    Open,
    Taken,
    Answered(T),
    /// Whoever took it gave up, or has gone.
    Dropped,
}

impl Store {
    /// Says, for the length of a lease, how many pieces at a time this process will take.
    pub async fn announce(&self, peer: &Peer, lanes: usize) -> Result<()> {
        let upsert = "INSERT INTO helpers (owner, terms, lanes, lease_until)
                      VALUES ($1, $2, $3, {clock} + $4)
                      ON CONFLICT (owner) DO UPDATE SET lanes = $3, lease_until = {clock} + $4";
        let upsert = query(upsert).bind(&peer.owner).bind(peer.terms.as_str()).bind(lanes as i64);
        upsert.bind(self.lease_micros()).write_to(self).await.map(drop)
    }

    /// How many pieces at a time the other processes will take from this one.
    pub async fn slots_elsewhere(&self, peer: &Peer) -> Result<usize> {
        let select = "SELECT CAST(COALESCE(SUM(lanes), 0) AS BIGINT) FROM helpers
                      WHERE owner <> $1 AND terms = $2 AND lease_until > {clock}";
        let select = query(select).bind(&peer.owner).bind(peer.terms.as_str());
        Ok(select.fetch_number(&mut self.pool()).await? as usize)
    }

    pub async fn make_offer(&self, id: &str, from: &Peer, piece: &impl Serialize) -> Result<()> {
        let insert = "INSERT INTO offers (id, owner, terms, state, fence, lease_until, created_at, body)
                      VALUES ($1, $2, $3, 'open', 0, 0, $4, $5)";
        let insert = query(insert).bind(id);
        let insert = insert.bind(&from.owner).bind(from.terms.as_str()).bind(now());
        insert.bind(serde_json::to_string(piece)?).write_to(self).await.map(drop)
    }

    pub async fn has_offers(&self, peer: &Peer) -> Result<bool> {
        let select =
            query("SELECT 1 FROM offers WHERE state = 'open' AND terms = $2 AND owner <> $1 LIMIT 1");
        let select = select.bind(&peer.owner).bind(peer.terms.as_str());
        Ok(select.fetch_optional(&mut self.pool()).await?.is_some())
    }

    /// Takes the oldest piece that another process has offered.
    pub async fn take_offer<T: DeserializeOwned>(&self, peer: &Peer) -> Result<Option<(Lease, T)>> {
        let take = "UPDATE offers SET state = 'taken', fence = fence + 1, lease_until = {clock} + $3
                    WHERE id = (SELECT id FROM offers WHERE state = 'open' AND terms = $2 AND owner <> $1
                                ORDER BY created_at LIMIT 1 {lock or skip})
                    RETURNING id, fence, body";
        let take = query(take).bind(&peer.owner).bind(peer.terms.as_str()).bind(self.lease_micros());
        let mut tx = self.begin_single().await?;
        let taken = take.fetch_optional(&mut tx).await?;
        tx.commit().await?;
        let Some(row) = taken else { return Ok(None) };
        let lease = Lease { table: ["offers", "id"], id: row.text("id")?, fence: row.number("fence")? };
        Ok(Some((lease, row.json("body")?)))
    }

    /// With no result, the piece goes back to the process that offered it.
    pub async fn answer_offer<T: Serialize>(&self, lease: &Lease, result: Option<&T>) -> Result<()> {
        let update = query("UPDATE offers SET state = 'answered', body = $3 WHERE id = $1 AND fence = $2");
        let update = update.bind(&lease.id).bind(lease.fence).bind(serde_json::to_string(&result)?);
        update.write_to(self).await.map(drop)
    }

    pub async fn offer<T: DeserializeOwned>(&self, id: &str) -> Result<Offer<T>> {
        let select = "SELECT state, lease_until - {clock} AS time_left,
                             CASE WHEN state = 'answered' THEN body ELSE 'null' END AS result
                      FROM offers WHERE id = $1";
        let Some(row) = query(select).bind(id).fetch_optional(&mut self.pool()).await? else {
            return Ok(Offer::Dropped);
        };
        Ok(match row.text::<String>("state")?.as_str() {
            "open" => Offer::Open,
            "taken" if row.number::<i64>("time_left")? > 0 => Offer::Taken,
            _ => row.json::<Option<T>>("result")?.map_or(Offer::Dropped, Offer::Answered),
        })
    }

    /// Takes an offer back unless somebody has taken it up, and says whether it did.
    pub async fn withdraw_offer(&self, id: &str) -> Result<bool> {
        Ok(query("DELETE FROM offers WHERE id = $1 AND state = 'open'").bind(id).write_to(self).await? > 0)
    }

    /// Whoever still holds it can no longer write.
    pub async fn close_offer(&self, id: &str) -> Result<()> {
        query("DELETE FROM offers WHERE id = $1").bind(id).write_to(self).await.map(drop)
    }
}
