//! Drives one agent: asks the model, and runs the tools that it calls.

use hivewright_core::agent::{Agent, Caps, Ending, Next};
use hivewright_core::toolkit::Snapshot;

use super::briefing::Assignment;
use super::job::{Draft, Job, is_denied};
use super::step_log::StepLog;
use super::tool_call::AgentFiles;
use crate::toolbox::ToolSet;
use crate::{Error, Result};

pub(super) struct Performed {
    pub(super) ending: Ending,
    /// A repair can go on from where it ended.
    pub(super) agent: Box<Agent>,
}

impl Job<'_> {
    /// How the agent ended, and the files as it left them.
    pub(super) async fn perform(
        &self,
        lane: &str,
        assignment: &Assignment<'_>,
        tools: &ToolSet,
        draft: &Draft,
    ) -> (Result<Performed>, Snapshot) {
        let mut state = AgentFiles { files: draft.files.clone(), workspace: None, was_denied: false };
        let performed = self.perform_on(lane, &mut state, assignment, tools, draft).await;
        if state.workspace.is_some()
            && let Ok(process) = Box::pin(self.runtime.toolbox.process()).await
            && let Some(workspace) = state.workspace
        {
            process.put_back(workspace);
        }
        (performed, state.files)
    }

    async fn perform_on(
        &self,
        lane: &str,
        state: &mut AgentFiles,
        assignment: &Assignment<'_>,
        tools: &ToolSet,
        draft: &Draft,
    ) -> Result<Performed> {
        let mut log = self.log(lane).until(self.clock.work_ends);
        let mut agent = Box::new(Box::pin(self.agent(assignment, tools, draft)).await?);
        let mut may_nudge = !tools.is_empty() && self.revision().nudges();
        loop {
            let ending = match self.drive(&mut log, &mut agent, state, assignment, tools).await {
                Err(Error::OutOfTime(reason)) => Ending::Stopped(reason),
                ending => ending?,
            };
            let nudge = match &ending {
                Ending::Done(answer)
                    if std::mem::take(&mut may_nudge) && !agent.is_direct() && !state.was_denied =>
                {
                    self.nudge(assignment, answer, tools, &draft.files, &state.files)
                }
                _ => None,
            };
            match nudge.and_then(|nudge| agent.go_on(&nudge)) {
                Some(nudged) => *agent = nudged,
                None => return Ok(Performed { ending, agent }),
            }
        }
    }

    /// A repair keeps the transcript while there is room, so the model knows what it tried and the provider has it cached.
    async fn agent(&self, assignment: &Assignment<'_>, tools: &ToolSet, draft: &Draft) -> Result<Agent> {
        let model = self.version.model()?;
        if let (Assignment::Repair(unmet), Some(earlier)) = (assignment, &draft.agent)
            && self.revision().repairs_in_the_same_transcript()
            && let Some(agent) = earlier.go_on(&self.repair_request(unmet, earlier.is_direct())?)
        {
            return Ok(agent);
        }
        let direct = self.direct(&draft.attempt, &draft.files, tools).await?;
        let opening = self.opening(assignment, draft, !tools.is_empty(), direct.as_ref()).await?;
        let caps = Caps { turns: self.runtime.limits.turns, context_tokens: model.context_tokens };
        let agent =
            Agent::new(opening, tools.values().map(|tool| tool.spec()).collect(), model.tool_calls, caps);
        Ok(agent
            .taking_bare_calls(self.revision().takes_bare_calls())
            .directly(direct.map(|start| start.direct)))
    }

    async fn drive(
        &self,
        log: &mut StepLog<'_>,
        agent: &mut Agent,
        state: &mut AgentFiles,
        assignment: &Assignment<'_>,
        tools: &ToolSet,
    ) -> Result<Ending> {
        let model = self.version.model()?;
        loop {
            match agent.next() {
                Next::End(ending) => return Ok(ending),
                Next::CallModel(request) => match self.call_without_rambling(log, model, &request).await? {
                    Ok(reply) => agent.model_response(&reply),
                    // Its tools may still do the work, as on an image that is too large for the provider.
                    Err(reason) if !tools.is_empty() && agent.drop_media() => {
                        self.totals().media_refusal = Some(reason);
                    }
                    Err(reason) => agent.refused(&reason),
                },
                Next::CallTool(call, arguments) => {
                    let seen = Box::pin(self.act(log, state, &*tools[&call.name], call, arguments)).await?;
                    seen.changes.apply_to(&mut state.files);
                    state.was_denied |= is_denied(&seen);
                    let mut output = if seen.ok { seen.output } else { format!("Failed: {}", seen.output) };
                    let has_changed = !seen.changes.0.is_empty();
                    if has_changed && !agent.is_direct() {
                        output += &self.reminder(assignment, &state.files);
                    }
                    agent.observe(&output, seen.ok, has_changed);
                }
            }
        }
    }
}
