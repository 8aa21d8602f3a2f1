//! The search index: FTS5 on SQLite and a GIN index on PostgreSQL, both over terms that `core::search` makes.
//!
//! An entry's name is its list, a slash and its row's key. Its filters are terms too, so one lookup applies them all.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;

use hivewright_core::search::{self, Sought};

use super::kinds::{ALL, Description, List};
use super::{ListQuery, Listing, counting};
use crate::sql::{Connection, Query, Row, composed, placeholders, query};
use crate::{Cursor, Result, Store};

/// A search first reads this many changes, which are all of them unless the index is far behind.
const READ_FIRST: u32 = 200;
/// Rows to a statement. They are few since each may be large, and always as many, so that it is prepared only once.
const READ_AT_ONCE: usize = 10;
/// A transaction takes no more rows once it has this many bytes of terms, since other writers wait for it.
const TERMS_AT_ONCE: usize = 128 << 10;

fn filter_term(list: &List, filter: &str, value: &str) -> String {
    search::exact(&format!("{}/{filter}/{value}", list.name))
}

fn terms(list: &List, Description { filters, texts }: Description) -> String {
    let mut terms = search::terms(texts.iter().map(String::as_str));
    terms.extend(filters.iter().map(|(filter, value)| filter_term(list, filter, value)));
    terms.push(search::exact(list.name));
    terms.join(" ")
}

/// The rows that these entries stand for, by name. Those that are gone are left out.
async fn rows_of(
    connection: &mut Connection,
    names: &[String],
) -> Result<HashMap<String, (&'static List, Row)>> {
    let mut found = HashMap::new();
    for list in ALL {
        let keys =
            Vec::from_iter(names.iter().filter_map(|name| name.strip_prefix(list.name)?.strip_prefix('/')));
        for keys in keys.chunks(READ_AT_ONCE) {
            let values = Vec::from_iter((1..=READ_AT_ONCE).map(|number| format!("(${number})"))).join(", ");
            let select = composed(format!(
                "SELECT * FROM (SELECT column1 AS sought FROM (VALUES {values}) AS given) AS keys CROSS JOIN {} WHERE {}",
                list.table, list.by_key
            ));
            let select =
                (0..READ_AT_ONCE).fold(select, |select, place| select.bind(keys.get(place).copied()));
            for row in select.fetch_all(connection).await? {
                found.insert(format!("{}/{}", list.name, row.text::<String>("sought")?), (list, row));
            }
        }
    }
    Ok(found)
}

/// Takes the names of up to `most` changed rows off the queue, the oldest first.
async fn take_queued(tx: &mut Connection, most: usize) -> Result<Vec<String>> {
    let take = "DELETE FROM search_queue WHERE number IN (
                    SELECT number FROM search_queue ORDER BY number LIMIT $1 {lock or skip}) RETURNING number, name";
    let taken = query(take).bind(most as i64).fetch_all(tx).await?;
    let numbered = |row: &Row| Ok((row.number("number")?, row.text("name")?));
    Ok(taken.iter().map(numbered).collect::<Result<BTreeMap<i64, String>>>()?.into_values().collect())
}

/// The name and terms of each of these that still has a row. The others leave the index.
async fn entries_for(tx: &mut Connection, names: Vec<String>) -> Result<Vec<[String; 2]>> {
    let mut rows = rows_of(tx, &names).await?;
    let mut entries = Vec::new();
    for name in names {
        match rows.remove(&name).map(|(list, row)| (list, (list.describe)(&row))) {
            Some((list, Ok(description))) => entries.push([name, terms(list, description)]),
            // One row that cannot be read must not hold up all the others.
            Some((_, Err(error))) => tracing::warn!("{name} is left out of the search index: {error}"),
            None => drop(query("DELETE FROM search_entries WHERE name = $1").bind(name).execute(tx).await?),
        }
    }
    Ok(entries)
}

/// How each database is asked for the entries that have all of some terms.
struct Dialect {
    matching: &'static str,
    number: &'static str,
    quote: char,
    prefix: &'static str,
    and: &'static str,
}

const SQLITE: Dialect = Dialect {
    matching: "search_terms WHERE search_terms MATCH $1",
    number: "rowid",
    quote: '"',
    prefix: "*",
    and: " AND ",
};
const POSTGRES: Dialect = Dialect {
    matching: "search_entries WHERE vector @@ CAST($1 AS TSQUERY)",
    number: "number",
    quote: '\'',
    prefix: ":*",
    and: " & ",
};

