//! The audit log: who changed what and why. Each row's hash covers the row before it.

use std::sync::Arc;
use std::time::Instant;

use futures::{Stream, stream};
use hivewright_core::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedMutexGuard;

use crate::process_state::ProcessState;
use crate::routes::TRUSTED_FOR;
use crate::sql::{Connection, Row, now, query};
use crate::{Cursor, Page, Result, Store};

/// What the log says where a person gave no reason.
pub const NO_REASON: &str = "no reason given";
const PAGE: i64 = 1000;
/// The beginnings of the frequent actions that touch no token, live version or canary. Any other is taken to.
const BESIDE_ROUTES: [&str; 6] = ["task", "episode.", "cases.", "action.", "incident.", "workflow."];

/// Who makes a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Person(String),
    Scout,
    Worker,
    Worm,
    Queen,
    Meta,
    Supervisor,
}

impl Actor {
    /// People have a prefix, so that none can pass for a role.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Person(name) => format!("user:{name}"),
            Self::Scout => "scout".to_owned(),
            Self::Worker => "worker".to_owned(),
            Self::Worm => "worm".to_owned(),
            Self::Queen => "queen".to_owned(),
            Self::Meta => "meta".to_owned(),
            Self::Supervisor => "supervisor".to_owned(),
        }
    }
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct AuditEntry {
    pub seq: u64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub subject: String,
    pub reason: String,
    pub hash: Digest,
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Verification {
    pub valid: bool,
    /// Rows that were found intact.
    pub entries: u64,
    /// The last intact row's hash. A copy kept elsewhere shows whether the whole chain was ever rewritten.
    pub head: Digest,
    /// The first row that was edited, removed or added by hand.
    pub broken_at: Option<u64>,
}

pub(crate) fn entry(row: &Row) -> Result<AuditEntry> {
    Ok(AuditEntry {
        seq: row.number("seq")?,
        at: row.time("at")?,
        actor: row.text("actor")?,
        action: row.text("action")?,
        subject: row.text("subject")?,
        reason: row.text("reason")?,
        hash: row.text("hash")?,
    })
}

fn chain_hash(previous: &Digest, seq: u64, at: i64, fields: [&str; 4]) -> Digest {
    Digest::of_parts([previous.as_str(), &seq.to_string(), &at.to_string()].into_iter().chain(fields))
}

/// A transaction that locks the head of the audit chain, so that what it reads stays true until it commits.
pub(crate) struct AuditedTransaction {
    pub(crate) tx: Connection,
    /// The length of the log.
    pub(crate) seq: u64,
    head: Digest,
    /// As it was at the start.
    revision: i64,
    changes_routes: bool,
    process: Arc<ProcessState>,
    _lock: OwnedMutexGuard<()>,
}

impl AuditedTransaction {
    /// Adds the change's audit row, and commits both.
    pub(crate) async fn commit(
        mut self,
        actor: &Actor,
        action: &str,
        subject: &str,
        reason: &str,
    ) -> Result<()> {
        self.add_entry(actor, action, subject, reason).await?;
        self.finish().await
    }

    /// Commits a change whose audit rows, if it needs any, have been added.
    pub(crate) async fn finish(self) -> Result<()> {
        let Self { tx, _lock, changes_routes, process, .. } = self;
        // On SQLite the next change need not wait for this one's sync, and may share it.
        let lock = matches!(tx, Connection::Postgres(_)).then_some(_lock);
        tx.commit().await?;
        drop(lock);
        if changes_routes {
            process.routing.lock().changed_at = Some(Instant::now());
            tokio::time::sleep(TRUSTED_FOR).await;
        }
        Ok(())
    }

    /// Adds an audit row, for a change that has several.
    pub(crate) async fn add_entry(
        &mut self,
        actor: &Actor,
        action: &str,
        subject: &str,
        reason: &str,
    ) -> Result<()> {
        let seq = self.seq + 1;
        let at = now();
        let actor = actor.name();
        let hash = chain_hash(&self.head, seq, at, [&actor, action, subject, reason]);
        let insert = "INSERT INTO audit (seq, at, actor, action, subject, reason, hash)
                      VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let insert = query(insert).bind(seq as i64).bind(at);
        insert
            .bind(actor)
            .bind(action)
            .bind(subject)
            .bind(reason)
            .bind(hash.as_str())
            .execute(&mut self.tx)
            .await?;
        let is_beside_routes = BESIDE_ROUTES.iter().any(|beginning| action.starts_with(beginning));
        let advance = "UPDATE audit_head SET seq = $1, hash = $2, routing = COALESCE($3, routing)
                       RETURNING (SELECT number FROM revision)";
        let advance = query(advance).bind(seq as i64).bind(hash.as_str());
        let revision =
            advance.bind((!is_beside_routes).then_some(seq as i64)).fetch_number(&mut self.tx).await?;
        self.changes_routes |= !is_beside_routes || revision != self.revision;
        self.seq = seq;
        self.head = hash;
        Ok(())
    }
}

impl Store {
    pub(crate) async fn begin_audited(&self) -> Result<AuditedTransaction> {
        let _lock = self.process.audit_lock.clone().lock_owned().await;
        let mut tx = self.begin().await?;
        let lock =
            "UPDATE audit_head SET seq = seq RETURNING seq, hash, (SELECT number FROM revision) AS revision";
        let head = query(lock).fetch_one(&mut tx).await?;
        Ok(AuditedTransaction {
            seq: head.number("seq")?,
            head: head.text("hash")?,
            revision: head.number("revision")?,
            changes_routes: false,
            process: self.process.clone(),
            tx,
            _lock,
        })
    }

    /// The latest `limit` entries, oldest first.
    pub async fn audit(&self, limit: u32) -> Result<Vec<AuditEntry>> {
        let latest = query("SELECT * FROM audit ORDER BY seq DESC LIMIT $1").bind(i64::from(limit));
        latest.fetch_all(&mut self.pool()).await?.iter().rev().map(entry).collect()
    }

    /// Up to `limit` entries that follow entry `seq`. They are numbered as they commit, so a reader misses none.
    pub async fn audit_after(&self, seq: u64, limit: u32) -> Result<Vec<AuditEntry>> {
        let select =
            query("SELECT * FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2").bind(seq.min(1 << 62) as i64);
        select.bind(i64::from(limit)).fetch_all(&mut self.pool()).await?.iter().map(entry).collect()
    }

    /// The whole log as JSON Lines, oldest first, a page of lines at a time.
    pub fn audit_lines(self) -> impl Stream<Item = Result<String>> {
        stream::try_unfold((self, 0), async |(store, seq)| {
            let entries = store.audit_after(seq, PAGE as u32).await?;
            let lines = entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect();
            Ok(entries.last().map(|last| (lines, (store, last.seq))))
        })
    }

    /// Entries, newest first.
    pub async fn audit_page(&self, after: Option<Cursor>, limit: u32) -> Result<Page<AuditEntry>> {
        let select = query("SELECT * FROM audit WHERE seq < $1 ORDER BY seq DESC LIMIT $2");
        let select = select.bind(Cursor::or_newest(after).number).bind(i64::from(limit) + 1);
        Page::of(&select.fetch_all(&mut self.pool()).await?, limit, ["seq", "action"], entry)
    }

    pub async fn verify_audit(&self) -> Result<Verification> {
        // One statement reads both, so that a change made meanwhile is not taken for a forged row.
        let end = "SELECT seq, hash, (SELECT COALESCE(MAX(seq), 0) FROM audit) AS last FROM audit_head";
        let end = query(end).fetch_one(&mut self.pool()).await?;
        let length: u64 = end.number("seq")?;
        let last: i64 = end.number("last")?;
        let mut entries = 0;
        let mut head = Digest::from(String::new());
        let mut after = i64::MIN;
        let mut intact = true;
        while intact {
            let page = query("SELECT * FROM audit WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3");
            let page = page.bind(after).bind(last).bind(PAGE).fetch_all(&mut self.pool()).await?;
            let Some(final_row) = page.last() else { break };
            after = final_row.number("seq")?;
            for row in &page {
                let verified = verified_hash(&head, entries + 1, row).ok().flatten();
                match verified.filter(|_| intact && entries < length) {
                    Some(hash) => {
                        entries += 1;
                        head = hash;
                    }
                    None => intact = false,
                }
            }
        }
        let valid = intact && entries == length && head == end.text("hash")?;
        Ok(Verification { valid, entries, head, broken_at: (!valid).then_some(entries + 1) })
    }
}

/// The row's hash, if it is the one that should follow `previous`.
fn verified_hash(previous: &Digest, seq: u64, row: &Row) -> Result<Option<Digest>> {
    let actor: String = row.text("actor")?;
    let action: String = row.text("action")?;
    let subject: String = row.text("subject")?;
    let reason: String = row.text("reason")?;
    let hash = chain_hash(previous, seq, row.number("at")?, [&actor, &action, &subject, &reason]);
    Ok((row.number::<u64>("seq")? == seq && hash == row.text("hash")?).then_some(hash))
}
