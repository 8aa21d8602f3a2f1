//! Worm: studies a skill's failures on search cases, and proposes the one change that did best on them.
//!
//! It is handed the search cases and never loads any, so held-out cases cannot reach it.

mod constraint;
mod examples;
mod field;
mod incidents;
mod memory;
mod operators;
mod parameters;
mod policy;
mod race;
mod reflect;
mod scripts;
mod strategy;

use hivewright_core::candidate::{Diagnosis, Rationale, RootCause};
use hivewright_core::case::Case;
use hivewright_core::grader::Grader;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_core::skill::{Prompter, Skill};
use hivewright_store::Version;
use hivewright_store::strategies::{Archived, Insight};

pub use self::memory::Rank;
pub(crate) use self::memory::{Memory, operator_records, ranks};
pub(crate) use self::parameters::Step;
pub use self::parameters::{Complexity, Parameters, Weights};
use self::policy::FailureItem;
pub use self::policy::OperatorRecord;
use self::race::Variant;
pub(crate) use self::reflect::structured;
use self::reflect::{Finding, Reflection};
pub use self::strategy::Strategy;
use crate::purse::{Purse, unless_spent};
use crate::worker::{Examiner, gradable};
use crate::{Colony, Error, Result};

/// A guess at the calls that a case takes when there are tools, for sizing samples.
const CALLS_WITH_TOOLS: usize = 5;

pub(crate) enum Proposal {
    Finalist(Box<Skill>, Rationale),
    /// The skill is not at fault: its plans are.
    BlamePlanner,
    /// The live version failed none of this many cases.
    Flawless(usize),
    /// The budget ran out before any variants were compared.
    OutOfBudget,
    /// Why there is none, as a sentence.
    Nothing(String),
}

/// What to improve, and how.
#[derive(Clone, Copy)]
pub(crate) struct Quest<'a> {
    pub(crate) base: &'a Version,
    pub(crate) live: &'a Skill,
    /// The skill whose cases these are: `live` itself, unless that is the planner.
    pub(crate) host: &'a Prompter,
    /// Search cases, already shuffled.
    pub(crate) cases: &'a [Case],
    pub(crate) strategy: &'a Strategy,
    pub(crate) round: u32,
    /// The most that the purse will allow, so that samples can be sized to it.
    pub(crate) calls: Option<u64>,
}

pub(crate) struct Found {
    pub(crate) proposal: Proposal,
    /// Every variant that was compared, the best first and the live version last.
    pub(crate) variants: Vec<Archived>,
    pub(crate) insights: Vec<Insight>,
}

impl From<Proposal> for Found {
    fn from(proposal: Proposal) -> Self {
        Self { proposal, variants: Vec::new(), insights: Vec::new() }
    }
}

struct Search<'a> {
    colony: &'a Colony,
    base: &'a Version,
    live: &'a Skill,
    host: &'a Skill,
    purse: &'a Purse,
    examiner: Examiner<'a>,
    strategy: &'a Strategy,
    /// The strategy's, sized to the budget.
    parameters: Parameters,
    memory: &'a Memory,
    round: u32,
    /// The policy's weight for each of [`Operator::ALL`].
    favour: Vec<f64>,
}

pub(crate) async fn search(
    colony: &Colony,
    purse: &Purse,
    quest: Quest<'_>,
    memory: &Memory,
) -> Result<Found> {
    let Quest { base, live, host, cases, strategy, round, calls } = quest;
    let calls_to_answer = if host.skill().allowed_tools.is_empty() { 1 } else { CALLS_WITH_TOOLS };
    let calls_a_case = calls_to_answer + usize::from(matches!(host.skill().grader, Grader::Judge { .. }));
    let search = Search {
        colony,
        base,
        live,
        purse,
        host: host.skill(),
        examiner: Examiner::new(colony, purse, host),
        strategy,
        parameters: strategy
            .parameters
            .within(calls.map_or(usize::MAX, |calls| calls as usize / calls_a_case)),
        memory,
        round,
        favour: policy::weigh(&strategy.policy, &operator_records(&memory.insights))?,
    };
    let found = unless_spent(search.run(cases).await)?;
    colony.progress.end();
    Ok(found.unwrap_or_else(|| Proposal::OutOfBudget.into()))
}

