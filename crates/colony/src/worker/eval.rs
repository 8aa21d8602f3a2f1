//! Scoring a skill's live version.

use std::sync::Arc;

use hivewright_core::budget::Usd;
use hivewright_core::case::{Case, Split, gradable};
use hivewright_core::evidence::Graded;
use hivewright_core::gate::Estimate;
use hivewright_core::invalid;
use hivewright_store::Version;
use serde::Serialize;

use super::evaluator::Evaluator;
use super::job::Runtime;
use crate::budget::Accounts;
use crate::ordered::shuffled;
use crate::planner::Subject;
use crate::{Error, Result, Runnable};

#[derive(Debug, Clone, Serialize)]
pub struct Evaluation {
    pub skill: String,
    pub version: u32,
    pub model: String,
    /// Cases that were graded.
    pub cases: usize,
    pub score: f64,
    /// The 95% interval.
    pub low: f64,
    pub high: f64,
    /// Graded cases that did not get full marks.
    pub failed: usize,
    /// Cases that got no grade, and are left out of the score.
    pub missing: usize,
    /// Why the first of those got none.
    pub missing_reason: Option<String>,
    /// Search cases were left out, because an evolution has learned from them.
    pub held_out_only: bool,
    pub tokens: u64,
    pub cost_usd: Usd,
    /// The cases that failed or got no grade.
    pub failures: Vec<Failure>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub result: Graded,
}

impl Evaluation {
    /// For an operation's record, which is read whole whenever operations are listed. Its counts stay complete.
    pub(crate) fn abridged(mut self) -> Self {
        const MAX_FAILURES_STORED: usize = 50;
        self.failures.truncate(MAX_FAILURES_STORED);
        self
    }
}

pub struct Eval<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) accounts: Accounts<'a>,
}

impl Eval<'_> {
    /// Scores the live version on a sample of up to `most` of `cases`; by default, of the stored cases that no
    /// search has seen.
    pub async fn run(&self, name: &str, cases: Option<Vec<Case>>, most: Option<usize>) -> Result<Evaluation> {
        let (version, live) = self.runtime.versions.live(name).await?;
        self.score(version, live, cases, most).await
    }

    /// The same on the Worker's model, even where the skill names its own.
    pub async fn run_on_workers_model(
        &self,
        name: &str,
        cases: Option<Vec<Case>>,
        most: Option<usize>,
    ) -> Result<Evaluation> {
        let versions = self.runtime.versions;
        let (version, live) = versions.live(name).await?;
        let moved = Runnable::on_model(live.skill().clone(), versions.models.worker.clone());
        self.score(version, Arc::new(moved), cases, most).await
    }

    async fn score(
        &self,
        version: Version,
        live: Arc<Runnable>,
        cases: Option<Vec<Case>>,
        most: Option<usize>,
    ) -> Result<Evaluation> {
        let Runtime { store, progress, .. } = self.runtime;
        let name = &version.name;
        let held_out_only = cases.is_none() && store.has_evolved(name).await?;
        let cases = match cases {
            Some(cases) => cases,
            None => store.cases(name, held_out_only.then_some(Split::HeldOut)).await?,
        };
        let mut cases = shuffled(gradable(cases, &live.skill().grader), "eval");
        cases.truncate(most.unwrap_or(usize::MAX));
        if cases.is_empty() {
            return Err(invalid!(
                "{name} has no cases to grade; add some with `hivewright cases import {name} FILE`"
            )
            .into());
        }
        progress.begin("Scoring", cases.len());
        let budget = self.accounts.daily();
        let results = Evaluator::new(self.runtime, &budget, &live)
            .evaluate_all(&Subject::Skill(live.clone()), &cases)
            .await?;
        progress.end();

        let scores = || results.iter().filter_map(|result| result.score);
        let estimate = Estimate::of(scores()).ok_or_else(|| Error::ungraded(&results))?;
        let failed = cases
            .iter()
            .zip(&results)
            .filter(|(_, result)| result.score.is_none_or(|score| score.get() < 1.0));
        Ok(Evaluation {
            skill: version.name,
            version: version.version,
            model: live.model()?.name(),
            cases: scores().count(),
            score: estimate.mean,
            low: estimate.low,
            high: estimate.high,
            failed: scores().filter(|score| score.get() < 1.0).count(),
            missing: results.len() - scores().count(),
            missing_reason: results
                .iter()
                .find(|result| result.score.is_none())
                .and_then(|result| result.problem.clone()),
            held_out_only,
            tokens: results.iter().map(|result| result.tokens).sum(),
            cost_usd: Usd(results.iter().map(|result| result.cost_usd.0).sum()),
            failures: failed
                .map(|(case, result)| Failure { case: case.clone(), result: result.clone() })
                .collect(),
        })
    }
}
