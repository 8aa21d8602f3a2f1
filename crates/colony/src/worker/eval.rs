//! Scoring a skill's live version.

use hivewright_core::budget::Usd;
use hivewright_core::case::{Case, Split, gradable};
use hivewright_core::evidence::Graded;
use hivewright_core::gate::Estimate;
use hivewright_core::invalid;
use serde::Serialize;

use super::evaluator::Evaluator;
use super::job::Runtime;
use crate::budget::Accounts;
use crate::ordered::shuffled;
use crate::planner::Subject;
use crate::{Error, Result};

const MAX_FAILURES_KEPT: usize = 50;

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
    pub missing: usize,
    /// Search cases were left out, because an evolution has learned from them.
    pub held_out_only: bool,
    pub tokens: u64,
    pub cost_usd: Usd,
    /// The first cases that did not get full marks.
    pub failures: Vec<Failure>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub result: Graded,
}

pub struct Eval<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) accounts: Accounts<'a>,
}

impl Eval<'_> {
    /// Scores the live version on a sample of up to `most` of `cases`; by default, of the stored cases that no
    /// search has seen.
    pub async fn run(&self, name: &str, cases: Option<Vec<Case>>, most: Option<usize>) -> Result<Evaluation> {
        let Runtime { store, versions, progress, .. } = self.runtime;
        let (version, live) = versions.live(name).await?;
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
            missing: results.len() - scores().count(),
            held_out_only,
            tokens: results.iter().map(|result| result.tokens).sum(),
            cost_usd: Usd(results.iter().map(|result| result.cost_usd.0).sum()),
            failures: (failed.take(MAX_FAILURES_KEPT))
                .map(|(case, result)| Failure { case: case.clone(), result: result.clone() })
                .collect(),
        })
    }
}
