//! A person's changes to stored cases: correcting one, removing some, and undoing an import.

use std::collections::BTreeSet;

use hivewright_core::case::Case;
use hivewright_core::doubt::{self, Doubt};
use hivewright_core::lifecycle::Conflict;
use hivewright_core::text::{checked, clip};
use hivewright_core::{Digest, ImportId, invalid};
use serde::Serialize;

use crate::audit::AuditedTransaction;
use crate::batches::Batches;
use crate::sql::{Connection, Row, query};
use crate::{Actor, Result, Store, StoreError, case_rows, removal, retractions};

/// The audit log names this many of the cases that go at once.
const NAMED_IN_AUDIT: usize = 20;
/// A new answer is compared with this many cases, so that not all of a large skill's are loaded.
const CASES_COMPARED: i64 = 1000;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct Edited {
    pub id: Digest,
    pub expected: String,
    /// The answer that it had before.
    pub previous: Option<String>,
    /// Why the new answer is doubtful, if it is.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Removed {
    pub removed: usize,
    /// Cases that have the answer again which they had before the import.
    pub restored: usize,
    /// Cases of the import that stay as they are, since a person or a later import has changed them.
    pub kept: usize,
}

/// The one case whose id begins with `prefix`.
async fn named(connection: &mut Connection, skill: &str, prefix: &str) -> Result<Row> {
    let shown = clip(prefix, 80);
    let mut rows = Vec::new();
    if !prefix.is_empty() && prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let prefix = prefix.to_ascii_lowercase();
        let select =
            query("SELECT * FROM cases WHERE skill = $1 AND id >= $2 AND id < $3 LIMIT 2").bind(skill);
        rows = select.bind(&prefix).bind(format!("{prefix}g")).fetch_all(connection).await?;
    }
    if rows.len() > 1 {
        return Err(invalid!(
            "several cases of {skill} have an id that begins with {shown}; give more of it"
        )
        .into());
    }
    rows.pop().ok_or_else(|| {
        StoreError::Missing(invalid!(
            "{skill} has no case {shown:?}; `hivewright cases list {skill}` shows the ids"
        ))
    })
}

/// The latest case of each answer in turn, so that a label which only older cases have is still known.
async fn latest_of_each_answer(connection: &mut Connection, skill: &str) -> Result<Vec<Case>> {
    let select = "SELECT * FROM cases WHERE skill = $1 AND id IN (
                      SELECT id FROM cases WHERE skill = $1
                      ORDER BY ROW_NUMBER() OVER (PARTITION BY expected ORDER BY position DESC), position DESC LIMIT $2
                  ) ORDER BY position";
    let rows = query(select).bind(skill).bind(CASES_COMPARED).fetch_all(connection).await?;
    case_rows::cases(connection, &rows).await
}

/// Gives a case the answer back that `import` replaced. Returns whether it replaced one.
async fn restore(connection: &mut Connection, skill: &str, id: &str, import: &ImportId) -> Result<bool> {
    let take =
        "DELETE FROM replaced_answers WHERE skill = $1 AND case_id = $2 AND import_id = $3 RETURNING *";
    let take = query(take).bind(skill).bind(id).bind(import.as_str());
    let Some(old) = take.fetch_optional(connection).await? else { return Ok(false) };
    let update = "UPDATE cases SET expected = $3, source = $4, import_id = $5, setup = $6, group_name = $7,
                  placement = CASE placement WHEN 'new' THEN 'new' ELSE 'sided' END WHERE skill = $1 AND id = $2 RETURNING *";
    let update = query(update).bind(skill).bind(id).bind(old.maybe_text::<String>("expected")?);
    let update = update.bind(old.text::<String>("source")?).bind(old.maybe_text::<String>("earlier_import")?);
    let update =
        update.bind(old.maybe_text::<String>("setup")?).bind(old.maybe_text::<String>("group_name")?);
    let row = update.fetch_one(connection).await?;
    let case = case_rows::case(connection, &row).await?;
    retractions::add(connection, skill, &case).await?;
    Ok(true)
}

/// Removing cases, or taking back what an import did to them.
struct Removal<'a> {
    skill: &'a str,
    import: Option<&'a ImportId>,
    actor: &'a Actor,
}

