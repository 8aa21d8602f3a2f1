//! Scoring one version on a set of cases.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hivewright_core::case::{Case, Split, gradable};
use hivewright_core::evaluation::{CaseResult, Evaluation, Run};
use hivewright_core::evidence::Graded;
use hivewright_core::grader::Graders;
use hivewright_core::skill::Skill;
use hivewright_core::skill::folder::Loaded;
use hivewright_core::{Digest, grouping, invalid};
use hivewright_model::ModelName;
use jiff::Timestamp;

use super::side::Side;
use super::summary::summed_up;
use crate::budget::{Accounts, Budget};
use crate::judge_standing::uses_judge;
use crate::ordered::shuffled;
use crate::planner::Subject;
use crate::worker::{Evaluator, Runtime};
use crate::{ReplyCache, Result, Runnable};

pub struct Eval<'a> {
    pub(crate) runtime: Runtime<'a>,
    pub(crate) accounts: Accounts<'a>,
}

#[derive(Default)]
pub struct EvalOptions {
    /// In place of the skill's own.
    pub graders: Option<Graders>,
    pub cache: Option<ReplyCache>,
    /// A verdict will rest on the result, so a provider's outage is a failure and not a missing grade.
    pub is_gate: bool,
}

/// The cases to run, each with its group.
pub struct Sample {
    pub(super) cases: Vec<Case>,
    held_out_only: bool,
    /// For each side of a comparison whose prompts have other variables: each case as that side alone would read it.
    pub(super) as_read_by: [HashMap<Digest, Case>; 2],
}

impl Sample {
    pub fn of_file(cases: Vec<Case>) -> Self {
        Self { cases: grouping::placed(cases), held_out_only: false, as_read_by: Default::default() }
    }

    /// `readings` are the same rows as the old and the new side read them.
    #[must_use]
    pub fn read_apart(self, readings: [Vec<Case>; 2]) -> Self {
        let by_id = |own: Vec<Case>| {
            let is_row_for_row = own.len() == self.cases.len();
            self.cases.iter().map(Case::id).zip(own).filter(|_| is_row_for_row).collect()
        };
        Self { as_read_by: readings.map(by_id), ..self }
    }

    /// Always the same ones, in the order that they had.
    #[must_use]
    pub fn at_most(mut self, most: Option<usize>) -> Self {
        if let Some(most) = most {
            let chosen: HashSet<_> =
                shuffled(self.cases.clone(), "eval").iter().take(most).map(Case::id).collect();
            self.cases.retain(|case| chosen.contains(&case.id()));
        }
        self
    }
}

impl Eval<'_> {
    /// The live version, unless `number` names another.
    pub async fn stored(&self, name: &str, number: Option<u32>) -> Result<Side> {
        Side::stored(self.runtime.versions, name, number).await
    }

    pub async fn unstored(&self, path: &str, loaded: Loaded) -> Result<Side> {
        Side::unstored(self.runtime.versions, path, loaded).await
    }

    /// `side` on `model`, even where it names its own.
    pub fn on_model(&self, side: Side, model: &ModelName) -> Result<Side> {
        let model = self.runtime.versions.models.as_named(&model.to_string())?;
        Ok(Side { runnable: Arc::new(Runnable::on_model(side.skill().clone(), model)), ..side })
    }

    /// The stored cases that no search has seen, and that `graders` can grade.
    pub async fn stored_cases(&self, name: &str, graders: Option<&Graders>) -> Result<Sample> {
        let has_evolved = self.runtime.store.has_evolved(name).await?;
        self.sample(name, has_evolved.then_some(Split::HeldOut), graders).await
    }

    pub(super) async fn sample(
        &self,
        name: &str,
        split: Option<Split>,
        graders: Option<&Graders>,
    ) -> Result<Sample> {
        let mut cases = self.runtime.store.cases(name, split).await?;
        if let Some(graders) = graders {
            cases = gradable(cases, graders);
        }
        if cases.is_empty() {
            let remedy = format!("add some with `hivewright cases import {name} FILE`");
            return Err(invalid!("{name} has no cases to grade; {remedy}").into());
        }
        Ok(Sample { cases, held_out_only: split == Some(Split::HeldOut), as_read_by: Default::default() })
    }

    /// Scores the live version on up to `most` of its stored cases.
    pub async fn run(&self, name: &str, most: Option<usize>) -> Result<Evaluation> {
        let side = self.stored(name, None).await?;
        let sample = self.stored_cases(name, Some(&side.skill().grader)).await?.at_most(most);
        self.score(&side, &sample, &EvalOptions::default()).await
    }

    /// The run of a stored version is kept.
    pub async fn score(&self, side: &Side, sample: &Sample, options: &EvalOptions) -> Result<Evaluation> {
        let reference = reference(side, options)?;
        let budget = self.accounts.daily().caching(options.cache.clone());
        let answers =
            self.answers(&self.evaluator(&budget, &reference, options), side, &sample.cases).await?;
        self.keep(self.evaluation(side, reference.skill(), sample, answers).await?).await
    }

    pub(super) fn evaluator<'e>(
        &'e self,
        budget: &'e Budget,
        reference: &'e Runnable,
        options: &EvalOptions,
    ) -> Evaluator<'e> {
        let evaluator = Evaluator::new(self.runtime, budget, reference);
        if options.is_gate { evaluator.without_outages() } else { evaluator }
    }

    pub(super) async fn answers(
        &self,
        evaluator: &Evaluator<'_>,
        side: &Side,
        cases: &[Case],
    ) -> Result<Vec<Graded>> {
        let progress = self.runtime.progress;
        progress.begin(&format!("Scoring {}", run_of(side)?.subject()), cases.len());
        let answers = evaluator.evaluate_all(&Subject::Skill(side.runnable.clone()), cases).await;
        progress.end();
        answers
    }

    pub(super) async fn evaluation(
        &self,
        side: &Side,
        reference: &Skill,
        sample: &Sample,
        answers: Vec<Graded>,
    ) -> Result<Evaluation> {
        let run = Run {
            program: self.runtime.programs.command(reference),
            graded_by: reference.grader.clone(),
            judge: uses_judge(&reference.grader, &sample.cases).then(|| self.runtime.judge.name()),
            held_out_only: sample.held_out_only,
            ..run_of(side)?
        };
        let results =
            sample.cases.iter().zip(answers).map(|(case, graded)| CaseResult::new(case.clone(), graded));
        summed_up(self.runtime.store, run, results.collect()).await
    }

    pub(super) async fn keep(&self, mut evaluation: Evaluation) -> Result<Evaluation> {
        if evaluation.run.version.is_some() {
            evaluation.run.id = Some(self.runtime.store.keep_evaluation(&evaluation).await?);
        }
        Ok(evaluation)
    }
}

fn run_of(side: &Side) -> Result<Run> {
    Ok(Run {
        skill: side.stored_name().unwrap_or(&side.skill().name).to_owned(),
        version: side.version.as_ref().map(|version| version.version),
        path: side.path.clone(),
        model: side.runnable.model()?.name(),
        created_at: Timestamp::now(),
        ..Run::default()
    })
}

/// The version whose graders and checks apply.
pub(super) fn reference(side: &Side, options: &EvalOptions) -> Result<Arc<Runnable>> {
    let Some(graders) = options.graders.clone() else { return Ok(side.runnable.clone()) };
    let skill = Skill { grader: graders, ..side.skill().clone() };
    skill.validate()?;
    Ok(Arc::new(Runnable::on_model(skill, side.runnable.model()?.clone())))
}
