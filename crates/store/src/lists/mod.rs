//! Lists that page, count, filter and search, all in the same way.
//!
//! A list is read from its own table while one of that table's indexes serves the filter. Words, and any other filters,
//! go through the search index.

mod index;
mod kinds;

use hivewright_core::case::Case;
use hivewright_core::task::Task;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::kinds::{AUDIT, CANDIDATES, CASES, INCIDENTS, List, Lookup, TASKS, WORKFLOWS};
use crate::sql::{Query, Row, composed, query};
use crate::{AuditEntry, Candidate, Cursor, Result, Store, audit, candidates, case_rows, page, tasks};

/// Counting stops here, so that it takes no longer in a large store.
const MOST_COUNTED: u64 = 10_000;
/// A list groups no more cases than this before it shows their sides. Otherwise a new case shows its likely side.
const MOST_REGROUPED: i64 = 10_000;

#[derive(Debug, Clone)]
pub struct ListQuery {
    /// Words that must all be there.
    pub text: String,
    /// Names and values, such as `skill` and `triage`.
    pub filters: Vec<(&'static str, String)>,
    pub after: Option<Cursor>,
    pub limit: u32,
}

#[derive(Debug, Clone, Serialize)]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
    /// How many match, on all pages.
    pub total: u64,
    /// More match than were counted.
    pub has_more: bool,
    /// The search index has yet to read some changes, so matches may be missing.
    pub is_behind: bool,
}

impl<T> Listing<T> {
    pub fn with<U>(self, items: Vec<U>) -> Listing<U> {
        let Self { next, total, has_more, is_behind, .. } = self;
        Listing { items, next, total, has_more, is_behind }
    }
}

impl Listing<Row> {
    fn counted(items: Vec<Row>, next: Option<String>, count: i64, is_behind: bool) -> Self {
        let count = count as u64;
        Self { items, next, total: count.min(MOST_COUNTED), has_more: count > MOST_COUNTED, is_behind }
    }

    fn read<T>(self, item: impl Fn(&Row) -> Result<T>) -> Result<Listing<T>> {
        let items = self.items.iter().map(item).collect::<Result<_>>()?;
        Ok(self.with(items))
    }
}

impl Store {
    /// By `skill` and `status`.
    pub async fn list_tasks(&self, asked: &ListQuery) -> Result<Listing<Task>> {
        let rows = self.list(&TASKS, asked).await?;
        let mut items = Vec::new();
        for row in &rows.items {
            items.push(tasks::task(&mut self.pool(), row).await?);
        }
        Ok(rows.with(items))
    }

    /// By `side` and `source`.
    pub async fn list_cases(&self, skill: &str, asked: &ListQuery) -> Result<Listing<Case>> {
        let last = query("SELECT COALESCE(MAX(position), 0) FROM cases WHERE skill = $1").bind(skill);
        if last.fetch_number(&mut self.pool()).await? <= MOST_REGROUPED {
            self.regroup(skill).await?;
        }
        let mut asked = asked.clone();
        asked.filters.push(("skill", skill.to_owned()));
        let rows = self.list(&CASES, &asked).await?;
        let items = case_rows::cases(&mut self.pool(), &rows.items).await?;
        Ok(rows.with(items))
    }

    /// By `skill` and `status`.
    pub async fn list_candidates(&self, asked: &ListQuery) -> Result<Listing<Candidate>> {
        self.list(&CANDIDATES, asked).await?.read(candidates::candidate)
    }

    /// By `kind`, which is what an action's name begins with.
    pub async fn list_audit(&self, asked: &ListQuery) -> Result<Listing<AuditEntry>> {
        self.list(&AUDIT, asked).await?.read(audit::entry)
    }

    /// By `status`, which is `open` or `resolved`, and `kind`.
    pub async fn list_incidents<T: DeserializeOwned>(&self, asked: &ListQuery) -> Result<Listing<T>> {
        self.list(&INCIDENTS, asked).await?.read(|row| row.json("body"))
    }

    /// By `status`, which is its health.
    pub async fn list_workflows<T: DeserializeOwned>(&self, asked: &ListQuery) -> Result<Listing<T>> {
        self.list(&WORKFLOWS, asked).await?.read(|row| row.json("body"))
    }

    async fn list(&self, list: &List, asked: &ListQuery) -> Result<Listing<Row>> {
        let (filter, value) = match &asked.filters[..] {
            [] => ("", ""),
            [(filter, value)] => (*filter, value.as_str()),
            _ => return self.search(list, asked).await,
        };
        match list.lookups.iter().find(|lookup| lookup.filter == filter) {
            Some(lookup) if asked.text.trim().is_empty() => self.look_up(list, lookup, value, asked).await,
            _ => self.search(list, asked).await,
        }
    }

    async fn look_up(
        &self,
        list: &List,
        lookup: &Lookup,
        value: &str,
        asked: &ListQuery,
    ) -> Result<Listing<Row>> {
        let List { table, id, .. } = list;
        let Lookup { condition, order, .. } = lookup;
        let after = Cursor::or_newest(asked.after.clone());
        let select = composed(format!(
            "SELECT *, {order} AS list_order, {id} AS list_id FROM {table}
             WHERE {condition} AND {order} <= $2 AND ({order} < $2 OR {id} < $3)
             ORDER BY {order} DESC, {id} DESC LIMIT $4"
        ));
        let select = select.bind(value).bind(after.number).bind(after.id).bind(i64::from(asked.limit) + 1);
        let mut rows = select.fetch_all(&mut self.pool()).await?;
        let (_, next) = page::split(&rows, asked.limit, ["list_order", "list_id"])?;
        rows.truncate(asked.limit as usize);
        let count = counting(&format!("{table} WHERE {condition}")).bind(value);
        Ok(Listing::counted(rows, next, count.fetch_number(&mut self.pool()).await?, false))
    }
}

fn counting(rows: &str) -> Query {
    composed(format!("SELECT COUNT(*) FROM (SELECT 1 FROM {rows} LIMIT {}) AS counted", MOST_COUNTED + 1))
}
