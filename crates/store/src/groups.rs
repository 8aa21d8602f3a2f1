//! Keeping each case's group and split up to date.
//!
//! Near-copies are judged against all of a skill's cases, which is too slow for each piece of feedback. So a new case
//! is only marked, and whatever reads cases next groups them all.

use hivewright_core::case::Split;
use hivewright_core::grouping::{self, Member};
use hivewright_core::text::word;

use crate::case_rows::case;
use crate::sql::{Row, query};
use crate::{Actor, Result, Store, StoreError};

/// Rows are read this many at a time, so that they are never all held twice.
const PAGE: i64 = 10_000;

/// A skill's cases, as they were read.
#[derive(Default)]
struct Snapshot {
    members: Vec<Member>,
    last_position: i64,
    ungrouped: i64,
}

impl Snapshot {
    fn add(&mut self, row: &Row) -> Result<()> {
        let placement: String = row.text("placement")?;
        let case = case(row)?;
        let split = (placement != "new").then(|| case.split());
        self.members.push(Member { case, user: row.maybe_number("user_key")?.map(|key| key as u64), split });
        self.last_position = row.number("position")?;
        self.ungrouped += i64::from(placement != "grouped");
        Ok(())
    }
}

impl Store {
    /// Groups a skill's cases, if any has changed since they last were.
    pub(crate) async fn regroup(&self, skill: &str) -> Result<()> {
        let any =
            || query("SELECT 1 FROM cases WHERE skill = $1 AND placement <> 'grouped' LIMIT 1").bind(skill);
        while any().fetch_optional(&mut self.pool()).await?.is_some() {
            if self.place(skill, self.snapshot(skill).await?).await? {
                break;
            }
        }
        Ok(())
    }

    async fn snapshot(&self, skill: &str) -> Result<Snapshot> {
        let mut snapshot = Snapshot { last_position: -1, ..Snapshot::default() };
        loop {
            let select =
                query("SELECT * FROM cases WHERE skill = $1 AND position > $2 ORDER BY position LIMIT $3");
            let rows = select
                .bind(skill)
                .bind(snapshot.last_position)
                .bind(PAGE)
                .fetch_all(&mut self.pool())
                .await?;
            rows.iter().try_for_each(|row| snapshot.add(row))?;
            if rows.len() < PAGE as usize {
                return Ok(snapshot);
            }
        }
    }

    /// False if another process has changed these cases' groups since they were read.
    async fn place(
        &self,
        skill: &str,
        Snapshot { members, last_position, ungrouped }: Snapshot,
    ) -> Result<bool> {
        let placed = tokio::task::spawn_blocking(move || (grouping::place(&members), members)).await;
        let (placements, members) = placed.map_err(|panic| StoreError::Unusable(panic.to_string()))?;
        let mut change = self.begin_audited().await?;
        let mark = "UPDATE cases SET placement = 'grouped' WHERE skill = $1 AND position <= $2 AND placement <> 'grouped'";
        if query(mark).bind(skill).bind(last_position).execute(&mut change.tx).await? != ungrouped as u64 {
            return Ok(false);
        }
        let mut no_longer_held_out = 0;
        for (Member { case, split, .. }, placement) in members.iter().zip(placements) {
            if case.placement.as_ref() != Some(&placement) {
                no_longer_held_out +=
                    usize::from(*split == Some(Split::HeldOut) && placement.split == Split::Search);
                let update = query("UPDATE cases SET group_id = $3, split = $4 WHERE skill = $1 AND id = $2");
                let update = update.bind(skill).bind(case.id().to_string()).bind(placement.group.as_str());
                update.bind(word(&placement.split)).execute(&mut change.tx).await?;
            }
        }
        if no_longer_held_out > 0 {
            let reason =
                format!("{no_longer_held_out} held-out cases are grouped with search cases, and join them");
            change.add_entry(&Actor::Queen, "cases.regroup", skill, &reason).await?;
        }
        change.finish().await?;
        Ok(true)
    }
}
