//! Drives one agent: asks the model, and runs the tools that it calls.

use std::time::Instant;

use hivewright_core::agent::{Agent, Caps, Ending, Next};
use hivewright_core::chat::ToolCall;
use hivewright_core::text::{clip_middle, one_line};
use hivewright_core::toolkit::{Effect, Snapshot};
use hivewright_core::trajectory::{Changes, Entry, Observation};
use hivewright_store::Question;
use hivewright_tools::{Tool, ToolError, Workspace};
use serde_json::Value;

use super::briefing::Assignment;
use super::files::Packed;
use super::job::{Draft, Job, Mode, NOT_REPEATED};
use super::step_log::{StepLog, diverged};
use crate::Result;
use crate::toolbox::ToolSet;

/// The most characters of one result that are stored.
const MAX_RESULT: usize = 32_000;

/// One agent's files. The folder is made only when a tool really runs, from the record if need be.
struct AgentFiles {
    files: Snapshot,
    workspace: Option<Workspace>,
}

type Outcome = std::result::Result<String, ToolError>;

struct CallResult {
    result: Outcome,
    changes: Changes,
    /// The contents that are new.
    fresh: Vec<Vec<u8>>,
}

impl CallResult {
    fn unchanged(result: Outcome) -> Self {
        Self { result, changes: Changes::default(), fresh: Vec::new() }
    }
}

impl Job<'_> {
    /// How the agent ended, and the files as it left them.
    pub(super) async fn perform(
        &self,
        log: &str,
        assignment: &Assignment<'_>,
        tools: &ToolSet,
        draft: &Draft,
    ) -> (Result<Ending>, Snapshot) {
        let mut state = AgentFiles { files: draft.files.clone(), workspace: None };
        let ending = self.drive(self.log(log), &mut state, assignment, tools, draft).await;
        if state.workspace.is_some()
            && let Ok(process) = Box::pin(self.runtime.toolbox.process()).await
            && let Some(workspace) = state.workspace
        {
            process.put_back(workspace);
        }
        (ending, state.files)
    }

    async fn drive(
        &self,
        mut log: StepLog<'_>,
        state: &mut AgentFiles,
        assignment: &Assignment<'_>,
        tools: &ToolSet,
        draft: &Draft,
    ) -> Result<Ending> {
        let model = self.version.model()?;
        let limits = self.runtime.limits;
        let caps =
            Caps { turns: limits.turns, seconds: limits.seconds, context_tokens: model.context_tokens };
        let opening = Box::pin(self.opening(assignment, draft, !tools.is_empty())).await?;
        let mut agent =
            Agent::new(opening, tools.values().map(|tool| tool.spec()).collect(), model.tool_calls, caps);
        loop {
            match agent.next() {
                Next::End(ending) => return Ok(ending),
                Next::CallModel(request) => match log.call_model(model, &request).await? {
                    Ok(reply) => agent.model_response(&reply),
                    Err(reason) => agent.refused(&reason),
                },
                Next::CallTool(call, arguments) => {
                    let seen =
                        Box::pin(self.act(&mut log, state, &*tools[&call.name], call, arguments)).await?;
                    seen.changes.apply_to(&mut state.files);
                    let mut output = if seen.ok { seen.output } else { format!("Failed: {}", seen.output) };
                    if !seen.changes.0.is_empty() {
                        output += &self.reminder(assignment, &state.files);
                    }
                    agent.observe(&output, !seen.changes.0.is_empty(), seen.elapsed_ms);
                }
            }
        }
    }

    /// A call that only touched the workspace can simply run again after a crash, since the workspace is rebuilt as it
    /// was before. One with outside effects cannot, so its intent is recorded first.
    async fn act(
        &self,
        log: &mut StepLog<'_>,
        state: &mut AgentFiles,
        tool: &dyn Tool,
        call: ToolCall,
        arguments: Value,
    ) -> Result<Observation> {
        let mut interrupted = false;
        while let Some(entry) = log.recall() {
            match entry {
                Entry::Observation(seen) if seen.call == call => return Ok(seen),
                Entry::Intent { .. } => interrupted = true,
                _ => return Err(diverged()),
            }
        }
        let started = Instant::now();
        let effect = tool.effect();
        let CallResult { result, changes, fresh } = match self.instead(log, tool, &call, interrupted).await? {
            Some(result) => CallResult::unchanged(result),
            None => {
                if effect == Effect::OutsideWrite {
                    log.record(Entry::Intent { call: call.clone() }).await?;
                }
                log.note(format_args!("{} {}", call.name, one_line(&call.arguments, 70)));
                self.call(state, tool, arguments).await?
            }
        };
        let ok = result.is_ok();
        let output = clip_middle(&result.unwrap_or_else(|error| error.0), MAX_RESULT);
        let seen = Observation {
            call,
            effect,
            ok,
            output,
            changes,
            elapsed_ms: started.elapsed().as_millis() as u64,
        };
        log.record_with(Entry::Observation(seen.clone()), &fresh).await?;
        Ok(seen)
    }

    /// What the model is told in place of a call that is not to run.
    async fn instead(
        &self,
        log: &StepLog<'_>,
        tool: &dyn Tool,
        call: &ToolCall,
        interrupted: bool,
    ) -> Result<Option<Outcome>> {
        let refusal = |text: &str| Ok(Some(Err(ToolError(text.to_owned()))));
        let is_risky = tool.is_risky() || self.runtime.toolbox.risky.contains(&call.name);
        let call = call.clone();
        let is_repeat = self.totals().done_once.iter().any(|done| done.fingerprint() == call.fingerprint());
        let stays_inside = matches!(tool.effect(), Effect::Reads | Effect::Workspace);
        match &self.mode {
            Mode::Eval { .. } if stays_inside && !is_risky => Ok(None),
            Mode::Eval { recorded, .. } => match recorded.get(&call.fingerprint()) {
                Some(output) => Ok(Some(Ok(output.clone()))),
                None if tool.effect() == Effect::OutsideRead && !is_risky => Ok(None),
                None => refusal("this is a rehearsal, so the call was not made"),
            },
            _ if interrupted => match log.ask_person(Question::OutcomeUnknown { call }).await? {
                true => Ok(None),
                false => refusal(NOT_REPEATED),
            },
            _ if (is_risky || is_repeat) && !log.ask_person(Question::RiskyCall { call }).await? => {
                refusal("a person did not allow this call")
            }
            _ => Ok(None),
        }
    }

    async fn call(&self, state: &mut AgentFiles, tool: &dyn Tool, arguments: Value) -> Result<CallResult> {
        let workspace = match state.workspace.take() {
            Some(workspace) => workspace,
            None => self.unpack(self.version, &state.files).await?,
        };
        let result = tool.call(&workspace, arguments).await;
        if tool.effect() == Effect::Reads {
            state.workspace = Some(workspace);
            return Ok(CallResult::unchanged(result));
        }
        Ok(match self.pack(workspace).await {
            Ok(Packed { workspace, files, fresh }) => {
                state.workspace = Some(workspace);
                CallResult { result, changes: Changes::between(&state.files, &files), fresh }
            }
            // The workspace is dropped, and the next call starts from the files as they were.
            Err(error) => {
                CallResult::unchanged(Err(ToolError(format!("its changes to files were undone: {error}"))))
            }
        })
    }
}