impl Dialect {
    fn all_of(&self, sought: impl Iterator<Item = Sought>) -> String {
        let Self { quote, prefix, and, .. } = *self;
        let written =
            sought.map(|it| format!("{quote}{}{quote}{}", it.term, if it.is_prefix { prefix } else { "" }));
        Vec::from_iter(written).join(and)
    }
}

impl Store {
    /// Reads up to `most` of the rows that have changed into the index, and says whether more are waiting.
    pub async fn update_search_index(&self, most: u32) -> Result<bool> {
        if !self.is_search_behind().await? {
            return Ok(false);
        }
        let mut tx = self.begin().await?;
        let mut entries: Vec<[String; 2]> = Vec::new();
        let mut left = most as usize;
        while left > 0 && entries.iter().map(|[_, terms]| terms.len()).sum::<usize>() < TERMS_AT_ONCE {
            let asked = left.min(READ_AT_ONCE);
            let names = take_queued(&mut tx, asked).await?;
            left = if names.len() < asked { 0 } else { left - asked };
            entries.extend(entries_for(&mut tx, names).await?);
        }
        if !entries.is_empty() {
            // In one statement, since FTS5 writes a segment for each.
            let rows =
                Vec::from_iter((0..entries.len()).map(|row| placeholders(2 * row + 1, 2))).join("), (");
            let upsert = composed(format!(
                "INSERT INTO search_entries (name, terms) VALUES ({rows})
                 ON CONFLICT (name) DO UPDATE SET terms = excluded.terms WHERE search_entries.terms <> excluded.terms"
            ));
            entries.into_iter().flatten().fold(upsert, Query::bind).execute(&mut tx).await?;
        }
        tx.commit().await?;
        self.is_search_behind().await
    }

    async fn is_search_behind(&self) -> Result<bool> {
        let first = query("SELECT 1 FROM search_queue LIMIT 1").fetch_optional(&mut self.pool()).await?;
        self.process.is_search_awaited.fetch_and(first.is_some(), Ordering::Relaxed);
        Ok(first.is_some())
    }

    /// Whether a search in this process has found the index behind, and it has not caught up since.
    pub fn is_search_awaited(&self) -> bool {
        self.process.is_search_awaited.load(Ordering::Relaxed)
    }

    /// The matches that were stored last come first.
    pub(super) async fn search(&self, list: &List, asked: &ListQuery) -> Result<Listing<Row>> {
        // A store that cannot be written can still be searched.
        let is_behind = self.update_search_index(READ_FIRST).await.unwrap_or(true);
        self.process.is_search_awaited.store(is_behind, Ordering::Relaxed);
        let words = search::sought(&asked.text);
        if words.is_empty() && !asked.text.trim().is_empty() {
            return Ok(Listing::counted(Vec::new(), None, 0, false));
        }
        let mut exact =
            Vec::from_iter(asked.filters.iter().map(|(filter, value)| filter_term(list, filter, value)));
        if exact.is_empty() {
            exact.push(search::exact(list.name));
        }
        let dialect = if self.is_shared() { POSTGRES } else { SQLITE };
        let sought = words.into_iter().chain(exact.into_iter().map(|term| Sought { term, is_prefix: false }));
        let sought = dialect.all_of(sought);
        let Dialect { matching, number, .. } = dialect;
        let select = composed(format!(
            "SELECT number, name FROM search_entries WHERE number IN (
                 SELECT {number} FROM {matching} AND {number} < $2 ORDER BY {number} DESC LIMIT $3)
             ORDER BY number DESC"
        ));
        let before = Cursor::or_newest(asked.after.clone()).number;
        let select = select.bind(&sought).bind(before).bind(i64::from(asked.limit) + 1);
        let found = select.fetch_all(&mut self.pool()).await?;
        let (shown, rest) = found.split_at(found.len().min(asked.limit as usize));
        let names: Vec<String> = shown.iter().map(|entry| entry.text("name")).collect::<Result<_>>()?;
        let mut by_name = rows_of(&mut self.pool(), &names).await?;
        let rows = Vec::from_iter(names.iter().filter_map(|name| Some(by_name.remove(name)?.1)));
        let last = shown
            .last()
            .filter(|_| !rest.is_empty())
            .map(|entry| entry.number::<i64>("number"))
            .transpose()?;
        let count = match (&asked.after, last) {
            (None, None) => rows.len() as i64,
            _ => counting(matching).bind(sought).fetch_all(&mut self.pool()).await?[0].number(0)?,
        };
        Ok(Listing::counted(rows, last.map(|number| format!("{number}.")), count, is_behind))
    }
}
