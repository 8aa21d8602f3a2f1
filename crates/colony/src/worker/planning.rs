//! Having the planner make a plan, and following it.

use futures::{StreamExt, stream};
use hivewright_core::agent::Ending;
use hivewright_core::brief::Planning;
use hivewright_core::chat::{Message, Speaker};
use hivewright_core::plan::{Plan, Step};
use hivewright_core::text::one_line;
use hivewright_core::toolkit::{Snapshot, is_written};
use hivewright_core::trajectory::{Changes, Entry};
use hivewright_store::Question;

use super::briefing::{Assignment, section};
use super::job::{Draft, Job};
use super::step_log::StepLog;
use crate::toolbox::ToolSet;
use crate::{Error, Result};

const MAX_REPLANS: usize = 2;
const ATTEMPTS: usize = 2;

impl Job<'_> {
    /// A valid plan for what remains. A model that cannot make one does not stop the task: the goal becomes one step.
    async fn plan(
        &self,
        log: &mut StepLog<'_>,
        tools: &ToolSet,
        draft: &Draft,
        failure: Option<&str>,
    ) -> Result<Plan> {
        let names: Vec<String> = tools.keys().cloned().collect();
        if names.is_empty() {
            return Ok(Plan::single(&self.input.label(), &names));
        }
        let planner = match self.planner {
            Some(planner) => planner.clone(),
            None => self.runtime.versions.live_planner().await?.1,
        };
        let situation = format!(
            "The goal: {}{}{}\n\nThe Worker's instructions: {}",
            self.input.full_text(),
            self.attachments().await?.text,
            self.acceptance(),
            one_line(&self.version.skill().instructions, 1500)
        ) + &section(
            "Tools",
            tools.iter().map(|(name, tool)| format!("{name}: {}", one_line(&tool.spec().description, 120))),
        ) + &section("Files that exist", draft.files.keys().take(50))
            + &section("Already done", draft.finished.iter().map(|(goal, _)| goal))
            + &section("Plan only the remainder, in another way, because", failure);
        let mut request = planner.request(situation, &names).await?;
        for _ in 0..ATTEMPTS {
            let Ok(reply) = log.call_model(planner.model()?, &request).await? else { break };
            match Plan::read(&reply.text, &names) {
                Ok(plan) => {
                    log.note(
                        plan.steps.iter().map(|step| one_line(&step.goal, 60)).collect::<Vec<_>>().join("; "),
                    );
                    return Ok(plan);
                }
                Err(problem) => request.messages.extend([
                    Message::new(Speaker::Assistant, one_line(&reply.text, 2000) + "…"),
                    Message::new(Speaker::User, format!("That cannot be followed: {problem}. Plan again.")),
                ]),
            }
        }
        log.note("the model gave no valid plan, so the goal is one step");
        Ok(Plan::single(&self.input.label(), &names))
    }

    /// After a failed step, Scout plans the remainder, and the finished work stays.
    pub(super) async fn follow_plans(&self, tools: &ToolSet, draft: &mut Draft) -> Result<()> {
        for round in 1..=1 + MAX_REPLANS {
            let lane = format!("plan {round}");
            if round > 1 && !self.may_begin(&lane) {
                break;
            }
            let mut log = self.log(lane).until(self.clock.work_ends);
            let failure = draft.stopped.take();
            let plan = self.plan(&mut log, tools, draft, failure.as_deref()).await?;
            draft.work.plans.push(plan.clone());
            let mut followed = self.log(format!("plan {round} as followed"));
            if followed.recall().is_none() {
                followed.record(Entry::Plan { plan: plan.clone() });
            }
            if self.requirements.planning == Planning::Reviewed
                && !log.ask_person(Question::Plan { plan: plan.clone() }).await?
            {
                return Err(Error::Failed("a person turned the plan down".into()));
            }
            self.follow(round, &plan, tools, draft).await?;
            if draft.stopped.is_none() {
                break;
            }
        }
        Ok(())
    }

    async fn take_step(
        &self,
        round: usize,
        step: &Step,
        tools: &ToolSet,
        so_far: &Draft,
    ) -> (Result<Ending>, Snapshot) {
        let tools: ToolSet =
            tools.clone().into_iter().filter(|(name, _)| step.tools.contains(name)).collect();
        let assignment =
            if step.goal == self.input.label() { Assignment::Whole } else { Assignment::Step(step) };
        let (performed, files) =
            self.perform(&format!("step {round}.{}", step.id), &assignment, &tools, so_far).await;
        (performed.map(|performed| performed.ending), files)
    }

    /// The steps of a wave run side by side, each in its own copy of the files, and their changes are then joined.
    async fn follow(&self, round: usize, plan: &Plan, tools: &ToolSet, draft: &mut Draft) -> Result<()> {
        for wave in plan.waves() {
            let start = draft.files.clone();
            // More steps at once than the model takes would only push each other out of its prompt cache.
            let steps: Vec<_> = wave.iter().map(|step| self.take_step(round, step, tools, draft)).collect();
            let results: Vec<_> =
                stream::iter(steps).buffered(self.version.model()?.client.concurrency()).collect().await;
            let mut joined = Changes::default();
            let mut failure = Ok(());
            for (step, (ending, files)) in wave.into_iter().zip(results) {
                let changes = Changes::between(&start, &files);
                let clash = changes
                    .clash(&joined)
                    .map(|path| format!("another step changed {path} at the same time"));
                if clash.is_none() {
                    changes.apply_to(&mut draft.files);
                    joined.0.extend(changes.0);
                }
                // Every step's files are kept before an error ends the job.
                let Ok(ending) = ending else {
                    failure = failure.and(ending.map(drop));
                    continue;
                };
                match clash.map_or_else(|| outcome(step, ending, &self.made(&files)), Err) {
                    Ok(answer) => {
                        draft.work.output = Some(answer.clone());
                        draft.finished.push((step.goal.clone(), answer));
                    }
                    Err(reason) => {
                        draft.stopped =
                            Some(format!("the step {:?} failed: {reason}", one_line(&step.goal, 100)))
                    }
                }
            }
            failure?;
            if draft.stopped.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// A step is done when its files are there, not when the model says so.
fn outcome(step: &Step, ending: Ending, files: &Snapshot) -> std::result::Result<String, String> {
    match (ending, step.outputs.iter().find(|path| !is_written(path, files))) {
        (Ending::Stopped(reason), _) => Err(reason),
        (_, Some(path)) => Err(format!("it did not write {path}")),
        (Ending::Done(answer) | Ending::CallsApplication(answer), None) => Ok(answer),
    }
}
