//! Accepting a file's cases, and saying what came of them.

use std::collections::HashSet;

use hivewright_core::case::{Case, Split};
use hivewright_core::doubt::{self, Doubt};
use hivewright_core::{Digest, ImportId};
use serde::Serialize;

use crate::batches::{Batches, ROWS_AT_ONCE};
use crate::imports::{Import, Progress};
use crate::sql::{now, query};
use crate::{Actor, Result, Store, StoreError, skills};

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

impl Store {
    /// Adds all of `cases` or none. `origin` names the file for the audit log.
    pub async fn import_cases(
        &self,
        skill: &str,
        cases: &[Case],
        actor: &Actor,
        origin: &str,
    ) -> Result<Imported> {
        self.live_version(skill).await?;
        self.finish_imports(skill).await?;
        let id = ImportId::generate();
        let (first, rest) = cases.split_at(cases.len().min(ROWS_AT_ONCE));
        let mut batches = Batches::of(self);
        for (position, part) in (0_i64..).zip(rest.chunks(ROWS_AT_ONCE)) {
            let insert =
                "INSERT INTO import_parts (import_id, position, body, created_at) VALUES ($1, $2, $3, $4)";
            let insert = query(insert).bind(id.as_str()).bind(position).bind(serde_json::to_string(part)?);
            let mut change = batches.next().await?;
            insert.bind(now()).execute(&mut change.tx).await?;
            change.finish().await?;
        }

        let mut change = batches.next().await?;
        skills::live(&mut change.tx, skill).await?;
        let progress = Progress { actor: actor.clone(), origin: origin.to_owned(), imported: 0, updated: 0 };
        let accept = query("INSERT INTO imports (id, skill, progress) VALUES ($1, $2, $3)").bind(id.as_str());
        accept.bind(skill).bind(serde_json::to_string(&progress)?).execute(&mut change.tx).await?;
        Import::load(&mut change.tx, &id).await?.apply(change, first).await?;
        if !rest.is_empty() {
            self.finish_import(&id, &mut batches).await.map_err(|error| {
                StoreError::Unusable(format!(
                    "{error}; the import was accepted, and goes on when the cases are next read, unless you run \
                     `hivewright cases remove {skill} --import {id}`"
                ))
            })?;
        }
        self.report_import(id, cases).await
    }

    async fn report_import(&self, import: ImportId, cases: &[Case]) -> Result<Imported> {
        let Import { skill, progress, .. } = Import::load(&mut self.pool(), &import).await?;
        let Progress { imported, updated, .. } = progress;
        let ids: HashSet<Digest> = cases.iter().map(Case::id).collect();
        let live = self.skill(&self.live_version(&skill).await?.digest).await?;
        let stored = self.cases(&skill, None).await?;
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
}
