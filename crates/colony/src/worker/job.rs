//! What one run of a version has to work with, and what it has done so far.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::brief::Requirements;
use hivewright_core::budget::Usd;
use hivewright_core::case::Recorded;
use hivewright_core::chat::{Reply, Request, ToolCall, Usage};
use hivewright_core::input::Input;
use hivewright_core::retrieval::OwnExample;
use hivewright_core::task::Work;
use hivewright_core::text::one_line;
use hivewright_core::toolkit::{Effect, Snapshot};
use hivewright_core::trajectory::{Changes, Entry, Record};
use hivewright_store::{Claim, Store};
use parking_lot::{Mutex, MutexGuard};

use crate::budget::Budget;
use crate::encoding::Encoding;
use crate::planner::Planner;
use crate::versions::Versions;
use crate::{Analyser, Limits, ModelConfig, Programs, Progress, Result, Runnable, Toolbox};

pub(super) const NOT_REPEATED: &str =
    "the call was interrupted and may have taken effect; a person chose not to repeat it";

/// What every job in a process shares.
#[derive(Clone, Copy)]
pub(crate) struct Runtime<'a> {
    pub(crate) store: &'a Store,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) versions: Versions<'a>,
    pub(crate) judge: &'a ModelConfig,
    pub(crate) limits: Limits,
    pub(crate) analysers: &'a [Arc<dyn Analyser>],
    pub(crate) programs: &'a Programs,
    pub(crate) progress: &'a dyn Progress,
}

/// Who a job is for. This decides where its steps are kept, and never what the model is sent or what is checked, except
/// that a case is not shown as its own example.
pub(crate) enum Mode<'a> {
    /// A queued task, with what earlier runs of it recorded.
    Task { claim: &'a Claim, past: Vec<Record> },
    /// A request that waits at the gateway. It is never resumed.
    Request(&'a dyn Responder),
    /// A case that is being graded. Nothing is stored, nobody is asked, and the outside world is not changed. It has
    /// a responder where a program made the request.
    Eval {
        purpose: String,
        recorded: &'a Recorded,
        own: OwnExample<'a>,
        responder: Option<&'a dyn Responder>,
    },
}

/// Makes a job's model calls in the way that an application asked for.
#[async_trait]
pub(crate) trait Responder: Sync {
    /// The reply, and what it cost.
    async fn respond(&self, model: &ModelConfig, request: &Request) -> Result<(Reply, Usd)>;

    /// Whether one text, with nothing beside it, is all that the application has asked for.
    fn takes_bare_answer(&self) -> bool;
}

impl Mode<'_> {
    pub(super) fn responder(&self) -> Option<&dyn Responder> {
        match self {
            Self::Task { .. } => None,
            Self::Request(responder) => Some(*responder),
            Self::Eval { responder, .. } => *responder,
        }
    }
}

pub(crate) struct Job<'a> {
    pub(super) runtime: Runtime<'a>,
    pub(super) budget: &'a Budget,
    pub(super) version: &'a Runnable,
    /// The version whose checks the result is held to. In a replay that is the live one, for both arms.
    pub(super) reference: &'a Runnable,
    /// A planner to use instead of the live one.
    pub(super) planner: Option<&'a Planner>,
    pub(super) input: &'a Input,
    pub(super) requirements: &'a Requirements,
    pub(super) mode: Mode<'a>,
    pub(super) asks_student: bool,
    totals: Mutex<Totals>,
}

/// What a job's entries add up to, whether they were recalled or new.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) usage: Usage,
    pub(super) cost: Usd,
    pub(super) latency_ms: u64,
    /// What was read from the outside world.
    pub(super) sources: Vec<String>,
    /// Calls that changed the outside world, or may have, and that only a person can have repeated.
    pub(super) done_once: Vec<ToolCall>,
    /// A line for each tool call.
    pub(super) trace: Vec<String>,
}

/// The work so far.
#[derive(Default)]
pub(crate) struct Draft {
    pub(super) files: Snapshot,
    /// The goal and the last word of each finished step.
    pub(super) finished: Vec<(String, String)>,
    /// Why the latest work broke off, if it did.
    pub(super) stopped: Option<String>,
    /// The latest reply called the application's own tools, so it is not an answer yet.
    pub(super) awaits_application: bool,
    pub(crate) work: Work,
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        runtime: Runtime<'a>,
        budget: &'a Budget,
        version: &'a Runnable,
        input: &'a Input,
        requirements: &'a Requirements,
        mode: Mode<'a>,
    ) -> Self {
        let totals = Mutex::default();
        Self {
            runtime,
            budget,
            version,
            reference: version,
            planner: None,
            input,
            requirements,
            mode,
            asks_student: true,
            totals,
        }
    }

    /// The model answers, whatever the version's student would have.
    pub(crate) fn without_student(self) -> Self {
        Self { asks_student: false, ..self }
    }

    pub(super) fn encoding(&self) -> Encoding<'_> {
        Encoding { encoders: &self.runtime.versions.models.encoders, budget: self.budget }
    }

    /// What `work` comes to, or `None` where live traffic has to go without `encoder`. A case that is graded never does,
    /// since its grade would not be the version's.
    pub(super) async fn with_encoder<T>(
        &self,
        encoder: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        match self.mode {
            Mode::Eval { .. } => work.await.map(Some),
            _ => Ok(self.encoding().if_available(encoder, matches!(self.mode, Mode::Request(_)), work).await),
        }
    }

    pub(super) fn totals(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock()
    }

    pub(super) fn count(&self, entry: &Entry) {
        let mut totals = self.totals();
        match entry {
            Entry::Reply(reply) => {
                totals.usage += reply.usage;
                totals.latency_ms += reply.latency_ms;
            }
            Entry::Observation(seen) => {
                totals.latency_ms += seen.elapsed_ms;
                totals.trace.push(format!(
                    "{} {} → {}",
                    seen.call.name,
                    one_line(&seen.call.arguments, 100),
                    one_line(&seen.output, 100)
                ));
                // Running one command twice, such as the tests, is ordinary work.
                let is_command = matches!(seen.call.name.as_str(), "shell" | "run_script");
                if seen.effect == Effect::OutsideWrite
                    && ((seen.ok && !is_command) || seen.output == NOT_REPEATED)
                {
                    totals.done_once.push(seen.call.clone());
                }
                if seen.ok && seen.effect == Effect::OutsideRead && seen.call.name != "web_search" {
                    totals.sources.push(format!(
                        "{}\n{}",
                        seen.call.arguments,
                        seen.output.lines().next().unwrap_or_default()
                    ));
                }
            }
            _ => {}
        }
    }

    /// The files that are not as they were given.
    pub(super) fn made(&self, files: &Snapshot) -> Snapshot {
        let changes = Changes::between(&self.input.files, files).0;
        changes.into_iter().filter_map(|(path, file)| Some((path, file?))).collect()
    }
}
