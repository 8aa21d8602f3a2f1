//! Checking a judge against people's ratings.

use std::collections::HashSet;
use std::sync::Arc;

use hivewright_core::case::{Case, Split};
use hivewright_core::gate::Estimate;
use hivewright_core::judge::rubric::{self, Rating};
use hivewright_core::judge::{self, Agreement};
use hivewright_core::text::json_in;
use hivewright_core::{Score, invalid};
use serde::Serialize;

use super::eval::Eval;
use crate::planner::Subject;
use crate::worker::{Evaluator, Runtime};
use crate::{Error, ReplyCache, Result, Runnable};

#[derive(Debug, Clone, Serialize)]
pub struct JudgeCheck {
    pub judge: String,
    pub rubric: String,
    /// The ratings on which the judge gave a verdict, and the share of those on which the two agree.
    pub ratings: usize,
    pub agreement: f64,
    /// Cohen's, with its 95% interval.
    pub kappa: f64,
    pub kappa_low: f64,
    pub kappa_high: f64,
    #[serde(flatten)]
    pub counts: Agreement,
    /// Ratings on which it gave none.
    pub missing: usize,
    /// There were enough verdicts for proofs to cite this check.
    pub recorded: bool,
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Disagreement {
    pub input: String,
    pub output: String,
    pub expected: Option<String>,
    pub person_passes: bool,
    pub judge_score: Score,
    pub reason: Option<String>,
}

impl Eval<'_> {
    /// A rubric that was evolved on some ratings would flatter itself on those.
    async fn unseen(&self, mut cases: Vec<Case>) -> Result<Vec<Case>> {
        let Runtime { store, versions, .. } = self.runtime;
        let all = cases.len();
        for live in store.live_versions().await? {
            if store.has_evolved(&live.name).await? && versions.load(&live.digest).await?.skill().work.judge {
                let seen: HashSet<_> =
                    store.cases(&live.name, Some(Split::Search)).await?.iter().map(Case::id).collect();
                cases.retain(|case| !seen.contains(&case.id()));
            }
        }
        if cases.len() < all {
            tracing::info!(
                "The {} ratings that a search for a rubric has seen are left out",
                all - cases.len()
            );
        }
        Ok(cases)
    }

    /// Asks the judge about each of `cases`, which are made from ratings, exactly as a grader would ask it.
    pub async fn check_judge(
        &self,
        rubric: &str,
        cases: Vec<Case>,
        cache: Option<ReplyCache>,
    ) -> Result<JudgeCheck> {
        let cases = &self.unseen(cases).await?;
        let ratings = Vec::from_iter(cases.iter().map(Rating::from));
        if ratings.iter().all(|rating| rating.passes) || ratings.iter().all(|rating| !rating.passes) {
            return Err(invalid!(
                "the ratings must have both passes and fails, or any judge could agree with them"
            )
            .into());
        }
        let model = self.runtime.judge;
        let skill = rubric::skill("", rubric, &model.name());
        let version = Arc::new(Runnable::on_model(skill, model.clone()));
        let budget = self.accounts.daily().caching(cache);
        let evaluator = Evaluator::new(self.runtime, &budget, &version).without_outages().without_graders();
        self.runtime.progress.begin("Asking the judge", cases.len());
        let replies = evaluator.evaluate_all(&Subject::Skill(version.clone()), cases).await?;
        self.runtime.progress.end();

        let mut counts = Agreement::default();
        let mut disagreements = Vec::new();
        let mut first_problem = None;
        for ((case, rating), reply) in cases.iter().zip(ratings).zip(replies) {
            let request = rubric::request(version.skill(), &case.input, model.max_output_tokens);
            let (score, problem) = judge::read(&request, &reply.output);
            let Some(score) = score else {
                first_problem = first_problem.or(reply.problem).or(problem);
                continue;
            };
            counts.add(rating.passes, score == Score::ONE);
            if rating.passes != (score == Score::ONE) {
                disagreements.push(Disagreement {
                    input: rating.input,
                    output: rating.answer,
                    expected: rating.reference,
                    person_passes: rating.passes,
                    judge_score: score,
                    reason: problem.or_else(|| Some(json_in(&reply.output)?["reason"].as_str()?.to_owned())),
                });
            }
        }
        let Estimate { mean, low, high } =
            counts.kappa().ok_or_else(|| Error::Ungraded(first_problem.unwrap_or_default()))?;
        let missing = cases.len() - counts.ratings();
        let recorded = counts.is_enough(missing);
        if recorded {
            self.runtime.store.record_judge_check(&model.name(), rubric, &counts).await?;
        }
        Ok(JudgeCheck {
            judge: model.name(),
            rubric: rubric.to_owned(),
            ratings: counts.ratings(),
            agreement: counts.share(),
            kappa: mean,
            kappa_low: low,
            kappa_high: high,
            counts,
            missing,
            recorded,
            disagreements,
        })
    }
}
