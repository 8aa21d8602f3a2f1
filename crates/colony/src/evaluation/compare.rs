//! Running two sides on the same cases.

use hivewright_core::budget::Spend;
use hivewright_core::case::Split;
use hivewright_core::evaluation::{Comparison, Evaluation};
use hivewright_core::evidence::Graded;
use hivewright_core::grader::Grader;
use hivewright_core::judge::pairwise;
use hivewright_core::skill::folder::Loaded;
use hivewright_core::{CandidateId, EvaluationId, Score};

use super::eval::{Eval, EvalOptions, Sample, reference};
use super::side::Side;
use super::summary::kept_evaluation;
use crate::worker::Evaluator;
use crate::{Error, Result};

/// The cases on which an edit is tried.
const MOST_TRIED: usize = 200;

impl Eval<'_> {
    /// The old side's graders and checks apply to both, so that a change cannot lower its own bar. Where `options` have a
    /// pairwise judge as the one grader, it sets the two answers against each other. Also returns what was paid for.
    pub async fn compare(
        &self,
        [old, new]: [&Side; 2],
        sample: &Sample,
        options: &EvalOptions,
        margin: f64,
    ) -> Result<(Comparison, Spend)> {
        let reference = reference(old, options)?;
        let budget = self.accounts.daily().caching(options.cache.clone());
        let mut evaluator = self.evaluator(&budget, &reference, options).also_named(&new.skill().name);
        let rubric = options.graders.as_deref().and_then(|graders| match graders {
            [only] => {
                if let Grader::Pairwise { rubric } = &only.grader {
                    Some(rubric)
                } else {
                    None
                }
            }
            _ => None,
        });
        if rubric.is_some() {
            evaluator = evaluator.without_graders();
        }
        let [old_cases, new_cases] = sample.as_read_by.each_ref().map(|own| {
            Vec::from_iter(sample.cases.iter().map(|case| own.get(&case.id()).unwrap_or(case).clone()))
        });
        // One after the other, so that what the two have in common is in the cache for the second.
        let mut old_answers = self.answers(&evaluator, old, &old_cases).await?;
        let mut new_answers = self.answers(&evaluator, new, &new_cases).await?;
        if let Some(rubric) = rubric {
            self.set_against_each_other(&evaluator, rubric, sample, &mut old_answers, &mut new_answers)
                .await?;
        }
        let mut old_run = self.evaluation(old, reference.skill(), sample, old_answers).await?;
        let mut new_run = self.evaluation(new, reference.skill(), sample, new_answers).await?;
        // A preference means nothing beside a third run.
        if rubric.is_none() {
            old_run = self.keep(old_run).await?;
            new_run = self.keep(new_run).await?;
        }
        if options.graders.is_none() && old.skill().grader != new.skill().grader {
            new_run
                .notes
                .push("The new side has other graders. Both were graded by the old side's.".to_owned());
        }
        Ok((weighed(old_run, new_run, margin, old.is_like(new))?, budget.spent()))
    }

    /// A candidate beside the live version. Only search cases are used, so that a person can try edit after edit and
    /// leave the held-out ones fit for a proof.
    pub(crate) async fn beside_live(&self, id: &CandidateId, margin: f64) -> Result<Comparison> {
        let store = self.runtime.store;
        let candidate = store.candidate(id).await?;
        let live = self.stored(&candidate.skill, None).await?;
        // Without its version it is not kept, where it would pass for a score on held-out cases.
        let path = live.version.as_ref().map(|live| format!("version {}", live.version));
        let live = Side { version: None, path, ..live };
        let loaded =
            Loaded { skill: store.skill(&candidate.digest).await?, blobs: Vec::new(), warnings: Vec::new() };
        let edit = self.unstored("the edit", loaded).await?;
        let sample = self.sample(&candidate.skill, Some(Split::Search), Some(&live.skill().grader)).await?;
        let options = EvalOptions { is_gate: true, ..EvalOptions::default() };
        Ok(self.compare([&live, &edit], &sample.at_most(Some(MOST_TRIED)), &options, margin).await?.0)
    }

    pub async fn compare_kept(&self, [old, new]: [&EvaluationId; 2], margin: f64) -> Result<Comparison> {
        let store = self.runtime.store;
        weighed(kept_evaluation(store, old).await?, kept_evaluation(store, new).await?, margin, old == new)
    }

    /// Shares each case's one point between the two answers. A side that gave none loses to one that did.
    async fn set_against_each_other(
        &self,
        evaluator: &Evaluator<'_>,
        rubric: &str,
        sample: &Sample,
        old: &mut [Graded],
        new: &mut [Graded],
    ) -> Result<()> {
        let is_answer = |graded: &Graded| graded.score.is_none();
        let all = sample.cases.iter().zip(old.iter().zip(&*new));
        let both = all.filter(|(_, (old, new))| is_answer(old) && is_answer(new));
        let pairs = Vec::from_iter(both.map(|(case, (old, new))| (case, &*new.output, &*old.output)));
        self.runtime.progress.begin("Judging each pair in both orders", pairs.len());
        let mut preferences = evaluator.prefer_all(rubric, &pairs).await?.into_iter();
        self.runtime.progress.end();
        for (old, new) in old.iter_mut().zip(new) {
            let (score, problem) = match (is_answer(old), is_answer(new)) {
                (true, true) => preferences.next().unwrap_or_default(),
                (false, false) => (Some(pairwise::tie()), None),
                (_, has_answered) => (Some(has_answered.into()), None),
            };
            new.score = score;
            new.problem = problem.or(new.problem.take());
            old.score = score.and_then(|score| Score::try_from(1.0 - score.get()).ok());
        }
        Ok(())
    }
}

fn weighed(old: Evaluation, new: Evaluation, margin: f64, is_unchanged: bool) -> Result<Comparison> {
    Comparison::of(old, new, margin, is_unchanged)?
        .map_err(|why| Error::Failed(format!("there is no verdict: {why}")))
}
