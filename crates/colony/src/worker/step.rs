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
use super::job::{Draft, Job};
use super::lane::{Lane, Mode, diverged};
use crate::Result;
use crate::toolbox::Kit;

pub(super) const NOT_REPEATED: &str =
    "the call was interrupted and may have taken effect; a person chose not to repeat it";
/// The most characters of one result that are stored.
const MAX_RESULT: usize = 32_000;

/// One agent's files. The folder is made only when a tool really runs, from the record if need be.
struct Desk {
    files: Snapshot,
    workspace: Option<Workspace>,
}

impl Job<'_> {
    /// How the agent ended, and the files as it left them.
    pub(super) async fn perform(
        &self,
        lane: &str,
        assignment: &Assignment<'_>,
        kit: &Kit,
        draft: &Draft,
    ) -> (Result<Ending>, Snapshot) {
        let mut desk = Desk { files: draft.files.clone(), workspace: None };
        let ending = self.drive(self.lane(lane), &mut desk, assignment, kit, draft).await;
        if let Some(workspace) = desk.workspace
            && let Ok(station) = self.colony.toolbox.station().await
        {
            station.put_back(workspace);
        }
        (ending, desk.files)
    }

    async fn drive(
        &self,
        mut lane: Lane<'_>,
        desk: &mut Desk,
        assignment: &Assignment<'_>,
        kit: &Kit,
        draft: &Draft,
    ) -> Result<Ending> {
        let seat = &self.seat()?;
        let limits = self.colony.limits;
        let caps = Caps { turns: limits.turns, seconds: limits.seconds, context_tokens: seat.context_tokens };
        let opening = self.opening(assignment, draft, !kit.is_empty()).await?;
        let mut agent =
            Agent::new(opening, kit.values().map(|tool| tool.spec()).collect(), seat.tool_calls, caps);
        loop {
            match agent.next() {
                Next::End(ending) => return Ok(ending),
                Next::CallModel(request) => match lane.ask(seat, &request).await? {
                    Ok(reply) => agent.model_response(&reply),
                    Err(reason) => agent.refused(&reason),
                },
                Next::CallTool(call, arguments) => {
                    let seen = self.act(&mut lane, desk, &*kit[&call.name], call, arguments).await?;
                    seen.changes.apply_to(&mut desk.files);
                    let mut output = if seen.ok { seen.output } else { format!("Failed: {}", seen.output) };
                    if !seen.changes.0.is_empty() {
                        output += &self.reminder(assignment, &desk.files);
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
        lane: &mut Lane<'_>,
        desk: &mut Desk,
        tool: &dyn Tool,
        call: ToolCall,
        arguments: Value,
    ) -> Result<Observation> {
        let mut interrupted = false;
        while let Some(entry) = lane.recall() {
            match entry {
                Entry::Observation(seen) if seen.call == call => return Ok(seen),
                Entry::Intent { .. } => interrupted = true,
                _ => return Err(diverged()),
            }
        }
        let started = Instant::now();
        let effect = tool.effect();
        let (result, changes, fresh) = match self.instead(lane, tool, &call, interrupted).await? {
            Some(result) => (result, Changes::default(), Vec::new()),
            None => {
                if effect == Effect::OutsideWrite {
                    lane.record(Entry::Intent { call: call.clone() }).await?;
                }
                lane.note(format_args!("{} {}", call.name, one_line(&call.arguments, 70)));
                self.call(desk, tool, arguments).await?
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
        lane.record_with(Entry::Observation(seen.clone()), &fresh).await?;
        Ok(seen)
    }

    /// What the model is told in place of a call that is not to run.
    async fn instead(
        &self,
        lane: &Lane<'_>,
        tool: &dyn Tool,
        call: &ToolCall,
        interrupted: bool,
    ) -> Result<Option<Outcome>> {
        let refusal = |text: &str| Ok(Some(Err(ToolError(text.to_owned()))));
        let is_risky = tool.is_risky() || self.colony.toolbox.risky.contains(&call.name);
        let call = call.clone();
        let is_repeat = self.tally().done_once.iter().any(|done| done.fingerprint() == call.fingerprint());
        let stays_inside = matches!(tool.effect(), Effect::Reads | Effect::Workspace);
        match &self.mode {
            Mode::Rehearsal { .. } if stays_inside && !is_risky => Ok(None),
            Mode::Rehearsal { recorded, .. } => {
                match recorded.and_then(|recorded| recorded.get(&call.fingerprint())) {
                    Some(output) => Ok(Some(Ok(output.clone()))),
                    None if tool.effect() == Effect::OutsideRead && !is_risky => Ok(None),
                    None => refusal("this is a rehearsal, so the call was not made"),
                }
            }
            Mode::Live { .. } if interrupted => {
                match lane.consult(Question::OutcomeUnknown { call }).await? {
                    true => Ok(None),
                    false => refusal(NOT_REPEATED),
                }
            }
            Mode::Live { .. }
                if (is_risky || is_repeat) && !lane.consult(Question::RiskyCall { call }).await? =>
            {
                refusal("a person did not allow this call")
            }
            Mode::Live { .. } => Ok(None),
        }
    }

    /// The result, what changed, and the contents that are new.
    async fn call(
        &self,
        desk: &mut Desk,
        tool: &dyn Tool,
        arguments: Value,
    ) -> Result<(Outcome, Changes, Vec<Vec<u8>>)> {
        let workspace = match desk.workspace.take() {
            Some(workspace) => workspace,
            None => self.unpack(&desk.files).await?,
        };
        let result = tool.call(&workspace, arguments).await;
        if tool.effect() == Effect::Reads {
            desk.workspace = Some(workspace);
            return Ok((result, Changes::default(), Vec::new()));
        }
        Ok(match self.pack(workspace).await {
            Ok(Packed { workspace, files, fresh }) => {
                desk.workspace = Some(workspace);
                (result, Changes::between(&desk.files, &files), fresh)
            }
            // The workspace is dropped, and the next call starts from the files as they were.
            Err(error) => (
                Err(ToolError(format!("its changes to files were undone: {error}"))),
                Changes::default(),
                Vec::new(),
            ),
        })
    }
}

type Outcome = std::result::Result<String, ToolError>;