impl Removal<'_> {
    /// Returns the last batch, for its audit row. If there are several, the first has one that says what `began`.
    async fn run(&self, store: &Store, ids: &[String], began: &str) -> Result<(AuditedTransaction, Removed)> {
        let mut batches = Batches::of(store);
        let mut change = batches.next().await?;
        let mut counts = Removed::default();
        let mut first_of_batch = 0;
        for (position, id) in ids.iter().enumerate() {
            if batches.is_full(position - first_of_batch) {
                retractions::raise_revision(&mut change.tx).await?;
                if first_of_batch == 0 {
                    change.add_entry(self.actor, "cases.remove", self.skill, began).await?;
                }
                change = batches.after(change).await?;
                first_of_batch = position;
            }
            self.take(&mut change.tx, id, &mut counts).await?;
        }
        if !ids.is_empty() {
            retractions::raise_revision(&mut change.tx).await?;
        }
        Ok((change, counts))
    }

    /// Leaves a case that has gone since it was listed, or that is no longer as the import left it.
    async fn take(&self, connection: &mut Connection, id: &str, counts: &mut Removed) -> Result<()> {
        if let Some(import) = self.import {
            let untouched =
                "SELECT 1 FROM cases WHERE skill = $1 AND id = $2 AND import_id = $3 AND source = 'file'";
            let untouched = query(untouched).bind(self.skill).bind(id).bind(import.as_str());
            if untouched.fetch_optional(connection).await?.is_none() {
                return Ok(());
            }
            if restore(connection, self.skill, id, import).await? {
                counts.restored += 1;
                return Ok(());
            }
        }
        counts.removed += usize::from(removal::delete(connection, self.skill, id).await?.is_some());
        Ok(())
    }
}

impl Store {
    /// Sets a case's answer, as a correction that no file overwrites. What looks like a misspelt label takes `force`.
    pub async fn edit_case(
        &self,
        skill: &str,
        id: &str,
        expected: &str,
        force: bool,
        actor: &Actor,
    ) -> Result<Edited> {
        self.edit_case_as_seen((skill, id), None, expected, force, actor).await
    }

    /// The same, unless its answer is no longer the one that was `seen`, which is empty for none.
    pub async fn edit_case_as_seen(
        &self,
        (skill, id): (&str, &str),
        seen: Option<&str>,
        expected: &str,
        force: bool,
        actor: &Actor,
    ) -> Result<Edited> {
        let expected = checked("the expected answer", expected)?.ok_or_else(|| {
            invalid!("the expected answer is empty; to drop the case, run `hivewright cases remove`")
        })?;
        self.finish_imports(skill).await?;
        // Many cases are read for this, which is not done under the audit lock.
        let live = self.skill(&self.live_version(skill).await?.digest).await?;
        let stored = case_rows::case(&mut self.pool(), &named(&mut self.pool(), skill, id).await?).await?;
        let case =
            Case { expected: Some(expected.clone()), alternatives: Vec::new(), private: false, ..stored };
        case.check(&live.grader)?;
        let doubt = doubt::doubt_about(&live, &case, latest_of_each_answer(&mut self.pool(), skill).await?);
        if let Some(doubt) = doubt.as_ref().filter(|doubt| doubt.likely.is_some() && !force) {
            return Err(invalid!("{}; if it is right as it is, pass --force", doubt.reason).into());
        }

        let id = case.id();
        let mut change = self.begin_audited().await?;
        let previous: Option<String> =
            named(&mut change.tx, skill, id.as_str()).await?.maybe_text("expected")?;
        let found = previous.as_deref().unwrap_or_default();
        if seen.is_some_and(|seen| seen != found) {
            return Err(Conflict::AnswerChanged { found: clip(found, 200) }.into());
        }
        // A person has now read the input, but an untrusted role's comment still must not reach Worm.
        let update = "UPDATE cases SET expected = $3, source = 'correction', private = 0,
                      note = CASE WHEN private = 1 THEN NULL ELSE note END WHERE skill = $1 AND id = $2";
        let update = query(update).bind(skill).bind(id.as_str()).bind(&expected);
        update.execute(&mut change.tx).await?;
        case_rows::set_setup(&mut change.tx, skill, &case).await?;
        retractions::add(&mut change.tx, skill, &case).await?;
        retractions::raise_revision(&mut change.tx).await?;
        change.commit(actor, "cases.edit", skill, &format!("the answer of case {}", id.short())).await?;
        Ok(Edited { id, expected, previous, warnings: doubt.iter().map(Doubt::warning).collect() })
    }

