//! A skill's cases.

use std::collections::HashSet;

use hivewright_core::case::{Case, Split};
use hivewright_core::doubt::{self, Doubt};
use hivewright_core::text::word;
use hivewright_core::{Digest, ImportId};
use serde::Serialize;

use crate::case_rows::case;
use crate::imports::ImportRecord;
use crate::sql::{Connection, Row, composed, placeholders, query};
use crate::{Actor, Cursor, Page, Result, Store, skills};

/// An import warns of this many of its doubtful cases.
const MOST_WARNINGS: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Imported {
    /// The id by which it can be undone. A dry run has none.
    pub import: Option<ImportId>,
    pub imported: usize,
    /// Known inputs whose expected answer changed.
    pub updated: usize,
    pub unchanged: usize,
    /// How many of the file's cases have a doubtful label, or contradict another case.
    pub doubtful: usize,
    /// About the first few of those.
    #[serde(skip)]
    pub doubts: Vec<String>,
    /// How many of the file's cases are held out for proof.
    pub held_out: usize,
    /// How many groups those are in.
    pub held_out_groups: usize,
}

/// Where a case's expected answer came from. A file never overwrites a person's correction.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    File,
    /// An answer that a person rated highly, or no answer.
    Rating,
    Correction,
}

pub(crate) fn setup_json(case: &Case) -> Result<Option<String>> {
    Ok(case.setup().as_ref().map(serde_json::to_string).transpose()?)
}

/// The name under which a case holds on to its files.
pub(crate) fn holder(skill: &str, id: &str) -> String {
    format!("{skill}/{id}")
}

/// The stored case with the same input.
pub(crate) async fn find(connection: &mut Connection, skill: &str, like: &Case) -> Result<Option<Case>> {
    let select =
        query("SELECT * FROM cases WHERE skill = $1 AND id = $2").bind(skill).bind(like.id().to_string());
    select.fetch_optional(connection).await?.as_ref().map(case).transpose()
}

/// Adds a case, unless its input is known. The audit lock keeps positions from colliding.
pub(crate) async fn insert(
    connection: &mut Connection,
    skill: &str,
    case: &Case,
    source: Source,
) -> Result<bool> {
    let insert = "INSERT INTO cases
                  (skill, id, position, split, source, input, expected, note, setup, private, group_name, placement)
                  VALUES ($1, $2, (SELECT COALESCE(MAX(position), 0) + 1 FROM cases WHERE skill = $1),
                          COALESCE((SELECT split FROM removed_cases WHERE skill = $1 AND id = $2), $3),
                          $4, $5, $6, $7, $8, $9, $10,
                          COALESCE((SELECT 'sided' FROM removed_cases WHERE skill = $1 AND id = $2), 'new'))
                  ON CONFLICT (skill, id) DO NOTHING";
    let insert =
        query(insert).bind(skill).bind(case.id().to_string()).bind(word(&case.split())).bind(word(&source));
    let insert = insert
        .bind(&case.input.text)
        .bind(case.expected.as_deref())
        .bind(case.note.as_deref())
        .bind(setup_json(case)?)
        .bind(i64::from(case.private))
        .bind(case.group.as_deref());
    Ok(insert.execute(connection).await? > 0)
}

/// Changes a known case's answer where `source` outranks the one it has: a correction, then a file, then a rating.
/// Any of them outranks what an untrusted role said.
pub(crate) async fn revise(
    connection: &mut Connection,
    skill: &str,
    case: &Case,
    source: Source,
) -> Result<bool> {
    if !case.private {
        let drop_untrusted = "UPDATE cases SET expected = NULL, note = NULL, source = 'rating', private = 0, setup = $3, user_key = NULL
                     WHERE skill = $1 AND id = $2 AND private = 1";
        query(drop_untrusted)
            .bind(skill)
            .bind(case.id().to_string())
            .bind(setup_json(case)?)
            .execute(connection)
            .await?;
    }
    let update = "UPDATE cases SET expected = $3, source = $4 WHERE skill = $1 AND id = $2
                  AND (source = 'rating' OR expected IS NULL OR source = $4 OR $4 = 'correction')
                  AND (COALESCE(expected, '') <> COALESCE($3, '') OR source <> $4)
                  AND ($3 IS NOT NULL OR source = 'rating')";
    let update = query(update).bind(skill).bind(case.id().to_string()).bind(case.expected.as_deref());
    Ok(update.bind(word(&source)).execute(connection).await? > 0)
}

