//! Applying an import to the stored cases, and recording what it changed so that it can be undone.
//!
//! A large import is applied a part at a time. Its parts are all stored before it is accepted, and whatever reads the
//! skill's cases first applies those that are left. So only their count ever shows it half done, even if its process is
//! killed.

use hivewright_core::ImportId;
use hivewright_core::case::Case;
use hivewright_core::text::word;
use serde::{Deserialize, Serialize};

use crate::audit::AuditedTransaction;
use crate::batches::Batches;
use crate::case_writes::{self, Source};
use crate::sql::{Connection, Row, query};
use crate::{Actor, Result, Store, case_rows, retractions};

/// Who made an import, and what it has changed so far.
#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) actor: Actor,
    /// Names the file.
    pub(crate) origin: String,
    pub(crate) imported: usize,
    pub(crate) updated: usize,
}

/// An import that has been accepted, as one transaction finds it.
pub(crate) struct Import<'a> {
    id: &'a ImportId,
    pub(crate) skill: String,
    pub(crate) progress: Progress,
}

impl<'a> Import<'a> {
    pub(crate) async fn load(connection: &mut Connection, id: &'a ImportId) -> Result<Self> {
        let row =
            query("SELECT * FROM imports WHERE id = $1").bind(id.as_str()).fetch_one(connection).await?;
        Ok(Self { id, skill: row.text("skill")?, progress: row.json("progress")? })
    }

    /// Applies one part, and commits. The last one has the audit row.
    pub(crate) async fn apply(mut self, mut change: AuditedTransaction, cases: &[Case]) -> Result<()> {
        for case in cases {
            if case_writes::insert(&mut change.tx, &self.skill, case, Source::File, Some(self.id)).await? {
                self.progress.imported += 1;
            } else if self.update(&mut change.tx, case).await? {
                self.progress.updated += 1;
            }
        }
        let note = query("UPDATE imports SET progress = $2 WHERE id = $1").bind(self.id.as_str());
        note.bind(serde_json::to_string(&self.progress)?).execute(&mut change.tx).await?;
        let Progress { actor, origin, imported, updated } = &self.progress;
        let more = query("SELECT 1 FROM import_parts WHERE import_id = $1 LIMIT 1").bind(self.id.as_str());
        if imported + updated > 0 && more.fetch_optional(&mut change.tx).await?.is_none() {
            retractions::raise_revision(&mut change.tx).await?;
            let reason = format!("{imported} new and {updated} updated from {origin}, as {}", self.id);
            change.add_entry(actor, "cases.import", &self.skill, &reason).await?;
        }
        change.finish().await
    }

    /// Says whether the known case with this input has changed.
    async fn update(&self, connection: &mut Connection, case: &Case) -> Result<bool> {
        let select = query("SELECT * FROM cases WHERE skill = $1 AND id = $2").bind(&self.skill);
        let before = select.bind(case.id().as_str()).fetch_one(connection).await?;
        let is_changed = case_writes::revise(connection, &self.skill, case, Source::File).await?
            | self.regrade(connection, case, &before).await?
            | case_writes::name_group(connection, &self.skill, case).await?;
        if is_changed {
            self.keep_earlier(connection, case, &before).await?;
        }
        Ok(is_changed)
    }

    /// Gives the known case in `row` the alternatives and graders that it is now imported with, unless a person has
    /// corrected it, and says whether those are others.
    async fn regrade(&self, connection: &mut Connection, new: &Case, row: &Row) -> Result<bool> {
        let known = case_rows::case(connection, row).await?;
        let is_same = known.alternatives == new.alternatives && known.graders == new.graders;
        let says_nothing = new.expected.is_none() && new.graders.is_empty();
        let is_corrected = row.text::<String>("source")? == word(&Source::Correction);
        if is_same || says_nothing || known.private || is_corrected {
            return Ok(false);
        }
        let case = Case { alternatives: new.alternatives.clone(), graders: new.graders.clone(), ..known };
        case_rows::set_setup(connection, &self.skill, &case).await.map(|()| true)
    }

    async fn keep_earlier(&self, connection: &mut Connection, case: &Case, before: &Row) -> Result<()> {
        let id: String = before.text("id")?;
        let claim = query("UPDATE cases SET import_id = $3 WHERE skill = $1 AND id = $2").bind(&self.skill);
        claim.bind(&id).bind(self.id.as_str()).execute(connection).await?;
        // Nothing is kept of what an untrusted role said, so such a case counts as added.
        if before.number::<i64>("private")? == 1 {
            return Ok(());
        }
        let expected: Option<String> = before.maybe_text("expected")?;
        if expected.is_some() {
            retractions::add(connection, &self.skill, case).await?;
        }
        let insert =
            "INSERT INTO replaced_answers (skill, case_id, import_id, expected, source, earlier_import, setup, group_name)
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
        let insert = query(insert).bind(&self.skill).bind(id).bind(self.id.as_str()).bind(expected);
        let insert =
            insert.bind(before.text::<String>("source")?).bind(before.maybe_text::<String>("import_id")?);
        let insert = insert.bind(before.maybe_text::<String>("setup")?);
        insert.bind(before.maybe_text::<String>("group_name")?).execute(connection).await.map(drop)
    }
}

impl Store {
    /// Applies what is left of the imports into a skill.
    pub(crate) async fn finish_imports(&self, skill: &str) -> Result<()> {
        let unfinished = "SELECT p.import_id FROM import_parts p JOIN imports i ON i.id = p.import_id
                          WHERE i.skill = $1 GROUP BY p.import_id ORDER BY MAX(p.created_at)";
        for id in query(unfinished).bind(skill).fetch_texts::<ImportId>(&mut self.pool()).await? {
            self.finish_import(&id, &mut Batches::of(self)).await?;
        }
        Ok(())
    }

    /// Any number of processes may do this at once.
    pub(crate) async fn finish_import(&self, id: &ImportId, batches: &mut Batches<'_>) -> Result<()> {
        loop {
            let mut change = batches.next().await?;
            let take = "DELETE FROM import_parts WHERE import_id = $1
                        AND position = (SELECT MIN(position) FROM import_parts WHERE import_id = $1) RETURNING body";
            let Some(part) = query(take).bind(id.as_str()).fetch_optional(&mut change.tx).await? else {
                return Ok(());
            };
            Import::load(&mut change.tx, id).await?.apply(change, &part.json::<Vec<Case>>("body")?).await?;
        }
    }
}
