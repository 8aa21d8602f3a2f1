//! Runs a version on cases and grades what it makes of them.

use std::ops::ControlFlow;

use hivewright_core::Score;
use hivewright_core::case::Case;
use hivewright_core::evidence::Graded;
use hivewright_core::skill::Skill;
use hivewright_core::text::one_line;
use hivewright_model::Fault;

use super::grading::{self, Grade};
use super::in_program::ProgramRun;
use super::job::{Draft, Job, Mode, Runtime};
use super::outages::Outages;
use super::rambling;
use super::relatives::Relatives;
use crate::budget::Budget;
use crate::ordered::in_order;
use crate::planner::Subject;
use crate::{Error, Result, Runnable};

const TRACE_LINES: usize = 6;

pub(crate) struct Evaluator<'a> {
    runtime: Runtime<'a>,
    budget: &'a Budget,
    /// The live version of the skill whose cases these are. Its grader and checks grade every version, whatever their
    /// own say.
    reference: &'a Runnable,
    /// `None` where the first outage ends the job.
    outages: Option<Outages>,
    relatives: Relatives,
    grades: bool,
    alias: Option<&'a str>,
    /// Whether an arm may have the reply that another got to the very same request.
    shares_replies: bool,
    stops_rambling: bool,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(runtime: Runtime<'a>, budget: &'a Budget, reference: &'a Runnable) -> Self {
        let outages = Some(Outages::default());
        Self {
            runtime,
            budget,
            reference,
            outages,
            relatives: Relatives::default(),
            grades: true,
            alias: None,
            shares_replies: false,
            stops_rambling: false,
        }
    }

    /// For a search, whose variants have these very `cases` as examples.
    pub(crate) fn withholding(self, cases: &[Case]) -> Self {
        Self { relatives: Relatives::among(cases), ..self }
    }

    /// Where only scores matter. Evidence needs whole replies, for their tokens and time.
    pub(crate) fn stopping_hopeless_replies(self) -> Self {
        Self { stops_rambling: true, ..self }
    }

    /// For a verdict that must not rest on whichever cases the provider happened to answer.
    pub(crate) fn without_outages(self) -> Self {
        Self { outages: None, ..self }
    }

    /// Only a failure to answer gets a score.
    pub(crate) fn without_graders(self) -> Self {
        Self { grades: false, ..self }
    }

    /// Where two versions ask a model the same, a second call could only add noise to their difference. So a case that
    /// a change does not touch costs one call, and two equal answers get one ruling from a judge.
    pub(crate) fn paired(self) -> Self {
        Self { shares_replies: true, ..self }
    }

    /// Another name by which a program may call the version under test.
    pub(crate) fn also_named(self, name: &'a str) -> Self {
        Self { alias: Some(name), ..self }
    }

    pub(crate) fn reference(&self) -> &'a Skill {
        self.reference.skill()
    }

    pub(crate) fn has_program(&self) -> bool {
        self.runtime.programs.around(self.reference()).is_some()
    }

    pub(crate) async fn evaluate_all(&self, subject: &Subject, cases: &[Case]) -> Result<Vec<Graded>> {
        let model =
            if let Subject::Skill(version) = subject { version.model() } else { self.reference.model() };
        self.all(cases.iter().map(|case| self.evaluate(subject, case, "answer")), model?.client.concurrency())
            .await
    }

    /// How each case's first answer does against its second before the pairwise judge.
    pub(crate) async fn prefer_all(&self, rubric: &str, pairs: &[(&Case, &str, &str)]) -> Result<Vec<Grade>> {
        let prefer = async |(case, answer, rival): (&Case, &str, &str)| {
            let job = self.job(self.reference, case, format!("preference {}", case.id()));
            job.prefer(&mut job.log("grade"), rubric, answer, rival).await
        };
        let jobs = Vec::from_iter(pairs.iter().copied().map(|pair| Box::pin(prefer(pair))));
        self.all(jobs.into_iter(), self.runtime.judge.client.concurrency()).await
    }

    async fn all<T>(
        &self,
        jobs: impl Iterator<Item = impl Future<Output = Result<T>>>,
        width: usize,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        in_order(jobs, width, |result| {
            results.push(result);
            self.runtime.progress.step();
            ControlFlow::Continue(())
        })
        .await?;
        Ok(results)
    }

    fn job<'j>(&'j self, version: &'j Runnable, case: &'j Case, purpose: String) -> Job<'j> {
        let mode =
            Mode::Eval { purpose, recorded: &case.recorded, own: self.relatives.of(case), responder: None };
        let mut job = Job::new(self.runtime, self.budget, version, &case.input, &case.requirements, mode);
        job.reference = self.reference;
        job
    }

    /// A failure of the version's own making scores 0; one of the provider's or the judge's is a missing grade.
    pub(crate) async fn evaluate(&self, subject: &Subject, case: &Case, arm: &str) -> Result<Graded> {
        let (version, planner) = match subject {
            Subject::Skill(version) => (&**version, None),
            Subject::Planner(planner) => (self.reference, Some(planner)),
        };
        let purpose = format!("{} {}", if self.shares_replies { "pair" } else { arm }, case.id());
        let mut job = self.job(version, case, purpose.clone());
        job.planner = planner;
        if self.stops_rambling {
            job.hopeless_after = rambling::hopeless_after(case, version.skill(), self.reference());
        }
        let (draft, result) = self.answer(&job, case, &purpose).await;
        let grade = match result {
            Ok(()) if self.grades => Box::pin(job.grade(case, &draft)).await,
            Ok(()) => {
                let failure = grading::failure(&draft.work);
                Ok(((failure.is_some().then_some(Score::ZERO), failure), Vec::new()))
            }
            // Its model cannot be given one of its files, which says nothing of the version's quality.
            Err(Error::Invalid(cause)) if !case.input.files.is_empty() => {
                Ok(((None, Some(cause.0)), Vec::new()))
            }
            Err(error) => Err(error),
        };
        let outages = self.outages.as_ref();
        let ((score, problem), scores) = match grade {
            Err(Error::Model(error))
                if error.fault == Fault::Outage && outages.is_some_and(|it| it.tolerate(arm)) =>
            {
                ((None, Some(error.message)), Vec::new())
            }
            other => other.inspect(|_| outages.iter().for_each(|outages| outages.end(arm)))?,
        };
        let work = draft.work;
        let steps = work.plans.iter().flat_map(|plan| &plan.steps);
        let steps = steps.map(|step| format!("planned: {}", one_line(&step.goal, 100))).take(TRACE_LINES);
        let calls = &job.totals().trace;
        let calls = calls[calls.len().saturating_sub(TRACE_LINES)..].iter().cloned();
        Ok(Graded {
            score,
            problem: problem.into_iter().chain(work.findings).reduce(|first, next| format!("{first} {next}")),
            scores,
            trace: Vec::from_iter(steps.chain(calls)).join("\n"),
            answered_by: work.answered_by.filter(|_| version.skill().student.is_some()),
            tokens: work.usage.input_tokens.saturating_add(work.usage.output_tokens),
            cost_usd: work.cost_usd,
            latency_ms: work.latency_ms,
            output: work.output.unwrap_or_default(),
        })
    }

    /// The job's own answer, or that of the program around the skill.
    async fn answer(&self, job: &Job<'_>, case: &Case, purpose: &str) -> (Draft, Result<()>) {
        let Some(program) = self.runtime.programs.around(self.reference()) else { return job.run().await };
        let run = ProgramRun {
            runtime: self.runtime,
            budget: self.budget,
            version: job.version,
            reference: self.reference,
            alias: self.alias,
            case,
            purpose,
            withheld: self.relatives.and_itself(case),
            calls: Default::default(),
        };
        let (work, trace, result) = Box::pin(run.run(program)).await;
        job.totals().trace = trace;
        (Draft { files: case.input.files.clone(), work, ..Draft::default() }, result)
    }
}
