//! Worm: studies a skill's failures on search cases, and proposes the one change that did best on them.
//!
//! It is handed the search cases and never loads any, so held-out cases cannot reach it.

mod constraint;
mod examples;
mod race;
mod reflect;
mod scripts;
mod strategy;

use hivewright_core::candidate::{Diagnosis, Rationale, RootCause};
use hivewright_core::case::Case;
use hivewright_core::grader::Grader;
use hivewright_core::skill::delta::{Change, MAX_CHANGES};
use hivewright_core::skill::{Prompter, Skill};
use hivewright_model::Fault;
use hivewright_store::Version;

use self::race::Variant;
use self::reflect::{Finding, Reflection};
use self::strategy::Parameters;
use self::strategy::Strategy;
use crate::purse::{Purse, unless_spent};
use crate::worker::{Examiner, gradable};
use crate::{Colony, Error, Result};

/// A guess at the calls that a case takes when there are tools, for sizing samples.
const CALLS_WITH_TOOLS: usize = 5;
const OUT_OF_BUDGET: &str = "The evolution's budget ran out before any variants were compared.";

pub(crate) enum Proposal {
    Finalist(Box<Skill>, Rationale),
    /// The skill is not at fault: its plans are.
    BlamePlanner,
    /// Why there is none, as a sentence.
    Nothing(String),
}

struct Search<'a> {
    colony: &'a Colony,
    base: &'a Version,
    live: &'a Skill,
    /// The skill whose cases these are: `live` itself, unless that is the planner.
    host: &'a Skill,
    purse: &'a Purse,
    examiner: Examiner<'a>,
    parameters: Parameters,
}

/// `cases` come shuffled. `calls` is the most that `purse` will allow, so that samples can be sized to it.
pub(crate) async fn search(
    colony: &Colony,
    purse: &Purse,
    (base, live): (&Version, &Skill),
    host: &Prompter,
    cases: &[Case],
    calls: Option<u64>,
) -> Result<Proposal> {
    let calls_to_answer = if host.skill().allowed_tools.is_empty() { 1 } else { CALLS_WITH_TOOLS };
    let calls_a_case = calls_to_answer + usize::from(matches!(host.skill().grader, Grader::Judge { .. }));
    let parameters = Strategy::default()
        .parameters
        .within(calls.map_or(usize::MAX, |calls| calls as usize / calls_a_case));
    let search = Search {
        colony,
        base,
        live,
        purse,
        host: host.skill(),
        examiner: Examiner::new(colony, purse, host),
        parameters,
    };
    let proposal = unless_spent(search.run(cases).await)?;
    colony.progress.end();
    Ok(proposal.unwrap_or_else(|| Proposal::Nothing(OUT_OF_BUDGET.to_owned())))
}