impl Search<'_> {
    async fn run(&self, all: &[Case]) -> Result<Found> {
        let cases = gradable(all.to_vec(), &self.host.grader);
        let mut parents = self.parents().await?;
        let (mut studied, mut failures) = self.study(&parents.main, &cases).await?;
        // A parent with nothing left to mend goes to the race as it is, and the live version is studied instead.
        let mut flawless = None;
        if failures.is_empty() && !parents.main.changes.is_empty() {
            flawless = Some(std::mem::replace(&mut parents.main, self.root()));
            (studied, failures) = self.study(&parents.main, &cases).await?;
        }
        if failures.is_empty() {
            return Ok(Proposal::Flawless(studied).into());
        }
        let parent = parents.main.prompter.skill();
        let shape = constraint::infer(parent, &cases).filter(|_| self.is_one_call());
        let counted = reflect::count_causes(&failures, shape.as_ref().or(parent.output.as_ref()));

        // A constraint that helps goes under every other change, since none of them can show its worth without it.
        let constrain = |shape| self.child(&parents.main, Operator::Constraint, &[Change::Constrain(shape)]);
        if let Some(constrained) = self.unless_turned_down(shape.and_then(constrain)).await? {
            self.colony.progress.begin("Trying an output constraint", studied);
            let remaining = self.failures(&constrained.prompter, &cases[..studied]).await?;
            if remaining.len() < failures.len() {
                parents.main = constrained;
                failures = remaining;
            }
        }

        let failures = self.worth_studying(failures)?;
        let parent = parents.main.prompter.skill();
        let reflections = self.reflect(parent, all, &failures).await?;
        let diagnosis = diagnose(counted, &reflections);
        tracing::info!("Root cause: {}", diagnosis.describe());
        let was_planned = failures
            .iter()
            .flat_map(|failure| &failure.result)
            .any(|result| result.trace.starts_with("planned"));
        if diagnosis.root_cause == RootCause::BadPlan && was_planned && !self.is_planner() {
            return Ok(Proposal::BlamePlanner.into());
        }
        let ideas = self.ideas(parent, &cases, &failures, reflections);
        let mut field = self.field(parents, &ideas).await?;
        flawless = flawless.filter(|flawless| field.iter().all(|variant| variant.digest != flawless.digest));
        field.extend(self.unless_turned_down(flawless).await?);
        if field.is_empty() {
            let reason = "Worm found no change that has not been turned down already.";
            return Ok(Proposal::Nothing(reason.to_owned()).into());
        }
        // Variants were made from the studied cases, so they race on the others first.
        self.compare(field, &[&cases[studied..], &cases[..studied]].concat(), diagnosis).await
    }

    async fn compare(&self, field: Vec<Variant>, cases: &[Case], diagnosis: Diagnosis) -> Result<Found> {
        let finish = self.race(field, cases).await?;
        let (variants, insights) = self.remember(&finish.order, cases).await?;
        let proposal = match finish.order.first().filter(|_| finish.has_winner) {
            Some(winner) => {
                let rationale = Rationale {
                    diagnosis,
                    changes: winner.record().changes,
                    tried: finish.order.iter().map(Variant::record).collect(),
                    on: self.is_planner().then(|| self.host.name.clone()),
                };
                Proposal::Finalist(Box::new(winner.prompter.skill().clone()), rationale)
            }
            None if finish.cut_short => Proposal::OutOfBudget,
            None => Proposal::Nothing("No variant beat the live version on the search cases.".to_owned()),
        };
        Ok(Found { proposal, variants, insights })
    }

    fn is_planner(&self) -> bool {
        self.live.name != self.host.name
    }

    /// Examples and constraints are about a reply that is the whole answer.
    fn is_one_call(&self) -> bool {
        self.host.allowed_tools.is_empty()
    }

    /// How soon an operator's ideas get a place in the race. At zero they get none.
    fn priority(&self, operator: Operator) -> f64 {
        let favour = Operator::ALL.iter().zip(&self.favour).find(|(known, _)| **known == operator);
        let favour = favour.filter(|_| !self.colony.meta.forbids(&operator));
        favour.map_or(0.0, |(_, favour)| favour * self.parameters.weight(operator))
    }

    /// Runs a parent on batches of cases until enough have failed. Returns how many it ran.
    async fn study<'c>(&self, parent: &Variant, cases: &'c [Case]) -> Result<(usize, Vec<Finding<'c>>)> {
        let mut studied = 0;
        let mut failures = Vec::new();
        for batch in cases.chunks(self.parameters.study_cases).take(self.parameters.study_batches) {
            self.colony.progress.begin("Looking for failures", batch.len());
            failures.extend(self.failures(&parent.prompter, batch).await?);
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

    /// The failures that the policy picks, in its order.
    fn worth_studying<'c>(&self, mut failures: Vec<Finding<'c>>) -> Result<Vec<Finding<'c>>> {
        failures.truncate(policy::MAX_ITEMS);
        let item = |(position, Finding { case, result }): (usize, &Finding<'_>)| FailureItem {
            score: result.as_ref().and_then(|result| result.score).map_or(0.0, f64::from),
            length: case.input.chars().count(),
            commented: case.note.is_some(),
            repeats: failures[..position].iter().filter(|other| other.case.expected == case.expected).count(),
            missed_by: self.memory.missed_by(case),
        };
        let weights =
            policy::weigh(&self.strategy.policy, &Vec::from_iter(failures.iter().enumerate().map(item)))?;
        Ok(policy::ranked(&weights).into_iter().map(|position| failures[position].clone()).collect())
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
