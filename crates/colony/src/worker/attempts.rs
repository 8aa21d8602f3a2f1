//! Fresh attempts at a task, each checked and repaired, and the choice among them.

use hivewright_core::agent::Ending;
use hivewright_core::brief::{self, Criterion, Planning};
use hivewright_core::plan::{self, Step};
use hivewright_core::skill::{self, Attempt};
use hivewright_core::student::PassedOn;
use hivewright_core::task::Work;
use hivewright_core::toolkit::Snapshot;
use hivewright_core::trajectory;

use super::briefing::Assignment;
use super::job::{Draft, Job};
use crate::Result;
use crate::toolbox::ToolSet;

/// After this many attempts in a row have broken off, as when a model's reasoning fills its reply, direct ones are
/// passed over.
const MOST_BROKEN_OFF: usize = 3;

impl Job<'_> {
    /// Leaves in `draft` the first attempt that meets every criterion, or else the best, and returns its criteria.
    pub(super) async fn make_attempts(&self, tools: &ToolSet, draft: &mut Draft) -> Result<Vec<Criterion>> {
        let mut attempts = Box::pin(self.attempts(tools)).await?.into_iter().peekable();
        draft.attempt = attempts.next().unwrap_or_default();
        draft.files = self.first_files(&draft.attempt);
        match self.is_planned(tools) {
            _ if draft.work.is_students() => {}
            true => Box::pin(self.follow_plans(tools, draft)).await?,
            false => self.work_alone("work", Assignment::Whole, tools, draft).await?,
        }
        let criteria = Box::pin(self.check_and_repair(tools, draft)).await?;
        if attempts.peek().is_none() {
            return Ok(criteria);
        }
        Box::pin(self.try_again(attempts, tools, draft, criteria)).await
    }

    async fn try_again(
        &self,
        attempts: impl Iterator<Item = Attempt>,
        tools: &ToolSet,
        best: &mut Draft,
        mut criteria: Vec<Criterion>,
    ) -> Result<Vec<Criterion>> {
        let mut tried = vec![self.input.files.clone(), best.files.clone()];
        let mut broken_off = usize::from(best.stopped.is_some());
        for attempt in attempts {
            let number = best.work.fresh_attempts + 2;
            // Starting afresh would forget what was done to the outside world, or what a person refused.
            let is_final = self.is_accepted(best, &criteria) || self.totals().has_lasting_effects;
            if is_final || !self.may_begin(&trajectory::lane(number, "work")) {
                break;
            }
            if attempt.is_direct() && broken_off >= MOST_BROKEN_OFF {
                continue;
            }
            best.work.fresh_attempts += 1;
            let failing = best.failing.clone();
            let mut draft =
                Draft { files: self.first_files(&attempt), number, attempt, failing, ..Draft::default() };
            self.work_alone("work", Assignment::Whole, tools, &mut draft).await?;
            broken_off = if draft.stopped.is_some() { broken_off + 1 } else { 0 };
            if tried.contains(&draft.files) && draft.attempt.repairs == Some(0) {
                continue;
            }
            tried.push(draft.files.clone());
            let found = self.check_and_repair(tools, &mut draft).await?;
            best.work.repairs += draft.work.repairs;
            if self.is_accepted(&draft, &found) || brief::quality(&found) > brief::quality(&criteria) {
                let work = std::mem::take(&mut best.work);
                draft.work = Work { output: draft.work.output, ..work };
                *best = draft;
                criteria = found;
            }
        }
        Ok(criteria)
    }

    /// The inputs, and the skill's own files that the attempt copies. No copy takes an input's place.
    fn first_files(&self, attempt: &Attempt) -> Snapshot {
        let own = &self.version.skill().attachments;
        let copies =
            attempt.copies.iter().filter_map(|(path, from)| Some((path.clone(), own.get(from)?.clone())));
        copies.chain(self.input.files.clone()).collect()
    }

    /// The skill's attempts that suit this task. Planned work is one attempt, since its steps are planned again instead.
    async fn attempts(&self, tools: &ToolSet) -> Result<Vec<Attempt>> {
        let is_planned = self.is_planned(tools);
        let is_bare = self.input.files.is_empty() && self.requirements.checks.is_empty();
        let suits =
            |attempt: &&Attempt| attempt.suits(&self.input.text) && (is_bare || !attempt.from_scratch);
        let mut suited = Vec::new();
        for attempt in self.version.skill().work.attempts.iter().filter(suits) {
            if !attempt.is_direct()
                || (!is_planned && self.direct(attempt, &self.input.files, tools).await?.is_some())
            {
                suited.push(attempt);
            }
        }
        let mut attempts = skill::in_turn(&suited);
        attempts.truncate(if is_planned { 1 } else { usize::MAX });
        Ok(attempts)
    }

    fn is_planned(&self, tools: &ToolSet) -> bool {
        let work = &self.version.skill().work;
        match self.requirements.planning {
            Planning::Skipped => false,
            Planning::Reviewed => true,
            Planning::First if tools.is_empty() || work.skip_plan => false,
            Planning::First => !work.plan_if_needed || plan::has_several_steps(&self.input.text),
        }
    }

    fn is_accepted(&self, draft: &Draft, criteria: &[Criterion]) -> bool {
        let unmet = brief::obstacles(criteria, self.requirements.quality_target);
        unmet.is_empty() && (draft.stopped.is_none() || self.is_vouched_for(draft))
    }

    /// Only the user's own checks can vouch for work that broke off, and only if something was done.
    pub(super) fn is_vouched_for(&self, draft: &Draft) -> bool {
        !self.requirements.checks.is_empty() && draft.files != self.input.files
    }

    async fn work_alone(
        &self,
        lane: &str,
        assignment: Assignment<'_>,
        tools: &ToolSet,
        draft: &mut Draft,
    ) -> Result<()> {
        let (performed, files) = self.perform(&draft.lane(lane), &assignment, tools, draft).await;
        draft.files = files;
        draft.stopped = None;
        let performed = performed?;
        draft.agent = Some(performed.agent).filter(|_| !tools.is_empty());
        draft.awaits_application = matches!(performed.ending, Ending::CallsApplication(_));
        match performed.ending {
            Ending::Done(answer) | Ending::CallsApplication(answer) => draft.work.output = Some(answer),
            Ending::Stopped(reason) => draft.stopped = Some(reason),
        }
        Ok(())
    }

    async fn check_and_repair(&self, tools: &ToolSet, draft: &mut Draft) -> Result<Vec<Criterion>> {
        // A repair has no tool that the plans did not have.
        let steps: Vec<&Step> = draft.work.plans.iter().flat_map(|plan| &plan.steps).collect();
        let mut tools = tools.clone();
        tools.retain(|name, _| steps.is_empty() || steps.iter().any(|step| step.tools.contains(name)));

        let most = self.runtime.limits.repairs.min(draft.attempt.repairs.unwrap_or(u32::MAX));
        let mut criteria = self.verify(self.version, "checks 1", draft).await?;
        draft.work.first_score = brief::quality(&criteria);
        for round in 1..=most {
            let unmet = brief::obstacles(&criteria, self.requirements.quality_target);
            let lane = format!("repair {round}");
            if unmet.is_empty() || !self.may_begin(&draft.lane(&lane)) {
                break;
            }
            if draft.work.answered_by.take().is_some() {
                draft.work.passed_on = Some(PassedOn::Unsuitable);
            }
            draft.work.repairs += 1;
            self.work_alone(&lane, Assignment::Repair(unmet), &tools, draft).await?;
            criteria = self.verify(self.version, &format!("checks {}", round + 1), draft).await?;
        }
        Ok(criteria)
    }
}
