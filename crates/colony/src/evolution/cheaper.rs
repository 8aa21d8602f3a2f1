//! Rounds whose candidates move a skill to a cheaper model, with the present one's answers as examples.

use std::sync::Arc;

use hivewright_core::case::{Case, Split, gradable};
use hivewright_core::chat::Usage;
use hivewright_core::doubt::undoubted;
use hivewright_core::gate::Verdict;
use hivewright_core::skill::Skill;
use hivewright_core::{EvolutionId, Score, invalid};
use hivewright_store::Actor;

use super::round::{Evolution, OnPass, RoundOutcome};
use crate::budget::{Budget, unless_spent};
use crate::ordered::spread_over_groups;
use crate::planner::Subject;
use crate::queen::Report;
use crate::worker::Evaluator;
use crate::worm::nearest_examples;
use crate::{ModelConfig, Result, Runnable};

const EXAMPLES_SHOWN: usize = 3;
const MOST_EXAMPLE_TOKENS: usize = 4000;
/// The most cases with no expected answer that the present model is asked to answer.
const MOST_ASKED: usize = 200;
/// Models are ranked by what a request of this size costs.
const USUAL_REQUEST: Usage =
    Usage { input_tokens: 1000, cached_input_tokens: 0, cache_write_tokens: 0, output_tokens: 200 };

impl Evolution<'_> {
    /// Tries `models` from the cheapest, and stops at the first that passes the gate. Returns the last one's outcome,
    /// and the report on each.
    pub async fn move_to_cheapest(
        &self,
        skill: &str,
        models: &[String],
        person: &Actor,
        on_pass: OnPass<'_>,
    ) -> Result<(RoundOutcome, Vec<(String, Report)>)> {
        self.exclusively(skill, Box::pin(self.try_models(skill, models, person, on_pass))).await
    }

    async fn try_models(
        &self,
        name: &str,
        models: &[String],
        person: &Actor,
        on_pass: OnPass<'_>,
    ) -> Result<(RoundOutcome, Vec<(String, Report)>)> {
        let (version, live) = self.versions.live(name).await?;
        let present = live.model()?.name();
        if models.contains(&present) {
            return Err(invalid!("{name} runs on {present} already; name cheaper models after --to").into());
        }
        let moved = |model: &String| Skill { model: Some(model.clone()), ..live.skill().clone() };
        let mut targets: Vec<(Skill, ModelConfig)> = Vec::new();
        for skill in models.iter().map(moved) {
            targets.push((skill.clone(), self.versions.models.for_skill(&skill)?));
        }
        targets.sort_by_key(|(_, model)| model.client.price().cost(USUAL_REQUEST));
        let held_out = self.replayer.held_out(live.skill()).await?;
        let account = EvolutionId::generate();
        let budget = self.replayer.accounts.of_evolution(account.as_str(), self.limit.halved());
        // The same command finds the answers that it has paid for, and so makes the same candidates.
        let cases = self.solved_cases(&live, &budget.remembering(version.digest.as_str())).await?;

        let mut tried = Vec::new();
        for (mut skill, model) in targets {
            let tokens = MOST_EXAMPLE_TOKENS.min(model.context_tokens / 2);
            let nearest = nearest_examples(live.skill(), &cases, &cases, EXAMPLES_SHOWN, tokens);
            skill.nearest = nearest.or(skill.nearest);
            tracing::info!("Trying {}", model.name());
            let id = self.store.propose(&version, &skill, &[], None, person).await?.id;
            let report =
                Box::pin(self.replayer.replay_on(&id, held_out.clone(), account.as_str(), self.limit))
                    .await?;
            let has_passed = report.verdict == Some(Verdict::Passed);
            tried.push((model.name(), report));
            if has_passed {
                break;
            }
        }
        let last = tried.last().map(|(_, report)| report.clone()).unwrap_or_default();
        Ok((self.act_on(last, on_pass).await?, tried))
    }

    /// The search cases that have an answer to show: their expected one, or else the model's, if it got full marks.
    async fn solved_cases(&self, live: &Arc<Runnable>, budget: &Budget) -> Result<Vec<Case>> {
        let skill = live.skill();
        if !skill.allowed_tools.is_empty() || skill.work.judge {
            return Ok(Vec::new());
        }
        let cases = gradable(self.store.cases(&skill.name, Some(Split::Search)).await?, &skill.grader);
        let cases = spread_over_groups(undoubted(skill, &cases), "examples");
        let (mut solved, mut open): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|case| case.expected.is_some());
        open.truncate(MOST_ASKED.saturating_sub(solved.len()));
        let runtime = self.replayer.runtime;
        runtime.progress.begin("Asking the present model for examples", open.len());
        let evaluator = Evaluator::new(runtime, budget, live);
        let answers = unless_spent(evaluator.evaluate_all(&Subject::Skill(live.clone()), &open).await)?;
        runtime.progress.end();
        let good = open
            .into_iter()
            .zip(answers.unwrap_or_default())
            .filter(|(_, answer)| answer.score == Some(Score::ONE));
        solved.extend(good.map(|(case, answer)| Case { expected: Some(answer.output), ..case }));
        Ok(solved)
    }
}
