//! Keeping this process's copy of the [`Routes`] up to date, with one small read for any number of requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crate::availability::bounded;
use crate::records::{token, version};
use crate::routes::{CanaryRoute, Route, Routes, TRUSTED_FOR, Tables};
use crate::sql::{Row, query};
use crate::{Access, Result, Store, StoreError};

fn route(row: &Row) -> Result<Route> {
    let canary = |rollout| -> Result<_> {
        Ok(CanaryRoute {
            rollout,
            candidate: row.text("canary")?,
            digest: row.text("canary_digest")?,
            widenings: row.number("widenings")?,
        })
    };
    Ok(Route {
        live: version(row)?,
        canary: row.maybe_text("rollout")?.map(canary).transpose()?,
        is_archived: row.number::<i64>("archived")? == 1,
    })
}

impl Store {
    /// They include every change that had been reported done when this was called.
    pub async fn routes(&self) -> Result<Routes> {
        match self.trusted_routes(Instant::now()) {
            Some((routes, _)) => Ok(routes),
            None => Box::pin(bounded(self.read_routes_in_turn())).await,
        }
    }

    /// The same, or the last that were read while the store is out.
    pub async fn last_known_routes(&self) -> Result<Routes> {
        let read = match self.trusted_routes(Instant::now()) {
            Some((routes, read_at)) if read_at.elapsed() < TRUSTED_FOR / 2 => return Ok(routes),
            // One request reads them early, so that the others need not wait when they lapse.
            Some((routes, _)) => match self.process.routing_read.try_lock() {
                Ok(_turn) => Box::pin(self.promptly(Access::Read, self.read_routes())).await,
                Err(_) => return Ok(routes),
            },
            None => Box::pin(self.promptly(Access::Read, self.read_routes_in_turn())).await,
        };
        match read {
            Err(outage @ StoreError::Database(_)) => self.routes_as_last_read().ok_or(outage),
            read => read,
        }
    }

    fn routes_as_last_read(&self) -> Option<Routes> {
        self.process.routing.lock().last.as_ref().map(|(routes, _)| routes.clone())
    }

    fn trusted_routes(&self, at: Instant) -> Option<(Routes, Instant)> {
        let known = self.process.routing.lock();
        let is_trusted = |read_at: Instant| at < read_at + TRUSTED_FOR && known.changed_at < Some(read_at);
        known.last.as_ref().filter(|(_, read_at)| is_trusted(*read_at)).cloned()
    }

    async fn read_routes_in_turn(&self) -> Result<Routes> {
        let asked_at = Instant::now();
        let _turn = self.process.routing_read.lock().await;
        match self.trusted_routes(asked_at) {
            Some((routes, _)) => Ok(routes),
            None => self.read_routes().await,
        }
    }

    async fn read_routes(&self) -> Result<Routes> {
        let read_at = Instant::now();
        let head = query("SELECT routing, (SELECT number FROM revision) AS revision FROM audit_head");
        let head = head.fetch_one(&mut self.pool()).await?;
        let seq = head.number("routing")?;
        let tables = match self.routes_as_last_read().filter(|known| known.tables.seq == seq) {
            Some(known) => known.tables,
            None => Arc::new(self.read_tables(seq).await?),
        };
        let routes = Routes { revision: head.number("revision")?, tables };
        self.process.routing.lock().last = Some((routes.clone(), read_at));
        Ok(routes)
    }

    async fn read_tables(&self, seq: i64) -> Result<Tables> {
        let mut tables = Tables { seq, tokens: HashMap::new(), skills: HashMap::new() };
        for row in query("SELECT * FROM tokens WHERE revoked_at IS NULL").fetch_all(&mut self.pool()).await? {
            tables.tokens.insert(row.text("hash")?, token(&row)?);
        }
        let select = "SELECT named.name AS named, v.*, s.archived,
                             r.id AS rollout, r.widenings, c.id AS canary, c.digest AS canary_digest
                      FROM skills named
                      JOIN skills s ON s.name = COALESCE(named.renamed_to, named.name)
                      JOIN versions v ON v.skill = s.name AND v.number = s.live_version
                      LEFT JOIN rollouts r ON r.skill = s.name AND r.version = 0 AND r.phase <> 'ended'
                                          AND r.phase = 'canary' AND r.base_version = s.live_version
                      LEFT JOIN candidates c ON c.id = r.candidate_id";
        for row in query(select).fetch_all(&mut self.pool()).await? {
            tables.skills.insert(row.text("named")?, Arc::new(route(&row)?));
        }
        Ok(tables)
    }
}