    /// Removes these cases, or none if any is unknown. Each is named by its id, or by enough of its start. Many are
    /// removed in batches.
    pub async fn remove_cases(&self, skill: &str, ids: &[String], actor: &Actor) -> Result<Removed> {
        if ids.is_empty() {
            return Err(invalid!("name at least one case to remove").into());
        }
        self.finish_imports(skill).await?;
        self.live_version(skill).await?;
        let mut found: BTreeSet<Digest> = BTreeSet::new();
        for id in ids {
            found.insert(named(&mut self.pool(), skill, id).await?.text("id")?);
        }
        let ids = Vec::from_iter(found.iter().map(Digest::to_string));
        let began = format!("began to remove {} cases", ids.len());
        let (change, counts) = Removal { skill, import: None, actor }.run(self, &ids, &began).await?;
        let listed = Vec::from_iter(found.iter().take(NAMED_IN_AUDIT).map(Digest::short)).join(", ");
        let more = if found.len() > NAMED_IN_AUDIT { " and others" } else { "" };
        change
            .commit(actor, "cases.remove", skill, &format!("{} removed: {listed}{more}", counts.removed))
            .await?;
        Ok(counts)
    }

    /// Removes the cases that an import added, and restores the answers that it changed. A large one is undone in
    /// batches, and if that is interrupted it can be asked for again.
    pub async fn undo_import(&self, skill: &str, import: &ImportId, actor: &Actor) -> Result<Removed> {
        self.live_version(skill).await?;
        let of_import = |text| query(text).bind(skill).bind(import.as_str());
        let is_known = !import.as_str().contains('\0')
            && of_import("SELECT 1 FROM imports WHERE skill = $1 AND id = $2")
                .fetch_optional(&mut self.pool())
                .await?
                .is_some();
        if !is_known {
            return Err(StoreError::Missing(invalid!(
                "{skill} has no import {:?}; `hivewright audit` shows the id of each",
                clip(import.as_str(), 80)
            )));
        }
        // Under the audit lock, so that no part is being applied.
        let mut change = self.begin_audited().await?;
        query("DELETE FROM import_parts WHERE import_id = $1")
            .bind(import.as_str())
            .execute(&mut change.tx)
            .await?;
        change.finish().await?;
        let untouched = "SELECT id FROM cases WHERE skill = $1 AND import_id = $2 AND source = 'file'";
        let untouched: Vec<String> = of_import(untouched).fetch_texts(&mut self.pool()).await?;
        let began = format!("began to undo {import}, which has {} cases", untouched.len());
        let removal = Removal { skill, import: Some(import), actor };
        let (mut change, counts) = removal.run(self, &untouched, &began).await?;
        if counts.removed + counts.restored > 0 {
            let reason =
                format!("{} removed and {} restored, undoing {import}", counts.removed, counts.restored);
            change.add_entry(actor, "cases.remove", skill, &reason).await?;
        }
        change.finish().await?;
        let changed_since = of_import(
            "SELECT (SELECT COUNT(*) FROM cases WHERE skill = $1 AND import_id = $2)
                  + (SELECT COUNT(*) FROM replaced_answers WHERE skill = $1 AND earlier_import = $2)",
        );
        Ok(Removed { kept: changed_since.fetch_one(&mut self.pool()).await?.number(0)?, ..counts })
    }

    /// Why the answer that feedback has given a case is doubtful, if it is.
    pub async fn feedback_warnings(&self, skill: &str, case: &Case) -> Result<Vec<String>> {
        let live = self.skill(&self.live_version(skill).await?.digest).await?;
        let latest =
            query("SELECT * FROM cases WHERE skill = $1 ORDER BY position DESC LIMIT $2").bind(skill);
        let latest = latest.bind(CASES_COMPARED).fetch_all(&mut self.pool()).await?;
        let latest = case_rows::cases(&mut self.pool(), &latest).await?;
        Ok(doubt::doubt_about(&live, case, latest).iter().map(Doubt::warning).collect())
    }
}
