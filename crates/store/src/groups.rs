//! Keeping each case's group and split up to date.
//!
//! Near-copies are judged against all of a skill's cases, which is too slow for each piece of feedback. So a new case
//! is only marked, and whatever reads cases next groups them all.

use std::collections::HashSet;

use hivewright_core::case::{Placement, Split};
use hivewright_core::grouping::{self, Member};
use hivewright_core::text::word;

use crate::batches::{Batches, ROWS_AT_ONCE};
use crate::sql::{Connection, query};
use crate::{Actor, Result, Store, StoreError, case_rows};

/// Rows are read this many at a time, so that they are never all held twice.
const PAGE: i64 = 10_000;

/// A skill's cases, as they were read.
#[derive(Default)]
struct Snapshot {
    members: Vec<Member>,
    /// Of each member: its position, and whether it was waiting to be grouped.
    rows: Vec<(i64, bool)>,
}

/// What is to be written for a run of cases.
struct Update<'a> {
    positions: [i64; 2],
    ungrouped: usize,
    moves: Vec<(&'a Member, &'a Placement)>,
}

impl Snapshot {
    /// Those with ungrouped cases come last, so that an interrupted job is taken up again.
    fn updates<'a>(&'a self, placements: &'a [Placement]) -> Vec<Update<'a>> {
        let runs = self.rows.chunks(ROWS_AT_ONCE).zip(self.members.chunks(ROWS_AT_ONCE));
        let updates = runs.zip(placements.chunks(ROWS_AT_ONCE)).map(|((rows, members), placements)| Update {
            positions: [rows[0].0, rows[rows.len() - 1].0],
            ungrouped: rows.iter().filter(|(_, is_ungrouped)| *is_ungrouped).count(),
            moves: members
                .iter()
                .zip(placements)
                .filter(|(member, new)| member.case.placement.as_ref() != Some(new))
                .collect(),
        });
        let mut updates = Vec::from_iter(updates.filter(|update| update.ungrouped + update.moves.len() > 0));
        updates.sort_by_key(|update| update.ungrouped > 0);
        updates
    }
}

impl Update<'_> {
    /// False if another process has changed these cases since they were read.
    async fn write(&self, connection: &mut Connection, skill: &str) -> Result<bool> {
        let mark = "UPDATE cases SET placement = 'grouped'
                    WHERE skill = $1 AND position BETWEEN $2 AND $3 AND placement <> 'grouped'";
        let mark = query(mark).bind(skill).bind(self.positions[0]).bind(self.positions[1]);
        if mark.execute(connection).await? != self.ungrouped as u64 {
            return Ok(false);
        }
        for (Member { case, .. }, placement) in &self.moves {
            let update =
                "UPDATE cases SET group_id = $3, split = $4 WHERE skill = $1 AND id = $2 AND split = $5";
            let update = query(update).bind(skill).bind(case.id().to_string()).bind(placement.group.as_str());
            if update.bind(word(&placement.split)).bind(word(&case.split())).execute(connection).await? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn no_longer_held_out(&self) -> usize {
        let leaves = |(member, new): &&(&Member, &Placement)| {
            member.split == Some(Split::HeldOut) && new.split == Split::Search
        };
        self.moves.iter().filter(leaves).count()
    }
}

impl Store {
    /// Groups a skill's cases, if any has changed since they last were.
    pub(crate) async fn regroup(&self, skill: &str) -> Result<()> {
        self.finish_imports(skill).await?;
        let any =
            query("SELECT 1 FROM cases WHERE skill = $1 AND placement <> 'grouped' LIMIT 1").bind(skill);
        let mut is_done = any.fetch_optional(&mut self.pool()).await?.is_none();
        // A try that gives up may have written stale groups already, so another must follow even if nothing is marked.
        while !is_done {
            is_done = self.place(skill, self.snapshot(skill).await?).await?;
        }
        Ok(())
    }

    /// For each of `new`, whether it would be in one group with a case that is held out.
    pub(crate) async fn are_related_to_held_out(&self, skill: &str, new: Vec<Member>) -> Result<Vec<bool>> {
        self.regroup(skill).await?;
        let mut members = self.snapshot(skill).await?.members;
        let known = members.len();
        members.extend(new);
        let related = tokio::task::spawn_blocking(move || {
            let placements = grouping::place(&members);
            let held_out =
                members.iter().zip(&placements).filter(|(member, _)| member.split == Some(Split::HeldOut));
            let groups = HashSet::<_>::from_iter(held_out.map(|(_, placement)| &placement.group));
            placements[known..].iter().map(|placement| groups.contains(&placement.group)).collect()
        });
        related.await.map_err(|panic| StoreError::Unusable(panic.to_string()))
    }

    async fn snapshot(&self, skill: &str) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        loop {
            let select =
                query("SELECT * FROM cases WHERE skill = $1 AND position > $2 ORDER BY position LIMIT $3");
            let after = snapshot.rows.last().map_or(-1, |(position, _)| *position);
            let rows = select.bind(skill).bind(after).bind(PAGE).fetch_all(&mut self.pool()).await?;
            for row in &rows {
                let placement: String = row.text("placement")?;
                let case = case_rows::case(&mut self.pool(), row).await?;
                let split = (placement != "new").then(|| case.split());
                let user = row.maybe_number("user_key")?.map(|key| key as u64);
                snapshot.members.push(Member { case, user, split });
                snapshot.rows.push((row.number("position")?, placement != "grouped"));
            }
            if rows.len() < PAGE as usize {
                return Ok(snapshot);
            }
        }
    }

    /// False if another process has changed these cases' groups since they were read.
    async fn place(&self, skill: &str, snapshot: Snapshot) -> Result<bool> {
        let placed =
            tokio::task::spawn_blocking(move || (grouping::place(&snapshot.members), snapshot)).await;
        let (placements, snapshot) = placed.map_err(|panic| StoreError::Unusable(panic.to_string()))?;
        let mut batches = Batches::of(self);
        for update in snapshot.updates(&placements) {
            let mut change = batches.next().await?;
            if !update.write(&mut change.tx, skill).await? {
                return Ok(false);
            }
            if let count @ 1.. = update.no_longer_held_out() {
                let reason = format!("{count} held-out cases are grouped with search cases, and join them");
                change.add_entry(&Actor::Queen, "cases.regroup", skill, &reason).await?;
            }
            change.finish().await?;
        }
        Ok(true)
    }
}
