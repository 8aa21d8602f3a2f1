//! Two runs on the same cases, and whether the new one is better.

use std::collections::HashMap;

use serde::{Serialize, Serializer};

use super::case_result::CaseResult;
use super::run::{Evaluation, Figures, Run};
use crate::case_file::Listed;
use crate::evidence::{Graded, Pair};
use crate::gate::{Difference, Estimate, MAX_MISSING_SHARE, mean_gain};
use crate::grouping::by_group;
use crate::regression::{self, Regression};
use crate::{Invalid, Score, invalid};

#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub outcome: Difference,
    /// The outcome and its grounds, in a sentence or two.
    pub summary: String,
    /// The new side's score less the old one's, as a mean over groups.
    pub gain: Estimate,
    /// The loss that `no_worse` rules out.
    pub margin: f64,
    /// The cases that have both grades, and how many groups they are in.
    pub pairs: usize,
    pub groups: usize,
    pub better: usize,
    pub worse: usize,
    /// Cases that lack a grade on either side.
    pub missing: usize,
    /// The labels and fields on which the new side is shown to be worse, though it is not worse in all.
    pub regressions: Vec<Regression>,
    pub notes: Vec<String>,
    pub old: Side,
    pub new: Side,
    #[serde(serialize_with = "listed")]
    pub results: Vec<Pair>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Side {
    #[serde(flatten)]
    pub run: Run,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
struct ComparedCase<'a> {
    #[serde(flatten)]
    case: Listed,
    old: &'a Graded,
    new: &'a Graded,
}

impl<'a> From<&'a Pair> for ComparedCase<'a> {
    fn from(pair: &'a Pair) -> Self {
        Self { case: Listed::from(&pair.case), old: &pair.baseline, new: &pair.candidate }
    }
}

fn listed<S: Serializer>(pairs: &[Pair], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(pairs.iter().map(ComparedCase::from))
}

/// Each group's mean gain. A new grade that is missing counts as `if_missing`.
fn gains(pairs: &[Pair], if_missing: Option<Score>) -> Vec<f64> {
    let gain = |pair: &Pair| Some(pair.candidate.score.or(if_missing)?.get() - pair.baseline.score?.get());
    let groups =
        by_group(pairs.iter().filter_map(|pair| Some((pair, gain(pair)?))), |(pair, _)| pair.group_id());
    groups.iter().map(|group| group.iter().map(|(_, gain)| gain).sum::<f64>() / group.len() as f64).collect()
}

/// The cases that both ran with the same expected answers, in the old run's order and groups.
fn matched(old: Vec<CaseResult>, new: Vec<CaseResult>) -> Vec<Pair> {
    let mut new: HashMap<_, _> = new.into_iter().map(|result| (result.case.id(), result)).collect();
    let pair = |CaseResult { case, group, graded }: CaseResult| {
        let other = new.remove(&case.id()).filter(|other| other.case.is_graded_like(&case))?;
        Some(Pair { case, baseline: graded, candidate: other.graded, group: Some(group), targeted: false })
    };
    old.into_iter().filter_map(pair).collect()
}

fn side(run: Run, pairs: &[Pair], answer: fn(&Pair) -> &Graded) -> Option<Side> {
    let result = |pair: &Pair| CaseResult {
        case: pair.case.clone(),
        group: pair.group_id(),
        graded: answer(pair).clone(),
    };
    Some(Side { run, figures: Figures::of(&Vec::from_iter(pairs.iter().map(result)))? })
}

impl Comparison {
    /// `is_unchanged` says that both sides are the same content on the same model. The inner error says why the runs
    /// support no verdict.
    pub fn of(
        old: Evaluation,
        new: Evaluation,
        margin: f64,
        is_unchanged: bool,
    ) -> Result<Result<Self, String>, Invalid> {
        if old.run.graded_by != new.run.graded_by || old.run.judge != new.run.judge {
            return Err(invalid!(
                "the two runs had different graders or judges; compare the versions instead, as NAME@VERSION"
            ));
        }
        let given = old.results.len().max(new.results.len());
        let pairs = matched(old.results, new.results);
        if pairs.is_empty() {
            return Err(invalid!("the two runs have no case in common"));
        }
        let mut notes = old.notes;
        notes.extend(Vec::from_iter(new.notes.into_iter().filter(|note| !notes.contains(note))));
        if pairs.len() < given {
            notes.push(format!("Only the {} cases that both runs have are compared.", pairs.len()));
        }
        Ok(Self::weigh([old.run, new.run], pairs, margin, is_unchanged).map(|found| Self { notes, ..found }))
    }

    fn weigh(
        [old, new]: [Run; 2],
        pairs: Vec<Pair>,
        margin: f64,
        is_unchanged: bool,
    ) -> Result<Self, String> {
        let answers = || pairs.iter().flat_map(|pair| [&pair.baseline, &pair.candidate]);
        let cause = |of: fn(&&Graded) -> bool| {
            answers().filter(of).find_map(|answer| answer.problem.as_deref()).unwrap_or_default()
        };
        if answers().all(Graded::is_unanswered) {
            return Err(format!("neither side answered any case. The first: {}", cause(|_| true)));
        }
        let graded = Vec::from_iter(pairs.iter().filter(|pair| pair.is_graded()));
        let missing = pairs.len() - graded.len();
        let too_few = || {
            let first = cause(|answer| answer.score.is_none());
            format!("{missing} of {} cases have no grade. The first: {first}", pairs.len())
        };
        if missing as f64 > MAX_MISSING_SHARE * pairs.len() as f64 {
            return Err(too_few());
        }
        let by_group = gains(&pairs, None);
        let mut gain = mean_gain(&by_group).ok_or_else(too_few)?;
        let cautious = mean_gain(&gains(&pairs, Some(Score::ZERO))).ok_or_else(too_few)?;
        let mut outcome = Difference::of(gain, cautious, margin);
        let better = graded.iter().filter(|pair| pair.candidate.score > pair.baseline.score).count();
        let worse = graded.iter().filter(|pair| pair.candidate.score < pair.baseline.score).count();
        let mut summary = format!(
            "{} Of {} cases, {better} got better and {worse} worse.",
            finding(outcome, gain, margin),
            graded.len()
        );
        if is_unchanged && better + worse == 0 {
            outcome = Difference::NoWorse;
            gain = Estimate { mean: 0.0, low: 0.0, high: 0.0 };
            summary = "No worse: both sides are the same prompt on the same model.".to_owned();
        }
        Ok(Self {
            outcome,
            summary,
            gain,
            margin,
            pairs: graded.len(),
            groups: by_group.len(),
            better,
            worse,
            missing,
            regressions: if outcome == Difference::Worse { Vec::new() } else { regression::find(&graded) },
            notes: Vec::new(),
            old: side(old, &pairs, |pair| &pair.baseline).ok_or_else(too_few)?,
            new: side(new, &pairs, |pair| &pair.candidate).ok_or_else(too_few)?,
            results: pairs,
        })
    }
}

fn finding(outcome: Difference, gain: Estimate, margin: f64) -> String {
    let [mean, low, high, margin] = [gain.mean, gain.low, gain.high, margin].map(|share| share * 100.0);
    let change = format!("{mean:+.1} points (95% interval {low:+.1} to {high:+.1})");
    match outcome {
        Difference::Better => format!("Better: {change}."),
        Difference::NoWorse => format!("No worse: {change}, which rules out a loss of {margin:.0} points."),
        Difference::Undecided => {
            format!("Undecided: {change}. There are too few cases to rule out a loss of {margin:.0} points.")
        }
        Difference::Worse => format!("Worse: {change}."),
    }
}
