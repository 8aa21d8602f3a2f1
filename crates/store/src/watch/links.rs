//! What depends on what.

use hivewright_core::text::word;
use serde::Serialize;

use super::Change;
use crate::sql::query;
use crate::{Result, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    After,
    StepOf,
    Reads,
    Writes,
}

/// A link to a workflow or a data set.
pub type Link = (LinkKind, String);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// What a workflow waits for: those it comes after, its steps, and the writers of what it reads.
    Upstream,
    Downstream,
}

impl Change {
    /// Replaces the links of a stored workflow.
    pub async fn put_links(&mut self, workflow: &str, links: impl IntoIterator<Item = &Link>) -> Result<()> {
        query("DELETE FROM watch_links WHERE workflow = $1").bind(workflow).execute(&mut self.0.tx).await?;
        for (kind, target) in links {
            let insert = query("INSERT INTO watch_links (workflow, kind, target) VALUES ($1, $2, $3)");
            insert.bind(workflow).bind(word(kind)).bind(target).execute(&mut self.0.tx).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Up to `limit` workflows that are one link away, by name.
    pub async fn neighbours(&self, workflow: &str, direction: Direction, limit: u32) -> Result<Vec<String>> {
        let [outward, inward, own, theirs] = match direction {
            Direction::Upstream => ["after", "step_of", "reads", "writes"],
            Direction::Downstream => ["step_of", "after", "writes", "reads"],
        };
        let select = "SELECT target FROM watch_links WHERE workflow = $1 AND kind = $2
                      UNION ALL SELECT workflow FROM watch_links WHERE target = $1 AND kind = $3
                      UNION ALL SELECT other.workflow FROM watch_links own
                                JOIN watch_links other ON other.target = own.target AND other.kind = $5
                                WHERE own.workflow = $1 AND own.kind = $4
                      LIMIT $6";
        let select = query(select).bind(workflow).bind(outward).bind(inward).bind(own).bind(theirs);
        let mut names: Vec<String> = select.bind(i64::from(limit)).fetch_texts(&mut self.pool()).await?;
        names.retain(|name| name != workflow);
        names.sort();
        names.dedup();
        Ok(names)
    }
}
