//! The search index: FTS5 on SQLite and a GIN index on PostgreSQL, both over terms that `core::search` makes.
//!
//! An entry's name is its list, a slash and its row's key. Its filters are terms too, so one lookup applies them all.

use hivewright_core::search::{self, Sought};

use super::kinds::{ALL, Description, List};
use super::{ListQuery, Listing, counting};
use crate::sql::{Connection, Query, Row, composed, placeholders, query};
use crate::{Cursor, Result, Store};

/// A search first reads this many changes, which are all of them unless the index is far behind.
const READ_FIRST: u32 = 200;

fn filter_term(list: &List, filter: &str, value: &str) -> String {
    search::exact(&format!("{}/{filter}/{value}", list.name))
}

fn terms(list: &List, Description { filters, texts }: Description) -> String {
    let mut terms = search::terms(texts.iter().map(String::as_str));
    terms.extend(filters.iter().map(|(filter, value)| filter_term(list, filter, value)));
    terms.push(search::exact(list.name));
    terms.join(" ")
}

/// The row that an entry stands for, if that is still there.
async fn row_of(connection: &mut Connection, name: &str) -> Result<Option<(&'static List, Row)>> {
    let (list, key) = name.split_once('/').unwrap_or_default();
    let Some(list) = ALL.into_iter().find(|known| known.name == list) else { return Ok(None) };
    let select = composed(format!("SELECT * FROM {} WHERE {}", list.table, list.by_key)).bind(key);
    Ok(select.fetch_optional(connection).await?.map(|row| (list, row)))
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
        let take = "DELETE FROM search_queue WHERE number IN (
                        SELECT number FROM search_queue ORDER BY number LIMIT $1 {lock or skip}) RETURNING number, name";
        let taken = query(take).bind(i64::from(most)).fetch_all(&mut tx).await?;
        let numbered = |row: &Row| Ok((row.number("number")?, row.text("name")?));
        let mut taken: Vec<(i64, String)> = taken.iter().map(numbered).collect::<Result<_>>()?;
        taken.sort();
        let mut entries = Vec::new();
        for (_, name) in taken {
            match row_of(&mut tx, &name).await?.map(|(list, row)| (list, (list.describe)(&row))) {
                Some((list, Ok(description))) => entries.push([name, terms(list, description)]),
                // One row that cannot be read must not hold up all the others.
                Some((_, Err(error))) => tracing::warn!("{name} is left out of the search index: {error}"),
                None => drop(
                    query("DELETE FROM search_entries WHERE name = $1").bind(name).execute(&mut tx).await?,
                ),
            }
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
        Ok(query("SELECT 1 FROM search_queue LIMIT 1").fetch_optional(&mut self.pool()).await?.is_some())
    }

    /// The matches that were stored last come first.
    pub(super) async fn search(&self, list: &List, asked: &ListQuery) -> Result<Listing<Row>> {
        // A store that cannot be written can still be searched.
        let is_behind = self.update_search_index(READ_FIRST).await.unwrap_or(true);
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
        let mut rows = Vec::new();
        for entry in shown {
            rows.extend(row_of(&mut self.pool(), &entry.text::<String>("name")?).await?.map(|(_, row)| row));
        }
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