/// Gives the known case in `row` the alternatives and graders that it is now imported with, unless a person has
/// corrected it, and says whether those are others.
async fn regrade(connection: &mut Connection, skill: &str, new: &Case, row: &Row) -> Result<bool> {
    let known = case(row)?;
    let is_same = known.alternatives == new.alternatives && known.graders == new.graders;
    let says_nothing = new.expected.is_none() && new.graders.is_empty();
    if is_same || says_nothing || known.private || row.text::<String>("source")? == word(&Source::Correction)
    {
        return Ok(false);
    }
    let case = Case { alternatives: new.alternatives.clone(), graders: new.graders.clone(), ..known };
    let update = query("UPDATE cases SET setup = $3 WHERE skill = $1 AND id = $2").bind(skill);
    update.bind(case.id().to_string()).bind(setup_json(&case)?).execute(connection).await?;
    Ok(true)
}

/// Gives a known case the group that it is now imported with, and says whether that is another.
pub(crate) async fn name_group(connection: &mut Connection, skill: &str, case: &Case) -> Result<bool> {
    let Some(name) = &case.group else { return Ok(false) };
    let update =
        "UPDATE cases SET group_name = $3, placement = CASE placement WHEN 'new' THEN 'new' ELSE 'sided' END
                  WHERE skill = $1 AND id = $2 AND COALESCE(group_name, '') <> $3";
    Ok(query(update).bind(skill).bind(case.id().to_string()).bind(name).execute(connection).await? > 0)
}

/// A large group that is named after its cases were split would have a search case, and so none would be held out.
/// Until something has been learned from the skill's cases, it may still take either side.
async fn free_unsearched_groups(connection: &mut Connection, skill: &str) -> Result<()> {
    let update = "UPDATE cases SET placement = 'new' WHERE skill = $1 AND placement = 'sided' AND group_name IS NOT NULL
                  AND NOT EXISTS (SELECT 1 FROM evolutions WHERE skill = $1)
                  AND NOT EXISTS (SELECT 1 FROM candidates WHERE skill = $1)";
    query(update).bind(skill).execute(connection).await.map(drop)
}

impl Store {
    /// Adds all of `cases` or none. `origin` names the file for the audit log.
    pub async fn import_cases(
        &self,
        skill: &str,
        cases: &[Case],
        actor: &Actor,
        origin: &str,
    ) -> Result<Imported> {
        let mut change = self.begin_audited().await?;
        skills::live(&mut change.tx, skill).await?;
        let record = ImportRecord::begin(&mut change.tx, skill).await?;
        let mut imported = 0;
        let mut updated = 0;
        for case in cases {
            if insert(&mut change.tx, skill, case, Source::File).await? {
                imported += 1;
                continue;
            }
            let before = record.before(&mut change.tx, case).await?;
            let is_revised = revise(&mut change.tx, skill, case, Source::File).await?
                | regrade(&mut change.tx, skill, case, &before).await?;
            if name_group(&mut change.tx, skill, case).await? || is_revised {
                record.changed(&mut change.tx, case, &before).await?;
                updated += 1;
            }
        }
        free_unsearched_groups(&mut change.tx, skill).await?;
        let import = record.end(&mut change.tx).await?;
        if imported + updated > 0 {
            let reason = format!("{imported} new and {updated} updated from {origin}, as {import}");
            change.add_entry(actor, "cases.import", skill, &reason).await?;
        }
        change.finish().await?;

        let ids: HashSet<Digest> = cases.iter().map(Case::id).collect();
        let live = self.skill(&self.live_version(skill).await?.digest).await?;
        let stored = self.cases(skill, None).await?;
        let mut doubts = doubt::doubts(&live, &stored);
        doubts.retain(|doubt| ids.contains(&doubt.id));
        let held_out =
            stored.iter().filter(|case| case.split() == Split::HeldOut && ids.contains(&case.id()));
        let groups = Vec::from_iter(held_out.map(Case::group_id));
        Ok(Imported {
            import: Some(import),
            imported,
            updated,
            unchanged: cases.len() - imported - updated,
            doubtful: doubts.len(),
            doubts: doubts.iter().take(MOST_WARNINGS).map(Doubt::warning).collect(),
            held_out: groups.len(),
            held_out_groups: HashSet::<Digest>::from_iter(groups).len(),
        })
    }

