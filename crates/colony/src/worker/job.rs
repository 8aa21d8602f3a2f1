//! One run of a brief, from plan to verified result.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, stream};
use hivewright_core::agent::Ending;
use hivewright_core::brief::{self, Brief, Criterion, Planning};
use hivewright_core::budget::Usd;
use hivewright_core::chat::{ToolCall, Usage};
use hivewright_core::conversation::Conversation;
use hivewright_core::plan::{Plan, Step};
use hivewright_core::skill::Prompter;
use hivewright_core::task::Work;
use hivewright_core::text::one_line;
use hivewright_core::toolkit::{Effect, Snapshot, is_written};
use hivewright_core::trajectory::{Changes, Entry};
use hivewright_store::Question;

use super::briefing::Assignment;
use super::lane::Mode;
use super::step::NOT_REPEATED;
use crate::purse::Purse;
use crate::toolbox::Kit;
use crate::{Colony, Error, Result, Seat};

const MAX_REPLANS: usize = 2;

pub(crate) struct Job<'a> {
    pub(crate) colony: &'a Colony,
    pub(crate) brief: &'a Brief,
    pub(crate) skill: &'a Prompter,
    /// A planner to use instead of the live one.
    pub(crate) planner: Option<&'a Prompter>,
    pub(super) purse: &'a Purse,
    pub(super) mode: Mode<'a>,
    tally: Mutex<Tally>,
}

