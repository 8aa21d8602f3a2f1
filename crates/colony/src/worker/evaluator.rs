//! Runs a version on cases and grades what it makes of them.

use std::ops::ControlFlow;

use hivewright_core::Score;
use hivewright_core::brief::{CriterionKind, CriterionStatus};
use hivewright_core::case::Case;
use hivewright_core::evidence::Graded;
use hivewright_core::grader::{Check, Part, total};
use hivewright_core::skill::Skill;
use hivewright_core::text::{clip_middle, one_line};
use hivewright_model::Fault;

use super::job::{Draft, Job, Mode, Runtime};
use super::judge;
use super::outages::Outages;
use super::relatives::Relatives;
use super::step_log::StepLog;
use super::unrunnable;
use crate::budget::Budget;
use crate::ordered::in_order;
use crate::planner::Subject;
use crate::{Error, Result, Runnable};

const TRACE_LINES: usize = 6;

/// A score, if there is one, and what was wrong.
type Grade = (Option<Score>, Option<String>);

pub(crate) struct Evaluator<'a> {
    runtime: Runtime<'a>,
    budget: &'a Budget,
    /// The live version of the skill whose cases these are. Its grader and checks grade every version, whatever their
    /// own say.
    reference: &'a Runnable,
    outages: Outages,
    relatives: Relatives,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(runtime: Runtime<'a>, budget: &'a Budget, reference: &'a Runnable) -> Self {
        Self { runtime, budget, reference, outages: Outages::default(), relatives: Relatives::default() }
    }

    /// For a search, whose variants have these very `cases` as examples.
    pub(crate) fn withholding(self, cases: &[Case]) -> Self {
        Self { relatives: Relatives::among(cases), ..self }
    }

    pub(crate) fn reference(&self) -> &'a Skill {
        self.reference.skill()
    }

    pub(crate) async fn evaluate_all(&self, subject: &Subject, cases: &[Case]) -> Result<Vec<Graded>> {
        let mut results = Vec::with_capacity(cases.len());
        let jobs = cases.iter().map(|case| self.evaluate(subject, case, "answer"));
        in_order(jobs, self.reference.model()?.client.concurrency(), |graded| {
            results.push(graded);
            self.runtime.progress.step();
            ControlFlow::Continue(())
        })
        .await?;
        Ok(results)
    }

    /// A failure of the version's own making scores 0; one of the provider's or the judge's is a missing grade.
    pub(crate) async fn evaluate(&self, subject: &Subject, case: &Case, arm: &str) -> Result<Graded> {
        let (version, planner) = match subject {
            Subject::Skill(version) => (&**version, None),
            Subject::Planner(planner) => (self.reference, Some(planner)),
        };
        let mode = Mode::Eval {
            purpose: format!("{arm} {}", case.id()),
            recorded: &case.recorded,
            own: self.relatives.of(case),
        };
        let mut job = Job::new(self.runtime, self.budget, version, &case.input, &case.requirements, mode);
        job.reference = self.reference;
        job.planner = planner;
        let (draft, result) = job.run().await;
        let grade = match result {
            Ok(()) => Box::pin(self.grade(&job, case, &draft)).await,
            Err(error) => Err(error),
        };
        let (score, problem) = match grade {
            Err(Error::Model(error)) if error.fault == Fault::Outage && self.outages.tolerate(arm) => {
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
        let calls = &job.totals().trace;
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

    async fn grade(&self, job: &Job<'_>, case: &Case, draft: &Draft) -> Result<Grade> {
        let work = &draft.work;
        let mut log = job.log("grade");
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
        let Some(mut parts) = case.check(&self.reference.skill().grader)? else {
            return Ok((
                work.score,
                work.score.is_none().then(|| "no criterion could be checked".to_owned()),
            ));
        };
        // Rules cost nothing, and once a required one has failed no judge need be paid.
        parts.sort_by_key(|part| !part.is_rule());
        let mut scores = Vec::new();
        let mut problems = Vec::new();
        for part in &parts {
            let (score, problem) = self.grade_part(job, &mut log, case, draft, part).await?;
            if (parts.len() > 1 || !case.graders.is_empty()) && score != Some(Score::ONE) {
                problems.push(part.grader.shortfall(score, problem.as_deref()));
            } else {
                problems.extend(problem);
            }
            scores.push((part.grader, score));
            if part.grader.vetoes(score) {
                break;
            }
        }
        Ok((total(&scores), (!problems.is_empty()).then(|| problems.join("; "))))
    }

    /// The best grade that one grader gives against any of the case's answers.
    async fn grade_part(
        &self,
        job: &Job<'_>,
        log: &mut StepLog<'_>,
        case: &Case,
        draft: &Draft,
        part: &Part<'_>,
    ) -> Result<Grade> {
        let mut best: Option<Grade> = None;
        for check in &part.checks {
            let grade = match check {
                Check::Rule(rule) => (Some(rule(draft.work.output.as_deref().unwrap_or_default())), None),
                Check::Command { command, expected } => {
                    let check = job.check(log, job.hidden_check(command, *expected), draft).await?;
                    let passed = check.status == CriterionStatus::Met;
                    match unrunnable::cause(command, &check.detail, |path| self.is_works(job, draft, path)) {
                        Some(cause) => (None, Some(cause)),
                        None => (Some(passed.into()), (!passed).then(|| clip_middle(&check.detail, 300))),
                    }
                }
                Check::Judge { rubric } => {
                    let model = self.runtime.judge;
                    let result = job.result_for_judge(draft).await?;
                    let request = judge::request(
                        rubric,
                        &case.input.full_text(),
                        &case.answers(),
                        &result,
                        model.max_output_tokens,
                    );
                    log.call_model(model, &request).await?.map_or_else(
                        |reason| (None, Some(reason)),
                        |ruling| judge::read(&request, &ruling.text),
                    )
                }
            };
            if grade.0.is_none_or(|score| score == Score::ONE) {
                return Ok(grade);
            }
            best = best.filter(|best| best.0 >= grade.0).or(Some(grade));
        }
        Ok(best.unwrap_or_default())
    }

    /// Whether the work made this file, or had the tools to make it and was not given it.
    fn is_works(&self, job: &Job<'_>, draft: &Draft, path: &str) -> bool {
        let name = path.trim_start_matches("./");
        let is_local = path.contains('/') && !path.starts_with('/') && !name.starts_with(".skill/");
        let is_given = job.input.files.contains_key(name) || self.reference().attachments.contains_key(name);
        job.made(&draft.files).contains_key(name)
            || (is_local && !is_given && !self.reference().allowed_tools.is_empty())
    }
}
