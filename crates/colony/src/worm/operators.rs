//! Turning cases into ideas. The text of a case reaches a prompt in two ways only: [`Search::reflect`] quotes it to a
//! model, and [`Search::ideas`] makes examples of it.

use std::collections::HashMap;

use hivewright_core::Digest;
use hivewright_core::case::Case;
use hivewright_core::chat::Request;
use hivewright_core::skill::Skill;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_model::Fault;

use super::pool::Idea;
use super::reflect::{self, Observation, Reflection, ReflectionPrompt};
use super::search::Search;
use super::{examples, scripts};
use crate::media::{Attachments, Presenter};
use crate::{Error, Models, Result};

const CASES_WITH_FILES: usize = 8;

impl Search<'_> {
    /// A reflection that fails or cannot be read is done without: the other operators need no model.
    pub(super) async fn reflect(
        &self,
        parent: &Skill,
        all: &[Case],
        failures: &[Observation<'_>],
    ) -> Result<Vec<Reflection>> {
        let is_only_commented =
            |case: &&Case| case.note.is_some() && !failures.iter().any(|failure| failure.case == *case);
        let mut commented =
            all.iter().filter(is_only_commented).map(|case| Observation { case, result: None });
        // Comments and failures alternate, so that the cap cannot crowd either out.
        let mut observations: Vec<Observation<'_>> = failures
            .iter()
            .cloned()
            .flat_map(|failure| commented.next().into_iter().chain([failure]))
            .collect();
        observations.extend(commented);

        let is_wanted = |operator: Operator| {
            let can_apply = operator != Operator::Tooling || !parent.allowed_tools.is_empty();
            operator.reflects() && can_apply && self.priority(operator) > 0.0
        };
        if observations.is_empty() || !Operator::ALL.into_iter().any(is_wanted) {
            return Ok(Vec::new());
        }
        let store = self.worm.store;
        let most = self.worm.models.worm.max_output_tokens;
        let scripts = scripts::read(store, parent).await?;
        let attachments = self.attachments(&observations).await?;
        let mut reflections = Vec::new();
        let incidents = store.rollbacks(&self.live.name).await?;
        let rounds = self.parameters.reflections;
        let depth = self.parameters.reflection_depth;
        self.worm.progress.begin("Reflecting on the failures", rounds * (depth + 1));
        for round in 0..rounds {
            let mut prompt = ReflectionPrompt::new(
                self.strategy,
                parent,
                &scripts,
                &observations,
                &attachments,
                &self.history.hints(),
            );
            prompt.warn(&incidents);
            for pass in 0..depth {
                let critique = self.ask(&prompt.critique(most), &format!("critique {round}.{pass}")).await?;
                prompt.note(&critique.unwrap_or_default());
            }
            if let Some(reply) = self.ask(&prompt.proposal(most), &format!("reflection {round}")).await? {
                match reflect::read(&reply) {
                    Some(mut reflection) => {
                        reflection
                            .tooling
                            .extend(scripts::edit(store, &scripts, &reflection.script_edits).await?);
                        reflections.push(reflection);
                    }
                    None => tracing::warn!("Worm's model gave no usable reflection; going on without it"),
                }
            }
            observations.rotate_left(1);
        }
        Ok(reflections)
    }

    /// By the case's id, for the first few that have files. No more would fit.
    async fn attachments(&self, observations: &[Observation<'_>]) -> Result<HashMap<Digest, Attachments>> {
        let Models { worm: model, transcriber, .. } = self.worm.models;
        let presenter = Presenter { model, transcriber: transcriber.as_ref(), calls: self.budget };
        let with_files = observations.iter().map(|it| it.case).filter(|case| !case.input.files.is_empty());
        let mut attachments = HashMap::new();
        for case in Vec::from_iter(with_files.take(CASES_WITH_FILES)) {
            attachments.insert(case.id(), self.worm.store.attachments(presenter, case, self.live).await?);
        }
        Ok(attachments)
    }

    async fn ask(&self, request: &Request, purpose: &str) -> Result<Option<String>> {
        let reply = self.budget.call(&self.worm.models.worm.client, request, purpose).await;
        self.worm.progress.step();
        match reply {
            Err(Error::Model(error)) if error.fault == Fault::Prompt => {
                tracing::warn!("no reflection: {error}");
                Ok(None)
            }
            reply => Ok(Some(reply?.text)),
        }
    }

    /// What each operator would do to `parent`. Of `all` cases, only `cases` may become examples.
    pub(super) fn ideas(
        &self,
        parent: &Skill,
        all: &[Case],
        cases: &[Case],
        failures: &[Observation<'_>],
        reflections: Vec<Reflection>,
    ) -> Vec<Idea> {
        let parameters = &self.parameters;
        let applies =
            |change: &Change| parent.changed(std::slice::from_ref(change), parameters.caps()).is_ok();
        let written = reflections.into_iter().flat_map(|it| [it.edits, it.lessons, it.tooling]);
        let mut ideas: Vec<Vec<Change>> =
            written.map(|changes| changes.into_iter().filter(applies).collect()).collect();
        if self.is_one_call() && self.live.grader.expects_answers() {
            // A quarter of the cap is left for a constraint or a merged change.
            let tokens = parameters.caps().added * 3 / 4;
            let failed = failures.iter().map(|failure| failure.case).filter(|case| cases.contains(case));
            let fixed = examples::fixed(self.live, failed.chain(cases), parameters.fixed_examples, tokens);
            let nearest = |&count: &usize| examples::nearest(self.live, all, cases, count, tokens);
            let nearest = parameters.nearest_counts.iter().filter_map(nearest).map(Change::Nearest);
            ideas.extend(fixed.into_iter().chain(nearest).map(|change| vec![change]));
        }
        ideas.into_iter().filter_map(|changes| Some((changes.first()?.operator(), changes))).collect()
    }
}