impl Search<'_> {
    async fn run(&self, all: &[Case]) -> Result<Proposal> {
        let cases = gradable(all.to_vec(), &self.host.grader);
        let (studied, mut failures) = self.study(&cases).await?;
        if failures.is_empty() {
            return Ok(Proposal::Nothing(format!(
                "The live version got all {studied} search cases that it ran right."
            )));
        }
        let shape = constraint::infer(self.live, &cases).filter(|_| self.is_one_call());
        let counted = reflect::count_causes(&failures, shape.as_ref().or(self.live.output.as_ref()));

        // A constraint that helps goes under every other change, since none of them can show its worth without it.
        let mut foundation = Vec::new();
        if let Some(constrained) = self.variant(shape.map(Change::Constrain).into_iter().collect()).await? {
            self.colony.progress.begin("Trying an output constraint", studied);
            let remaining = self.failures(&constrained.prompter, &cases[..studied]).await?;
            if remaining.len() < failures.len() {
                (foundation, failures) = (constrained.changes, remaining);
            }
        }

        let reflections = self.reflect(all, &failures).await?;
        let diagnosis = diagnose(counted, &reflections);
        tracing::info!("Root cause: {}", diagnosis.describe());
        let is_planner = self.live.name != self.host.name;
        let was_planned = failures
            .iter()
            .flat_map(|failure| &failure.result)
            .any(|result| result.trace.starts_with("planned"));
        if diagnosis.root_cause == RootCause::BadPlan && was_planned && !is_planner {
            return Ok(Proposal::BlamePlanner);
        }
        let mut field = Vec::new();
        for changes in self.ideas(&cases, &failures, reflections) {
            let room = MAX_CHANGES - foundation.len();
            field.extend(
                self.variant(foundation.iter().cloned().chain(changes.into_iter().take(room)).collect())
                    .await?,
            );
        }
        if field.is_empty() {
            return Ok(Proposal::Nothing(
                "Worm found no change that has not been turned down already.".to_owned(),
            ));
        }

        // Variants were made from the studied cases, so they race on the others first.
        let finish = self.race(field, &[&cases[studied..], &cases[..studied]].concat()).await?;
        Ok(match finish.winner {
            Some(winner) => {
                let changes = winner.changes.iter().map(Change::describe).collect();
                let rationale = Rationale {
                    diagnosis,
                    changes,
                    tried: finish.tried,
                    on: is_planner.then(|| self.host.name.clone()),
                };
                Proposal::Finalist(Box::new(winner.prompter.skill().clone()), rationale)
            }
            None if finish.cut_short => Proposal::Nothing(OUT_OF_BUDGET.to_owned()),
            None => Proposal::Nothing("No variant beat the live version on the search cases.".to_owned()),
        })
    }

    /// Examples and constraints are about a reply that is the whole answer.
    fn is_one_call(&self) -> bool {
        self.host.allowed_tools.is_empty()
    }

    /// Runs the live version on batches of cases until enough have failed. Returns how many it ran.
    async fn study<'c>(&self, cases: &'c [Case]) -> Result<(usize, Vec<Finding<'c>>)> {
        let (live, mut studied, mut failures) = (self.colony.prompter(self.live.clone()), 0, Vec::new());
        for batch in cases.chunks(self.parameters.study_cases).take(self.parameters.study_batches) {
            self.colony.progress.begin("Looking for failures", batch.len());
            failures.extend(self.failures(&live, batch).await?);
            studied += batch.len();
            if failures.len() >= self.parameters.enough_failures {
                break;
            }
        }
        Ok((studied, failures))
    }

    async fn failures<'c>(&self, version: &Prompter, cases: &'c [Case]) -> Result<Vec<Finding<'c>>> {
        let results = self.examiner.examine_all(version, cases).await?;
        if results.iter().all(|result| result.score.is_none()) {
            return Err(Error::ungraded(&results));
        }
        let wrong = cases
            .iter()
            .zip(results)
            .filter(|(_, result)| result.score.is_some_and(|score| score.get() < 1.0));
        Ok(wrong.map(|(case, result)| Finding { case, result: Some(result) }).collect())
    }

    /// A reflection that fails or cannot be read is done without: the other operators need no model.
    async fn reflect(&self, all: &[Case], failures: &[Finding<'_>]) -> Result<Vec<Reflection>> {
        let failed =
            || failures.iter().map(|finding| Finding { case: finding.case, result: finding.result.clone() });
        let is_only_commented =
            |case: &&Case| case.note.is_some() && !failures.iter().any(|failure| failure.case == *case);
        let mut commented = all.iter().filter(is_only_commented).map(|case| Finding { case, result: None });
        // Comments and failures alternate, so that the cap cannot crowd either out.
        let mut findings: Vec<Finding<'_>> =
            failed().flat_map(|failure| commented.next().into_iter().chain([failure])).collect();
        findings.extend(commented);
        let (seat, mut reflections) = (&self.colony.models.worm, Vec::new());
        let rounds = if findings.is_empty() { 0 } else { self.parameters.reflections };
        let scripts = scripts::read(&self.colony.store, self.live).await?;
        self.colony.progress.begin("Reflecting on the failures", rounds);
        for round in 0..rounds {
            let request = reflect::request(
                &Strategy::default(),
                self.live,
                &scripts,
                &findings,
                seat.max_output_tokens,
            );
            match self.purse.call(&seat.client, &request, &format!("reflection {round}")).await {
                Ok(reply) => match reflect::read(&reply.text) {
                    Some(mut reflection) => {
                        reflection.tooling.extend(
                            scripts::edit(&self.colony.store, &scripts, &reflection.script_edits).await?,
                        );
                        reflections.push(reflection);
                    }
                    None => tracing::warn!("Worm's model gave no usable reflection; going on without it"),
                },
                Err(Error::Model(error)) if error.fault == Fault::Prompt => {
                    tracing::warn!("no reflection: {error}")
                }
                Err(error) => return Err(error),
            }
            self.colony.progress.step();
            findings.rotate_left(1);
        }
        Ok(reflections)
    }

    /// Each operator's changes. The first is none at all, which leaves the foundation alone.
    fn ideas(
        &self,
        cases: &[Case],
        failures: &[Finding<'_>],
        reflections: Vec<Reflection>,
    ) -> Vec<Vec<Change>> {
        let (parameters, mut ideas) = (&self.parameters, vec![Vec::new()]);
        let applies =
            |change: &Change| self.live.changed(std::slice::from_ref(change), parameters.caps()).is_ok();
        for changes in reflections
            .into_iter()
            .flat_map(|reflection| [reflection.edits, reflection.lessons, reflection.tooling])
        {
            ideas.push(changes.into_iter().filter(applies).collect());
        }
        if self.is_one_call() && self.live.grader.expects_answers() {
            // A quarter of the cap is left for a constraint or a merged change.
            let tokens = parameters.caps().added * 3 / 4;
            let hardest_first = failures.iter().map(|failure| failure.case).chain(cases);
            let fixed = examples::fixed(hardest_first, parameters.fixed_examples, tokens);
            let nearest =
                |&count: &usize| examples::nearest(cases, self.live.nearest.as_ref(), count, tokens);
            ideas.extend(
                fixed
                    .into_iter()
                    .chain(parameters.nearest_counts.iter().filter_map(nearest))
                    .map(|change| vec![change]),
            );
        }
        let mut distinct = Vec::new();
        for idea in ideas {
            if !distinct.contains(&idea) {
                distinct.push(idea);
            }
        }
        distinct
    }

    /// The live version with `changes`, unless they break a cap or were turned down before.
    async fn variant(&self, changes: Vec<Change>) -> Result<Option<Variant>> {
        let Ok(skill) = self.live.changed(&changes, self.parameters.caps()) else { return Ok(None) };
        let is_new = !self.colony.store.was_turned_down(self.base, &skill).await?;
        Ok(is_new.then(|| Variant::new(changes, self.colony.prompter(skill))))
    }
}

/// Where counting settles whether the form is at fault, it outranks a model that says otherwise. So it does one that
/// doubts its own diagnosis.
fn diagnose(counted: Diagnosis, reflections: &[Reflection]) -> Diagnosis {
    let blames_form = |diagnosis: &Diagnosis| diagnosis.root_cause == RootCause::WrongFormat;
    let is_credible = |said: &&Diagnosis| {
        let agrees = !blames_form(&counted) && !blames_form(said);
        counted.confidence.get() == 0.0 || (agrees && said.confidence.get() >= 0.5)
    };
    reflections.iter().map(|reflection| &reflection.diagnosis).find(is_credible).cloned().unwrap_or(counted)
}
