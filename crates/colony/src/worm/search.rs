//! What a search has to work with.

use hivewright_core::case::Case;
use hivewright_core::skill::Skill;
use hivewright_core::skill::delta::Operator;
use hivewright_store::Version;

use super::history::{History, operator_records};
use super::parameters::Parameters;
use super::policy;
use super::store::SearchStore;
use super::strategy::Strategy;
use crate::budget::Budget;
use crate::planner::{Subject, Target};
use crate::worker::Evaluator;
use crate::{Models, Progress, Result, meta};

/// A guess at the calls that a case takes when there are tools, for sizing samples.
const CALLS_WITH_TOOLS: usize = 5;
const CALLS_IN_A_PROGRAM: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Worm<'a> {
    pub(crate) store: SearchStore<'a>,
    pub(crate) models: &'a Models,
    pub(crate) settings: &'a meta::Settings,
    pub(crate) progress: &'a dyn Progress,
}

/// What to improve, and how.
#[derive(Clone, Copy)]
pub(crate) struct SearchInput<'a> {
    pub(crate) base: &'a Version,
    /// The content of `base`.
    pub(crate) live: &'a Subject,
    /// Search cases, already shuffled.
    pub(crate) cases: &'a [Case],
    /// Grades on those cases, at the expense of `budget`.
    pub(crate) evaluator: &'a Evaluator<'a>,
    pub(crate) budget: &'a Budget,
    /// The most that the budget will allow, so that samples can be sized to it.
    pub(crate) calls: Option<u64>,
    pub(crate) strategy: &'a Strategy,
    pub(crate) round: u32,
}

pub(super) struct Search<'a> {
    pub(super) worm: Worm<'a>,
    pub(super) base: &'a Version,
    pub(super) live: &'a Skill,
    pub(super) target: Target,
    pub(super) budget: &'a Budget,
    pub(super) evaluator: &'a Evaluator<'a>,
    pub(super) strategy: &'a Strategy,
    /// The strategy's, sized to the budget.
    pub(super) parameters: Parameters,
    pub(super) history: &'a History,
    pub(super) round: u32,
    /// The policy's weight for each of [`Operator::ALL`].
    operator_weights: Vec<f64>,
}

impl<'a> Search<'a> {
    pub(super) fn new(worm: Worm<'a>, input: SearchInput<'a>, history: &'a History) -> Result<Self> {
        let SearchInput { base, live, evaluator, budget, calls, strategy, round, .. } = input;
        let reference = evaluator.reference();
        let calls_to_answer = match reference.allowed_tools[..] {
            [] if evaluator.has_program() => CALLS_IN_A_PROGRAM,
            [] => 1,
            _ => CALLS_WITH_TOOLS,
        };
        let calls_a_case =
            calls_to_answer + reference.grader.iter().map(|each| each.grader.judge_calls()).sum::<usize>();
        Ok(Self {
            worm,
            base,
            live: live.content(),
            target: live.target(),
            budget,
            evaluator,
            strategy,
            parameters: strategy
                .parameters
                .within(calls.map_or(usize::MAX, |calls| calls as usize / calls_a_case)),
            history,
            round,
            operator_weights: policy::weigh(&strategy.policy, &operator_records(&history.insights))?,
        })
    }

    /// The skill whose cases these are: the live one, unless the planner is being improved.
    pub(super) fn reference(&self) -> &Skill {
        self.evaluator.reference()
    }

    /// Examples and constraints are about a reply that is the whole answer. A rubric has room for neither.
    pub(super) fn is_one_call(&self) -> bool {
        self.reference().allowed_tools.is_empty() && !self.reference().work.judge
    }

    /// How soon an operator's ideas get a place in the race. At zero they get none.
    pub(super) fn priority(&self, operator: Operator) -> f64 {
        let weight = Operator::ALL.iter().zip(&self.operator_weights).find(|(known, _)| **known == operator);
        let weight = weight.filter(|_| !self.worm.settings.forbids(&operator));
        weight.map_or(0.0, |(_, weight)| weight * self.parameters.weight(operator))
    }
}
