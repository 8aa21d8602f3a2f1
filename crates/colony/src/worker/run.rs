//! One run of a version on an input, from its tools to its result.

use hivewright_core::brief::{self, Criterion, CriterionKind, CriterionStatus};
use hivewright_core::student::Answerer;
use hivewright_core::text::one_line;
use hivewright_core::trajectory::Entry;

use super::job::{Draft, Job, Mode};
use super::revision::Revision;
use super::step_log::{RESULT, StepLog};
use crate::toolbox::ToolSet;
use crate::{Error, Result};

impl Job<'_> {
    /// Does the work. The draft holds whatever was done, also when the result says why it could not go on.
    pub(crate) async fn run(&self) -> (Draft, Result<()>) {
        let mut draft = Draft { files: self.input.files.clone(), ..Draft::default() };
        let result = self.work(&mut draft).await;
        let totals = self.totals();
        let work = &mut draft.work;
        if work.output.is_some() {
            work.answered_by.get_or_insert(Answerer::Model);
        }
        work.usage = totals.usage;
        // A case shares its budget with others.
        work.cost_usd = if let Mode::Eval { .. } = self.mode { totals.cost } else { self.budget.spent().usd };
        work.cost_unknown = totals.cost_unknown;
        work.latency_ms = totals.latency_ms;
        work.warnings = self.version.warnings(self.input);
        let unseen = self.attachments.get().into_iter().flat_map(|attachments| &attachments.unseen);
        work.warnings.extend(unseen.map(ToString::to_string));
        let refusal = totals.media_refusal.iter();
        work.warnings
            .extend(refusal.map(|why| format!("the model went on without the input's media: {why}")));
        work.files = self.made(&draft.files);
        work.denied = totals.denied.clone();
        if result.is_ok() && work.error.is_none() {
            work.caveats =
                brief::caveats(&work.criteria, &work.denied, !self.version.skill().allowed_tools.is_empty());
            work.caveats.extend(self.version.access_warning.clone());
        }
        (draft, result)
    }

    // The larger steps are boxed here and below, so that a request which waits for one reply carries no room for them.
    async fn work(&self, draft: &mut Draft) -> Result<()> {
        let tools = Box::pin(self.equip()).await?;
        match tools.is_empty() {
            true if self.version.skill().student.is_none() && self.past().is_empty() => {}
            true => Box::pin(self.ask_student(draft)).await?,
            false => draft.failing = Box::pin(self.reproduce(draft)).await?,
        }
        let criteria = self.make_attempts(&tools, draft).await?;
        Box::pin(self.finish(criteria, draft)).await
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
            keep_terms(&mut log, earlier, terms)?;
        }
        // Better refused now than after the work is paid for.
        if !self.version.checks(self.requirements).is_empty() || !self.requirements.hidden_checks.is_empty() {
            self.runtime.toolbox.sandbox().await?;
        }
        Ok(tools)
    }

    async fn finish(&self, mut criteria: Vec<Criterion>, draft: &mut Draft) -> Result<()> {
        draft.attempt = Default::default();
        let is_reference = std::ptr::eq(self.version, self.reference);
        if !is_reference && !self.version.skill().is_checked_like(self.reference.skill()) {
            // A candidate has now run as it would be served. Its own checks can fail it, but only the live version's
            // can pass it.
            criteria.retain(is_failed_check);
            criteria.extend(self.verify(self.reference, "live checks", draft).await?);
        }
        let is_all_checked = criteria.iter().all(|criterion| criterion.status != CriterionStatus::Unchecked);
        if self.version.skill().work.reproduce && draft.failing.is_empty() && is_all_checked {
            let why = "no check failed before the change";
            criteria.push(Criterion::new(CriterionKind::Check, "the fault is gone", None, why));
        }
        criteria.extend(self.run_hidden_checks(draft).await?);
        draft.work.error = self.shortfall(&criteria, draft);
        if self.version.skill().work.patch {
            self.add_patch(&mut draft.files).await?;
        }
        draft.work.score = brief::quality(&criteria);
        draft.work.criteria = criteria;
        draft.work.findings = self.analyse(draft).await?;
        let mut log = self.log(RESULT);
        if let Some(score) = draft.work.score.filter(|_| log.recall().is_none()) {
            log.record(Entry::Reward { score });
        }
        Ok(())
    }

    /// Why the task has failed, if it has.
    fn shortfall(&self, criteria: &[Criterion], draft: &Draft) -> Option<String> {
        let unmet = brief::obstacles(criteria, self.requirements.quality_target);
        let unmet: Vec<String> = unmet.iter().map(|criterion| one_line(&criterion.text, 100)).collect();
        let stopped = draft.stopped.clone().filter(|_| !unmet.is_empty() || !self.is_vouched_for(draft));
        let is_late = stopped.is_none() && !unmet.is_empty() && !self.clock.has_time_for_work();
        let late = is_late.then(|| format!("the task's {} seconds ran out", self.runtime.limits.seconds));
        let unmet = (!unmet.is_empty()).then(|| format!("not met: {}", unmet.join("; ")));
        [stopped, late, unmet].into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
    }
}

fn is_failed_check(criterion: &Criterion) -> bool {
    criterion.status == CriterionStatus::Unmet
        && matches!(criterion.kind, CriterionKind::Output | CriterionKind::Check | CriterionKind::Citations)
}

/// A task's record means nothing under other tools or limits than it began with.
fn keep_terms(log: &mut StepLog<'_>, earlier: Option<Entry>, terms: String) -> Result<()> {
    match earlier {
        Some(Entry::Terms { terms: then, .. }) if then != terms => Err(Error::CannotResume(format!(
            "it began with {then}, and now has {terms}; resume it with those, or cancel it"
        ))),
        Some(_) => Ok(()),
        None => {
            log.record(Entry::Terms { terms, revision: Revision::CURRENT.0 });
            Ok(())
        }
    }
}
