//! One run of a version on an input: the work, its checks, and repairs.

use hivewright_core::agent::Ending;
use hivewright_core::brief::{self, Criterion, CriterionKind, CriterionStatus, Planning};
use hivewright_core::plan::Step;
use hivewright_core::student::{Answerer, PassedOn};
use hivewright_core::text::one_line;
use hivewright_core::trajectory::Entry;

use super::briefing::Assignment;
use super::job::{Draft, Job};
use super::step_log::StepLog;
use crate::toolbox::ToolSet;
use crate::{Error, Result};

impl Job<'_> {
    /// Does the work. The draft holds whatever was done, also when the result says why it could not go on.
    pub(crate) async fn run(&self) -> (Draft, Result<()>) {
        let mut draft = Draft { files: self.input.files.clone(), ..Draft::default() };
        let result = self.attempt(&mut draft).await;
        let totals = self.totals();
        if draft.work.output.is_some() {
            draft.work.answered_by.get_or_insert(Answerer::Model);
        }
        draft.work.usage = totals.usage;
        draft.work.cost_usd = totals.cost;
        draft.work.latency_ms = totals.latency_ms;
        draft.work.warnings = self.version.warnings(self.input);
        draft.work.files = self.made(&draft.files);
        (draft, result)
    }

    // The larger steps are boxed here and below, so that a request which waits for one reply carries no room for them.
    async fn attempt(&self, draft: &mut Draft) -> Result<()> {
        let tools = Box::pin(self.equip()).await?;
        let is_direct = tools.is_empty() || self.version.skill().work.skip_plan;
        let is_answered = tools.is_empty() && Box::pin(self.ask_student(draft)).await?;
        match self.requirements.planning {
            _ if is_answered => {}
            Planning::Skipped => self.work_alone("work", Assignment::Whole, &tools, draft).await?,
            Planning::First if is_direct => self.work_alone("work", Assignment::Whole, &tools, draft).await?,
            _ => Box::pin(self.follow_plans(&tools, draft)).await?,
        }
        Box::pin(self.check_and_repair(tools, draft)).await
    }

    /// The skill's tools, once it is certain that the work can be checked, and that an earlier run had the same.
    async fn equip(&self) -> Result<ToolSet> {
        let skill = self.version.skill();
        let model = self.version.model()?;
        let mut log = self.log("start");
        let earlier = log.recall();
        let (tools, absent) = match self.runtime.toolbox.tools_of(skill).await {
            Err(error) if earlier.is_some() => return Err(Error::CannotResume(error.to_string())),
            found => found?,
        };
        if !absent.is_empty() {
            log.note(format_args!(
                "{} goes without {}, which is not set up here",
                skill.name,
                absent.join(", ")
            ));
        }
        if !skill.allowed_tools.is_empty() {
            let names = tools.keys().map(String::as_str).collect::<Vec<_>>().join(" ");
            let limits = self.runtime.limits;
            let terms = format!(
                "tools [{names}], {:?} calls, {} tokens of context, {} turns, {} seconds, {} repairs",
                model.tool_calls, model.context_tokens, limits.turns, limits.seconds, limits.repairs
            );
            keep_terms(&mut log, earlier, terms).await?;
        }
        // Better refused now than after the work is paid for.
        if !self.version.checks(self.requirements).is_empty() || !self.requirements.hidden_checks.is_empty() {
            self.runtime.toolbox.sandbox().await?;
        }
        Ok(tools)
    }

    async fn work_alone(
        &self,
        log: &str,
        assignment: Assignment<'_>,
        tools: &ToolSet,
        draft: &mut Draft,
    ) -> Result<()> {
        let (ending, files) = self.perform(log, &assignment, tools, draft).await;
        draft.files = files;
        draft.stopped = None;
        let ending = ending?;
        draft.awaits_application = matches!(ending, Ending::CallsApplication(_));
        match ending {
            Ending::Done(answer) | Ending::CallsApplication(answer) => draft.work.output = Some(answer),
            Ending::Stopped(reason) => draft.stopped = Some(reason),
        }
        Ok(())
    }

    async fn check_and_repair(&self, mut tools: ToolSet, draft: &mut Draft) -> Result<()> {
        // A repair has no tool that the plans did not have.
        let steps: Vec<&Step> = draft.work.plans.iter().flat_map(|plan| &plan.steps).collect();
        tools.retain(|name, _| steps.is_empty() || steps.iter().any(|step| step.tools.contains(name)));

        let target = self.requirements.quality_target;
        let mut criteria = self.verify(self.version, "checks 1", draft).await?;
        draft.work.first_score = brief::quality(&criteria);
        while draft.work.repairs < self.runtime.limits.repairs
            && !brief::obstacles(&criteria, target).is_empty()
        {
            if draft.work.answered_by.take().is_some() {
                draft.work.passed_on = Some(PassedOn::Unsuitable);
            }
            draft.work.repairs += 1;
            let round = draft.work.repairs;
            let repair = Assignment::Repair(brief::obstacles(&criteria, target));
            self.work_alone(&format!("repair {round}"), repair, &tools, draft).await?;
            criteria = self.verify(self.version, &format!("checks {}", round + 1), draft).await?;
        }
        if !self.version.skill().is_checked_like(self.reference.skill()) {
            // A candidate has now run as it would be served. Its own checks can fail it, but only the live version's
            // can pass it.
            criteria.retain(is_failed_check);
            criteria.extend(self.verify(self.reference, "live checks", draft).await?);
        }
        criteria.extend(self.run_hidden_checks(draft).await?);
        if self.version.skill().work.patch {
            self.add_patch(&mut draft.files).await?;
        }
        self.conclude(criteria, draft).await
    }

    async fn conclude(&self, criteria: Vec<Criterion>, draft: &mut Draft) -> Result<()> {
        let unmet = brief::obstacles(&criteria, self.requirements.quality_target);
        let unmet: Vec<String> = unmet.iter().map(|criterion| one_line(&criterion.text, 100)).collect();
        // Only the user's own checks can vouch for work that broke off, and only if something was done.
        let is_vouched_for =
            !self.requirements.checks.is_empty() && unmet.is_empty() && draft.files != self.input.files;
        let stopped = draft.stopped.take().filter(|_| !is_vouched_for);
        let unmet = (!unmet.is_empty()).then(|| format!("not met: {}", unmet.join("; ")));
        draft.work.error =
            stopped.into_iter().chain(unmet).reduce(|first, second| format!("{first}; {second}"));
        draft.work.score = brief::quality(&criteria);
        draft.work.criteria = criteria;
        draft.work.findings = self.analyse(draft).await?;
        let mut log = self.log("result");
        match draft.work.score {
            Some(score) if log.recall().is_none() => log.record(Entry::Reward { score }).await,
            _ => Ok(()),
        }
    }
}

fn is_failed_check(criterion: &Criterion) -> bool {
    criterion.status == CriterionStatus::Unmet
        && matches!(criterion.kind, CriterionKind::Output | CriterionKind::Check | CriterionKind::Citations)
}

/// A task's record means nothing under other tools or limits than it began with.
async fn keep_terms(log: &mut StepLog<'_>, earlier: Option<Entry>, terms: String) -> Result<()> {
    match earlier {
        Some(Entry::Terms { terms: then }) if then != terms => Err(Error::CannotResume(format!(
            "it began with {then}, and now has {terms}; resume it with those, or cancel it"
        ))),
        Some(_) => Ok(()),
        None => log.record(Entry::Terms { terms }).await,
    }
}
