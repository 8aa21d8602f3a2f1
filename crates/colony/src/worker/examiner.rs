//! Runs a version on cases and grades its answers.

use std::ops::ControlFlow;

use hivewright_core::Score;
use hivewright_core::case::Case;
use hivewright_core::chat::{Reply, Request};
use hivewright_core::evidence::Graded;
use hivewright_core::grader::{Check, Grader};
use hivewright_core::skill::Prompter;
use hivewright_model::{Client, Fault, ModelError};

use super::outages::Outages;
use super::{judge, shortfall};
use crate::ordered::in_order;
use crate::purse::Purse;
use crate::{Colony, Error, Models, Progress, Result};

/// The cases that `grader` can grade. A comment with no answer, for one, may only be read.
pub(crate) fn gradable(mut cases: Vec<Case>, grader: &Grader) -> Vec<Case> {
    cases.retain(|case| grader.check(case.expected.as_deref()).is_ok());
    cases
}

pub(crate) struct Examiner<'a> {
    models: &'a Models,
    progress: &'a dyn Progress,
    purse: &'a Purse,
    grader: &'a Grader,
    outages: Outages,
}

impl<'a> Examiner<'a> {
    /// Every version that this examiner runs is graded by `grader`, whatever its own says.
    pub(crate) fn new(colony: &'a Colony, purse: &'a Purse, grader: &'a Grader) -> Self {
        Self {
            models: &colony.models,
            progress: &*colony.progress,
            purse,
            grader,
            outages: Outages::default(),
        }
    }

    pub(crate) async fn examine_all(&self, version: &Prompter, cases: &[Case]) -> Result<Vec<Graded>> {
        let mut results = Vec::with_capacity(cases.len());
        let jobs = cases.iter().map(|case| self.examine(version, case, "answer"));
        in_order(jobs, self.models.worker.client.concurrency(), |graded| {
            results.push(graded);
            self.progress.step();
            ControlFlow::Continue(())
        })
        .await?;
        Ok(results)
    }

    /// A failure of the version's own making scores 0. One of the provider's or the judge's is a missing grade.
    pub(crate) async fn examine(&self, version: &Prompter, case: &Case, arm: &str) -> Result<Graded> {
        let (client, request) = (&self.models.worker.client, version.request_unseen(&case.input));
        let reply = match self.ask(client, &request, arm).await? {
            Ok(reply) => reply,
            Err(error) => {
                let score = (error.fault == Fault::Prompt).then_some(Score::ZERO);
                return Ok(Graded { score, problem: Some(error.message), ..Graded::default() });
            }
        };
        let (score, problem) =
            match (shortfall(&request, &reply), self.grader.check(case.expected.as_deref())?) {
                (Some(problem), _) => (Some(Score::ZERO), Some(problem)),
                (None, Check::Rule(rule)) => (Some(rule(&reply.text)), None),
                (None, Check::Judge { rubric }) => {
                    let request =
                        judge::request(rubric, case, &reply.text, self.models.judge.max_output_tokens);
                    match self.ask(&self.models.judge.client, &request, arm).await? {
                        Ok(ruling) => judge::read(&ruling.text),
                        Err(error) => {
                            return Ok(Graded {
                                output: reply.text,
                                problem: Some(error.message),
                                ..Graded::default()
                            });
                        }
                    }
                }
            };
        self.outages.end(arm);
        Ok(Graded {
            score,
            problem,
            tokens: reply.usage.input_tokens.saturating_add(reply.usage.output_tokens),
            cost_usd: client.price().cost(reply.usage),
            latency_ms: reply.latency_ms,
            output: reply.text,
        })
    }

    /// The inner error loses one case; the outer one stops the job.
    async fn ask(
        &self,
        client: &Client,
        request: &Request,
        arm: &str,
    ) -> Result<std::result::Result<Reply, ModelError>> {
        match self.purse.call(client, request, arm).await {
            Err(Error::Model(error)) if error.fault == Fault::Prompt => Ok(Err(error)),
            Err(Error::Model(error)) if error.fault == Fault::Outage && self.outages.bear(arm) => {
                Ok(Err(error))
            }
            other => other.map(Ok),
        }
    }
}

impl Error {
    /// The failure of a job in which nothing could be graded.
    pub(crate) fn ungraded<'a>(results: impl IntoIterator<Item = &'a Graded>) -> Self {
        let problem = results
            .into_iter()
            .filter(|graded| graded.score.is_none())
            .find_map(|graded| graded.problem.as_deref());
        Self::Failed(format!("no case could be graded: {}", problem.unwrap_or("there was none to run")))
    }
}