/// What a job's entries add up to, whether they were recalled or new.
#[derive(Default)]
pub(super) struct Tally {
    usage: Usage,
    pub(super) cost: Usd,
    latency_ms: u64,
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
    pub(crate) files: Snapshot,
    /// The goal and the last word of each finished step.
    pub(crate) finished: Vec<(String, String)>,
    /// Why the latest work broke off, if it did.
    pub(super) stopped: Option<String>,
    pub(crate) work: Work,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        colony: &'a Colony,
        purse: &'a Purse,
        brief: &'a Brief,
        skill: &'a Prompter,
        mode: Mode<'a>,
    ) -> Self {
        Self { colony, brief, skill, planner: None, purse, mode, tally: Mutex::default() }
    }

    /// The model that does the work.
    pub(super) fn seat(&self) -> Result<Seat> {
        self.colony.models.working(self.skill.skill())
    }

    pub(super) fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn count(&self, entry: &Entry) {
        let mut tally = self.tally();
        match entry {
            Entry::Reply(reply) => {
                tally.usage += reply.usage;
                tally.latency_ms += reply.latency_ms;
            }
            Entry::Observation(seen) => {
                tally.latency_ms += seen.elapsed_ms;
                tally.trace.push(format!(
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
                    tally.done_once.push(seen.call.clone());
                }
                if seen.ok && seen.effect == Effect::OutsideRead && seen.call.name != "web_search" {
                    tally.sources.push(format!(
                        "{}\n{}",
                        seen.call.arguments,
                        seen.output.lines().next().unwrap_or_default()
                    ));
                }
            }
            _ => {}
        }
    }

    /// Does the work. The draft holds whatever was done, also when the result says why it could not go on.
    pub(super) async fn run(&self) -> (Draft, Result<()>) {
        let mut draft = Draft { files: self.brief.inputs.clone(), ..Draft::default() };
        let result = self.attempt(&mut draft).await;
        let tally = self.tally();
        let work = &mut draft.work;
        work.usage = tally.usage;
        work.cost_usd = tally.cost;
        work.latency_ms = tally.latency_ms;
        work.files = self.made(&draft.files);
        (draft, result)
    }

    /// The files that are not as they were given.
    pub(super) fn made(&self, files: &Snapshot) -> Snapshot {
        let changes = Changes::between(&self.brief.inputs, files).0;
        changes.into_iter().filter_map(|(path, file)| Some((path, file?))).collect()
    }

    async fn attempt(&self, draft: &mut Draft) -> Result<()> {
        let skill = self.skill.skill();
        let target = self.brief.quality_target;
        if let Some(conversation) =
            self.brief.conversation.as_deref().filter(|_| skill.allowed_tools.is_empty())
        {
            return self.converse(conversation, draft).await;
        }
        let mut kit = self.equip().await?;
        // Better refused now than after the work is paid for.
        if !self.checks().is_empty() || !self.brief.hidden_checks.is_empty() {
            self.colony.toolbox.sandbox().await?;
        }
        let is_direct = kit.is_empty() || skill.work.skip_plan;
        match self.brief.planning {
            Planning::Skipped => self.work_alone("work", Assignment::Whole, &kit, draft).await?,
            Planning::First if is_direct => self.work_alone("work", Assignment::Whole, &kit, draft).await?,
            _ => self.follow_plans(&kit, draft).await?,
        }

        // A repair has no tool that the plans did not have.
        let steps: Vec<&Step> = draft.work.plans.iter().flat_map(|plan| &plan.steps).collect();
        kit.retain(|name, _| steps.is_empty() || steps.iter().any(|step| step.tools.contains(name)));
        let mut criteria = self.verify(0, draft).await?;
        draft.work.first_score = brief::quality(&criteria);
        while draft.work.repairs < self.colony.limits.repairs
            && !brief::obstacles(&criteria, target).is_empty()
        {
            draft.work.repairs += 1;
            let round = draft.work.repairs;
            self.work_alone(
                &format!("repair {round}"),
                Assignment::Repair(brief::obstacles(&criteria, target)),
                &kit,
                draft,
            )
            .await?;
            criteria = self.verify(round, draft).await?;
        }
        criteria.extend(self.run_hidden_checks(draft).await?);
        if skill.work.patch {
            self.add_patch(&mut draft.files).await?;
        }
        self.conclude(criteria, draft).await
    }

    /// One reply, as the gateway gives it. Any tool that it calls is the application's, and is not run.
    async fn converse(&self, conversation: &Conversation, draft: &mut Draft) -> Result<()> {
        match self.lane("work").ask(&self.seat()?, &conversation.around(self.request())).await? {
            Ok(reply) => draft.work.output = Some(reply.transcript()),
            Err(reason) => draft.work.error = Some(reason),
        }
        Ok(())
    }

    async fn conclude(&self, criteria: Vec<Criterion>, draft: &mut Draft) -> Result<()> {
        let unmet = brief::obstacles(&criteria, self.brief.quality_target);
        let unmet: Vec<String> = unmet.iter().map(|criterion| one_line(&criterion.text, 100)).collect();
        // Only the user's own checks can vouch for work that broke off, and only if something was done.
        let is_vouched_for =
            !self.brief.checks.is_empty() && unmet.is_empty() && draft.files != self.brief.inputs;
        let stopped = draft.stopped.take().filter(|_| !is_vouched_for);
        let unmet = (!unmet.is_empty()).then(|| format!("not met: {}", unmet.join("; ")));
        draft.work.error =
            stopped.into_iter().chain(unmet).reduce(|first, second| format!("{first}; {second}"));
        draft.work.score = brief::quality(&criteria);
        draft.work.criteria = criteria;
        draft.work.findings = self.analyse(draft).await?;
        let mut lane = self.lane("result");
        match draft.work.score {
            Some(score) if lane.recall().is_none() => lane.record(Entry::Reward { score }).await,
            _ => Ok(()),
        }
    }

    async fn work_alone(
        &self,
        lane: &str,
        assignment: Assignment<'_>,
        kit: &Kit,
        draft: &mut Draft,
    ) -> Result<()> {
        let (ending, files) = self.perform(lane, &assignment, kit, draft).await;
        draft.files = files;
        draft.stopped = None;
        match ending? {
            Ending::Done(answer) => draft.work.output = Some(answer),
            Ending::Stopped(reason) => draft.stopped = Some(reason),
        }
        Ok(())
    }

    /// After a failed step, Scout plans the remainder, and the finished work stays.
    async fn follow_plans(&self, kit: &Kit, draft: &mut Draft) -> Result<()> {
        for round in 1..=1 + MAX_REPLANS {
            let mut lane = self.lane(format!("plan {round}"));
            let failure = draft.stopped.take();
            let plan = self.plan(&mut lane, kit, draft, failure.as_deref()).await?;
            draft.work.plans.push(plan.clone());
            if self.brief.planning == Planning::Reviewed
                && !lane.consult(Question::Plan { plan: plan.clone() }).await?
            {
                return Err(Error::Failed("a person turned the plan down".into()));
            }
            self.follow(round, &plan, kit, draft).await?;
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
        kit: &Kit,
        so_far: &Draft,
    ) -> (Result<Ending>, Snapshot) {
        let kit: Kit = kit.clone().into_iter().filter(|(name, _)| step.tools.contains(name)).collect();
        let assignment =
            if step.goal == self.brief.goal { Assignment::Whole } else { Assignment::Step(step) };
        self.perform(&format!("step {round}.{}", step.id), &assignment, &kit, so_far).await
    }

    /// The steps of a wave run side by side, each in its own copy of the files, and their changes are then joined.
    async fn follow(&self, round: usize, plan: &Plan, kit: &Kit, draft: &mut Draft) -> Result<()> {
        for wave in plan.waves() {
            let start = draft.files.clone();
            // More steps at once than the model takes would only push each other out of its prompt cache.
            let steps: Vec<_> = wave.iter().map(|step| self.take_step(round, step, kit, draft)).collect();
            let results: Vec<_> =
                stream::iter(steps).buffered(self.seat()?.client.concurrency()).collect().await;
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
        (Ending::Done(_), Some(path)) => Err(format!("it did not write {path}")),
        (Ending::Done(answer), None) => Ok(answer),
    }
}
