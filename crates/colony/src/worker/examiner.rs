//! Runs a version on cases and grades what it makes of them.

use std::ops::ControlFlow;

use hivewright_core::Score;
use hivewright_core::brief::{CriterionKind, CriterionStatus};
use hivewright_core::case::Case;
use hivewright_core::evidence::Graded;
use hivewright_core::grader::{Check, Grader};
use hivewright_core::skill::Prompter;
use hivewright_core::text::{clip_middle, one_line};
use hivewright_model::Fault;

use super::job::{Draft, Job};
use super::judge;
use super::lane::Mode;
use super::outages::Outages;
use crate::ordered::in_order;
use crate::purse::Purse;
use crate::{Colony, Error, Result};

const TRACE_LINES: usize = 6;

/// The cases that can be graded. A comment with no answer, for one, may only be read.
pub(crate) fn gradable(mut cases: Vec<Case>, grader: &Grader) -> Vec<Case> {
    cases.retain(|case| case.check(grader).is_ok());
    cases
}

pub(crate) struct Examiner<'a> {
    colony: &'a Colony,
    purse: &'a Purse,
    /// The live skill whose cases these are. Its grader grades every version, whatever their own say.
    host: &'a Prompter,
    outages: Outages,
}

impl<'a> Examiner<'a> {
    pub(crate) fn new(colony: &'a Colony, purse: &'a Purse, host: &'a Prompter) -> Self {
        Self { colony, purse, host, outages: Outages::default() }
    }

    pub(crate) async fn examine_all(&self, version: &Prompter, cases: &[Case]) -> Result<Vec<Graded>> {
        let mut results = Vec::with_capacity(cases.len());
        let jobs = cases.iter().map(|case| self.examine(version, case, "answer"));
        in_order(jobs, self.colony.models.worker.client.concurrency(), |graded| {
            results.push(graded);
            self.colony.progress.step();
            ControlFlow::Continue(())
        })
        .await?;
        Ok(results)
    }

    /// `version` is one of the host skill, or of the planner. A failure of its own making scores 0; one of the
    /// provider's or the judge's is a missing grade.
    pub(crate) async fn examine(&self, version: &Prompter, case: &Case, arm: &str) -> Result<Graded> {
        let brief = case.brief();
        let is_planner = version.skill().name != self.host.skill().name;
        let mode = Mode::Rehearsal {
            purpose: format!("{arm} {}", case.id()),
            recorded: case.setup.as_ref().map(|setup| &setup.recorded),
        };
        let mut job =
            Job::new(self.colony, self.purse, &brief, if is_planner { self.host } else { version }, mode);
        job.planner = is_planner.then_some(version);
        let (draft, result) = job.run().await;
        let grade = match result {
            Ok(()) => self.grade(&job, case, &draft).await,
            Err(error) => Err(error),
        };
        let (score, problem) = match grade {
            Err(Error::Model(error)) if error.fault == Fault::Outage && self.outages.bear(arm) => {
                (None, Some(error.message))
            }
            other => other.inspect(|_| self.outages.end(arm))?,
        };
        let work = draft.work;
        let steps = work
            .plans
            .iter()
            .flat_map(|plan| &plan.steps)
            .map(|step| format!("planned: {}", one_line(&step.goal, 100)));
        let calls = &job.tally().trace;
        Ok(Graded {
            score,
            problem: problem.into_iter().chain(work.findings).reduce(|first, next| format!("{first} {next}")),
            trace: steps
                .take(TRACE_LINES)
                .chain(calls[calls.len().saturating_sub(TRACE_LINES)..].iter().cloned())
                .collect::<Vec<_>>()
                .join("\n"),
            tokens: work.usage.input_tokens.saturating_add(work.usage.output_tokens),
            cost_usd: work.cost_usd,
            latency_ms: work.latency_ms,
            output: work.output.unwrap_or_default(),
        })
    }

    async fn grade(
        &self,
        job: &Job<'_>,
        case: &Case,
        draft: &Draft,
    ) -> Result<(Option<Score>, Option<String>)> {
        let work = &draft.work;
        let mut lane = job.lane("grade");
        if let Some(error) = &work.error {
            let failed = work.criteria.iter().find(|criterion| criterion.status == CriterionStatus::Unmet);
            // Worm's lessons reach the Worker, so it learns no more of a hidden check than the Worker may.
            if work
                .criteria
                .iter()
                .any(|it| it.kind == CriterionKind::HiddenCheck && it.status == CriterionStatus::Unmet)
            {
                return Ok((Some(Score::ZERO), Some("a hidden check failed".to_owned())));
            }
            return Ok((
                Some(Score::ZERO),
                Some(
                    format!("{error} {}", clip_middle(failed.map_or("", |unmet| &unmet.detail), 300))
                        .trim()
                        .to_owned(),
                ),
            ));
        }
        Ok(match case.check(&self.host.skill().grader)? {
            None => (work.score, work.score.is_none().then(|| "no criterion could be checked".to_owned())),
            Some(Check::Rule(rule)) => (Some(rule(work.output.as_deref().unwrap_or_default())), None),
            Some(Check::Command(command)) => {
                let check = job
                    .check(&mut lane, CriterionKind::HiddenCheck, command, draft, case.expected.as_deref())
                    .await?;
                let passed = check.status == CriterionStatus::Met;
                (Some(passed.into()), (!passed).then(|| clip_middle(&check.detail, 300)))
            }
            Some(Check::Judge { rubric }) => {
                let seat = &self.colony.models.judge;
                let result = job.result_for_judge(draft).await?;
                let request = judge::request(
                    rubric,
                    &case.input,
                    case.expected.as_deref(),
                    &result,
                    seat.max_output_tokens,
                );
                lane.ask(seat, &request)
                    .await?
                    .map_or_else(|reason| (None, Some(reason)), |ruling| judge::read(&ruling.text))
            }
        })
    }
}

impl Error {
    /// The failure of a job in which nothing could be graded.
    pub(crate) fn ungraded<'a>(results: impl IntoIterator<Item = &'a Graded>) -> Self {
        let problem = results
            .into_iter()
            .filter(|graded| graded.score.is_none())
            .find_map(|graded| graded.problem.as_deref());
        Self::Ungraded(problem.unwrap_or("there was none to run").to_owned())
    }
}
