//! Evaluations of stored versions, kept with every case so that they can be read and compared later.

use hivewright_core::evaluation::{CaseResult, Evaluation, Run};
use hivewright_core::{Digest, EvaluationId, invalid};
use serde::{Deserialize, Serialize};

use crate::encoding::millionths;
use crate::sql::{Connection, Row, query};
use crate::{Result, Store, StoreError};

/// For each skill. A new run takes the place of the oldest.
const MOST_KEPT: i64 = 100;

/// A run, with its score when it was made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeptRun {
    #[serde(flatten)]
    pub run: Run,
    pub cases: usize,
    pub missing: usize,
    pub score: f64,
}

/// The body keeps the name that the skill had then.
fn kept(row: &Row) -> Result<KeptRun> {
    let mut kept: KeptRun = row.json("body")?;
    kept.run.skill = row.text("skill")?;
    Ok(kept)
}

/// Takes a case out of every run.
pub(crate) async fn forget_case(connection: &mut Connection, case: &Digest) -> Result<()> {
    query("DELETE FROM evaluation_results WHERE case_id = $1")
        .bind(case.as_str())
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    /// Stores it, and returns its id.
    pub async fn keep_evaluation(&self, evaluation: &Evaluation) -> Result<EvaluationId> {
        let Evaluation { run, figures, results, .. } = evaluation;
        let id = EvaluationId::generate();
        let kept = KeptRun {
            run: Run { id: Some(id.clone()), ..run.clone() },
            cases: figures.cases,
            missing: figures.missing,
            score: figures.score,
        };
        let mut tx = self.begin().await?;
        let insert = "INSERT INTO evaluations (id, skill, created_at, body)
                      VALUES ($1, COALESCE((SELECT renamed_to FROM skills WHERE name = $2), $2), $3, $4)";
        let insert = query(insert).bind(id.as_str()).bind(&run.skill).bind(run.created_at.as_microsecond());
        insert.bind(serde_json::to_string(&kept)?).execute(&mut tx).await?;
        for (position, result) in (0_i64..).zip(results) {
            let insert = "INSERT INTO evaluation_results (evaluation_id, position, case_id, body, score) VALUES ($1, $2, $3, $4, $5)";
            let insert = query(insert).bind(id.as_str()).bind(position).bind(result.case.id().to_string());
            insert
                .bind(serde_json::to_string(result)?)
                .bind(result.graded.score.map_or(-1, millionths))
                .execute(&mut tx)
                .await?;
        }
        let older = "SELECT id FROM evaluations WHERE skill = $1 ORDER BY created_at DESC LIMIT $2 OFFSET $2";
        let older: Vec<String> = query(older).bind(&run.skill).bind(MOST_KEPT).fetch_texts(&mut tx).await?;
        for old in &older {
            query("DELETE FROM evaluation_results WHERE evaluation_id = $1")
                .bind(old)
                .execute(&mut tx)
                .await?;
            query("DELETE FROM evaluations WHERE id = $1").bind(old).execute(&mut tx).await?;
        }
        tx.commit().await?;
        Ok(id)
    }

    /// A skill's runs, newest first.
    pub async fn kept_runs(&self, skill: &str) -> Result<Vec<KeptRun>> {
        let select = query("SELECT * FROM evaluations WHERE skill = $1 ORDER BY created_at DESC").bind(skill);
        select.fetch_all(&mut self.pool()).await?.iter().map(kept).collect()
    }

    async fn kept(&self, id: &EvaluationId) -> Result<KeptRun> {
        let select = query("SELECT * FROM evaluations WHERE id = $1").bind(id.as_str());
        let row = select.fetch_optional(&mut self.pool()).await?.ok_or_else(|| {
            StoreError::Missing(invalid!(
                "there is no run {id}; `hivewright evals list SKILL` lists those that are kept"
            ))
        })?;
        kept(&row)
    }

    /// A run with `limit` of its results, the worst first, after the first `from` of them.
    pub async fn kept_run_page(
        &self,
        id: &EvaluationId,
        from: u32,
        limit: u32,
    ) -> Result<(KeptRun, Vec<CaseResult>)> {
        let select = "SELECT body FROM evaluation_results WHERE evaluation_id = $1 ORDER BY score, position LIMIT $2 OFFSET $3";
        let select = query(select).bind(id.as_str()).bind(i64::from(limit)).bind(i64::from(from));
        let results = select
            .fetch_all(&mut self.pool())
            .await?
            .iter()
            .map(|row| row.json("body"))
            .collect::<Result<_>>()?;
        Ok((self.kept(id).await?, results))
    }

    pub async fn kept_run(&self, id: &EvaluationId) -> Result<(Run, Vec<CaseResult>)> {
        let run = self.kept(id).await?.run;
        let select = query("SELECT body FROM evaluation_results WHERE evaluation_id = $1 ORDER BY position");
        let rows = select.bind(id.as_str()).fetch_all(&mut self.pool()).await?;
        Ok((run, rows.iter().map(|row| row.json("body")).collect::<Result<_>>()?))
    }
}
