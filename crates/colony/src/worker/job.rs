//! What one run of a version has to work with, and what it has done so far.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hivewright_core::agent::Agent;
use hivewright_core::brief::{Criterion, Requirements};
use hivewright_core::budget::Usd;
use hivewright_core::case::Recorded;
use hivewright_core::chat::{Reply, Request, ToolCall, Usage};
use hivewright_core::input::Input;
use hivewright_core::retrieval::OwnExample;
use hivewright_core::skill::Attempt;
use hivewright_core::task::Work;
use hivewright_core::text::one_line;
use hivewright_core::toolkit::{Effect, Snapshot};
use hivewright_core::trajectory::{self, Changes, Entry, Observation, Record};
use hivewright_core::{Digest, test_files};
use hivewright_store::Store;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::OnceCell;

use super::clock::Clock;
use super::revision::Revision;
use crate::budget::Budget;
use crate::encoding::Encoding;
use crate::media::{Attachments, Reading};
use crate::planner::Planner;
use crate::task_log::TaskLog;
use crate::versions::Versions;
use crate::{Analyser, Limits, ModelConfig, Programs, Progress, Result, Runnable, Toolbox};

pub(super) const DENIED: &str = "a person did not allow this call";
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
    /// A queued task, with what earlier runs of it recorded and the time that they used.
    Task { log: &'a TaskLog, past: Vec<Record>, time_used: Duration },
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
    /// In a search, the tokens past which a reply cannot be right.
    pub(super) hopeless_after: Option<u32>,
    pub(super) clock: Clock,
    pub(super) attachments: OnceCell<Box<Attachments>>,
    pub(super) judges_attachments: OnceCell<Box<Attachments>>,
    totals: Mutex<Totals>,
}

/// What a job's entries add up to, whether they were recalled or new.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) usage: Usage,
    pub(super) cost: Usd,
    pub(super) cost_unknown: bool,
    pub(super) latency_ms: u64,
    pub(super) sources: Vec<Source>,
    /// What `sql` has shown.
    pub(super) query_results: Vec<String>,
    pub(super) denied: Vec<String>,
    /// A call has changed the outside world or may have, or a person has refused one.
    pub(super) has_lasting_effects: bool,
    /// Calls that changed the outside world, or may have, and that only a person can have repeated.
    pub(super) done_once: Vec<ToolCall>,
    /// By lane: what was said in a sound, or why that is not known.
    pub(super) transcripts: HashMap<String, std::result::Result<String, String>>,
    /// By a PDF's path and hash. Each reading takes a process.
    pub(super) pdf_texts: HashMap<(String, Digest), Reading>,
    /// Why the model went on without the input's media, if it did.
    pub(super) media_refusal: Option<String>,
    /// A line for each tool call.
    pub(super) trace: Vec<String>,
}

/// Something that was read from the outside world.
pub(super) struct Source {
    /// What was asked for, and the first line of the result, which names where that led.
    pub(super) address: String,
    pub(super) text: String,
}

/// The work of one attempt so far.
#[derive(Default)]
pub(crate) struct Draft {
    pub(super) attempt: Attempt,
    /// Of the attempt. The first may have 0.
    pub(super) number: u32,
    /// The checks that failed before any work.
    pub(super) failing: Vec<Criterion>,
    /// The agent that did the latest work with tools, unless that was planned.
    pub(super) agent: Option<Box<Agent>>,
    pub(super) files: Snapshot,
    /// The goal and the last word of each finished step.
    pub(super) finished: Vec<(String, String)>,
    /// Why the latest work broke off, if it did.
    pub(super) stopped: Option<String>,
    /// The latest reply called the application's own tools, so it is not an answer yet.
    pub(super) awaits_application: bool,
    pub(crate) work: Work,
}

impl Draft {
    pub(super) fn lane(&self, name: &str) -> String {
        trajectory::lane(self.number, name)
    }
}

impl Totals {
    pub(super) fn count(&mut self, entry: &Entry) {
        match entry {
            Entry::Reply(reply) => return self.count_reply(reply),
            Entry::Observation(seen) => self.count_call(seen),
            _ => {}
        }
        self.latency_ms += entry.elapsed_ms();
    }

    pub(super) fn count_reply(&mut self, reply: &Reply) {
        self.latency_ms += reply.latency_ms;
        self.usage += reply.usage;
    }

    fn count_call(&mut self, seen: &Observation) {
        let Observation { call, effect, ok, output, .. } = seen;
        let described = format!("{} {}", call.name, one_line(&call.arguments, 100));
        self.trace.push(format!("{described} → {}", one_line(output, 100)));
        let is_denied = is_denied(seen);
        self.denied.extend(is_denied.then_some(described));
        self.has_lasting_effects |= is_denied || (*effect == Effect::OutsideWrite && !is_command(call));
        if *effect == Effect::OutsideWrite && ((*ok && !is_command(call)) || output == NOT_REPEATED) {
            self.done_once.push(call.clone());
        }
        if *ok && *effect == Effect::OutsideRead && call.name != "web_search" {
            let address = format!("{}\n{}", call.arguments, output.lines().next().unwrap_or_default());
            self.sources.push(Source { address, text: output.clone() });
        }
        if *ok && call.name == "sql" {
            self.query_results.push(output.clone());
        }
    }
}

pub(super) fn is_denied(seen: &Observation) -> bool {
    !seen.ok && [DENIED, NOT_REPEATED].contains(&seen.output.as_str())
}

/// Running one command twice, such as the tests, is ordinary work.
fn is_command(call: &ToolCall) -> bool {
    matches!(call.name.as_str(), "shell" | "run_script")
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
        let has_checks = version.skill().has_checks() || requirements.can_grade();
        let start = |used| Clock::start(runtime.limits.seconds, used, has_checks);
        let clock = match &mode {
            Mode::Task { time_used, .. } => start(*time_used),
            Mode::Eval { responder: None, .. } => start(Duration::ZERO),
            // An application decides for itself how long to wait.
            _ => Clock::default(),
        };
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
            hopeless_after: None,
            clock,
            attachments: OnceCell::new(),
            judges_attachments: OnceCell::new(),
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

    /// What earlier runs recorded.
    pub(super) fn past(&self) -> &[Record] {
        if let Mode::Task { past, .. } = &self.mode { past } else { &[] }
    }

    pub(super) fn revision(&self) -> Revision {
        Revision::of(self.past())
    }

    /// Returns once a task's steps so far are in the store.
    pub(super) async fn stored(&self) {
        if let Mode::Task { log, .. } = self.mode {
            log.stored().await;
        }
    }

    /// The content of one of the job's files.
    pub(super) async fn blob(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.stored().await;
        Ok(self.runtime.store.blob(digest).await?)
    }

    /// The input files that the work may not change.
    pub(super) fn kept_tests(&self) -> Vec<&str> {
        let keeps = [self.version, self.reference].iter().any(|version| version.skill().work.keep_tests);
        if keeps { test_files::among(&self.input.files) } else { Vec::new() }
    }

    /// The files that are not as they were given.
    pub(super) fn made(&self, files: &Snapshot) -> Snapshot {
        let changes = Changes::between(&self.input.files, files).0;
        changes.into_iter().filter_map(|(path, file)| Some((path, file?))).collect()
    }
}