    /// The cases with a doubtful label, and those that contradict each other, in the order they were added.
    pub async fn doubts(&self, skill: &str) -> Result<Vec<Doubt>> {
        let live = self.skill(&self.live_version(skill).await?.digest).await?;
        Ok(doubt::doubts(&live, &self.cases(skill, None).await?))
    }

    /// The search cases, the held-out cases, or all of them, in the order they were added. What is searched may enter
    /// prompts, so the search split leaves out private cases.
    pub async fn cases(&self, skill: &str, split: Option<Split>) -> Result<Vec<Case>> {
        self.regroup(skill).await?;
        let select = query(
            "SELECT * FROM cases WHERE skill = $1 AND split = COALESCE($2, split) AND placement <> 'new'
             AND (private = 0 OR COALESCE($2, '') <> 'search') ORDER BY position",
        );
        select
            .bind(skill)
            .bind(split.as_ref().map(word))
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(case)
            .collect()
    }

    /// Cases, in the order they were added.
    pub async fn case_page(&self, skill: &str, after: Option<Cursor>, limit: u32) -> Result<Page<Case>> {
        self.regroup(skill).await?;
        let select =
            query("SELECT * FROM cases WHERE skill = $1 AND position > $2 ORDER BY position LIMIT $3");
        let select =
            select.bind(skill).bind(after.map_or(0, |after| after.number)).bind(i64::from(limit) + 1);
        Page::of(&select.fetch_all(&mut self.pool()).await?, limit, ["position", "id"], case)
    }

    /// Those of these cases that are stored, as they now stand.
    pub async fn current_cases(&self, skill: &str, ids: &[Digest]) -> Result<Vec<Case>> {
        self.regroup(skill).await?;
        let ids: Vec<&str> = ids.iter().map(Digest::as_str).collect();
        self.cases_among("SELECT * FROM cases WHERE skill = $1 AND id IN", skill, &ids)
            .await?
            .iter()
            .map(case)
            .collect()
    }

    /// How many of these cases are users' own requests, rather than rows of an imported file.
    pub async fn count_from_users(&self, skill: &str, ids: &[Digest]) -> Result<usize> {
        let select = "SELECT id FROM cases WHERE skill = $1 AND source <> 'file' AND id IN";
        Ok(self.cases_among(select, skill, &Vec::from_iter(ids.iter().map(Digest::as_str))).await?.len())
    }

    /// Ends `select` with a list of any number of values.
    async fn cases_among(&self, select: &'static str, skill: &str, values: &[&str]) -> Result<Vec<Row>> {
        let mut found = Vec::new();
        for values in values.chunks(500) {
            let select = composed(format!("{select} ({})", placeholders(2, values.len()))).bind(skill);
            let select = values.iter().fold(select, |select, value| select.bind(*value));
            found.extend(select.fetch_all(&mut self.pool()).await?);
        }
        Ok(found)
    }
}
