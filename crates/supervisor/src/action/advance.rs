//! Taking an action from each phase to the next.

use futures::StreamExt;
use hivewright_core::text::word;
use hivewright_store::{Actor, ReviewState};
use jiff::SignedDuration;

use super::execute::Outcome;
use super::propose::MAX_OPEN_ACTIONS;
use super::{LogLine, Phase, Record, Remedy};
use crate::schedule::{later, seconds, span};
use crate::{Error, Incident, Mode, Notice, Result, Supervisor};

const AT_ONCE: usize = 4;
/// How long after its steps must have timed out a process is taken to have ended.
const MARGIN: SignedDuration = SignedDuration::from_secs(30);
/// Later than this after its check was due, a rollback might undo what others have done since.
const LATEST_ROLLBACK: SignedDuration = SignedDuration::from_hours(2);

impl Supervisor {
    pub(crate) async fn advance_all(&self) -> Result<()> {
        let open: Vec<Remedy> = self.store.entries(None, true, MAX_OPEN_ACTIONS).await?;
        let work: Vec<_> = open.into_iter().rev().map(|remedy| self.advance(remedy)).collect();
        // One action's error must not drop the others in the middle of a step.
        let ends: Vec<Result<Remedy>> = futures::stream::iter(work).buffer_unordered(AT_ONCE).collect().await;
        ends.into_iter().try_for_each(|end| end.map(drop))
    }

    /// Takes an action as far as it can go now, and returns it as it then stands.
    pub async fn advance(&self, remedy: Remedy) -> Result<Remedy> {
        let id = remedy.id.clone();
        let mut next = Some(remedy);
        while let Some(remedy) = next {
            next = match remedy.phase {
                Phase::AwaitingApproval | Phase::Ready => self.start(remedy).await?,
                Phase::Checking => self.check(remedy).await?,
                // Some process is at work on it, or was.
                Phase::Running | Phase::RollingBack
                    if remedy.until.is_some_and(|until| until <= self.now()) =>
                {
                    let why =
                        format!("its process ended while it was {}; see what it did", word(&remedy.phase));
                    self.enter(&remedy, Phase::OutcomeUnknown, why).await?
                }
                _ => None,
            };
        }
        self.action(&id).await
    }

    /// Why an action that has not begun may no longer run, if so. All that allowed it is weighed again.
    async fn reason_to_withdraw(&self, remedy: &Remedy) -> Result<Option<String>> {
        let planned = match self.incident(&remedy.incident).await {
            Ok(incident) => self.plan(&remedy.plan.runbook, &incident).await,
            Err(error) => Err(error),
        };
        let is_unwanted = self.settings.mode != Mode::Automatic
            || self.settings.is_in_maintenance(&remedy.workflow, self.now());
        Ok(match planned {
            Err(Error::Invalid(why)) => Some(why.0),
            Err(error) => return Err(error),
            Ok((plan, _)) if plan != remedy.plan => Some("the runbook or its parameters have changed".into()),
            Ok((_, impact)) if impact.risk > remedy.impact.risk => Some(format!("it is now of {impact}")),
            Ok(_) if remedy.is_automatic && is_unwanted => Some("it may no longer run unasked".into()),
            Ok(_) => {
                self.record(&remedy.plan.runbook).await?.is_breaker_open.then(|| "its breaker is open".into())
            }
        })
    }

    async fn start(&self, remedy: Remedy) -> Result<Option<Remedy>> {
        if let Some(why) = self.reason_to_withdraw(&remedy).await? {
            return self.enter(&remedy, Phase::Withdrawn, why).await;
        }
        let mut allowed = if remedy.is_automatic { "unasked" } else { "on request" }.to_owned();
        if let Some(approval) = &remedy.approval {
            let review = self.store.find_review(approval).await?;
            let by = review.as_ref().and_then(|review| review.decided_by.clone()).unwrap_or_default();
            match review.map(|review| (review.state, review.grants(&remedy.plan.digest()))) {
                Some((_, true)) => allowed = format!("approved by {by}"),
                Some((ReviewState::Pending, _)) => return Ok(None),
                Some((ReviewState::Denied, _)) => {
                    return self.enter(&remedy, Phase::Denied, format!("by {by}")).await;
                }
                _ => return self.enter(&remedy, Phase::Withdrawn, "its approval has lapsed".into()).await,
            }
        }
        if remedy.phase == Phase::AwaitingApproval {
            return self.enter(&remedy, Phase::Ready, allowed).await;
        }
        let Some(remedy) =
            self.enter(&remedy, Phase::Running, format!("{allowed}: {}", remedy.plan.run)).await?
        else {
            return Ok(None);
        };
        let (phase, text) = match self.dry_run(&remedy.plan).await {
            Some(Err(text)) => (Phase::Failed, format!("its dry run failed, so it was not run: {text}")),
            _ => match self.execute(&remedy.plan.run, &remedy.plan).await {
                (Outcome::Done, text) => (Phase::Checking, format!("it ran: {text}")),
                (Outcome::Failed, text) => (Phase::Failed, text),
                (Outcome::Unknown, text) => (Phase::OutcomeUnknown, text),
            },
        };
        self.enter(&remedy, phase, text).await
    }

    async fn check(&self, remedy: Remedy) -> Result<Option<Remedy>> {
        let (passed, text) = match &remedy.plan.check {
            Some(step) => {
                let (outcome, text) = self.execute(step, &remedy.plan).await;
                (outcome == Outcome::Done, text)
            }
            None => match self.store.find_entry::<Incident>(&remedy.incident).await? {
                Some(Incident { resolved_at: None, .. }) => (false, "the incident is still open".to_owned()),
                _ => (true, "the incident is resolved".to_owned()),
            },
        };
        if passed {
            return self.enter(&remedy, Phase::Succeeded, format!("its check passed: {text}")).await;
        }
        if remedy.until.is_some_and(|until| self.now() < until) {
            return Ok(None);
        }
        let why =
            format!("its check did not pass within {}: {text}", span(seconds(remedy.plan.check_seconds)));
        let Some(rollback) = &remedy.plan.rollback else {
            return self.enter(&remedy, Phase::Failed, why).await;
        };
        if remedy.until.is_some_and(|until| later(until, LATEST_ROLLBACK) < self.now()) {
            return self
                .enter(&remedy, Phase::OutcomeUnknown, format!("{why}; it is too late to roll back unasked"))
                .await;
        }
        let Some(undoing) = self.enter(&remedy, Phase::RollingBack, why).await? else { return Ok(None) };
        let (phase, text) = match self.execute(rollback, &remedy.plan).await {
            (Outcome::Done, text) => (Phase::RolledBack, text),
            (_, text) => (Phase::OutcomeUnknown, format!("its rollback failed too: {text}")),
        };
        self.enter(&undoing, phase, text).await
    }

    /// Stores the next phase with its audit row. None if another process got there first, or the rate cap says wait.
    async fn enter(&self, from: &Remedy, phase: Phase, text: String) -> Result<Option<Remedy>> {
        let mut change = self.store.begin_watch().await?;
        let now = self.now();
        let name = &from.plan.runbook;
        let Some(mut remedy) =
            change.find::<Remedy>(&from.id).await?.filter(|stored| stored.phase == from.phase)
        else {
            return Ok(None);
        };
        let mut record = Record::or_new(change.find(name).await?, name);
        let runbook = self.runbooks.get(name);
        let most = runbook.map_or(0, |runbook| runbook.max_per_hour);
        if phase == Phase::Running && (record.is_breaker_open || !record.starts.take(most, now)) {
            return Ok(None);
        }
        let said = format!("{name} on {}: {text}", remedy.workflow);
        let mut notices = vec![Notice::new(&format!("action.{}", word(&phase)), &remedy.id, said)];
        let opens = record.count(phase, runbook.map_or(1, |runbook| runbook.breaker_failures));
        if opens {
            let text = format!(
                "The runbook {name} is stopped until `hivewright watch runbook reset {name}`. {record}"
            );
            notices.push(Notice::new("action.breaker_opened", name, text));
        }
        let timeout = seconds(remedy.plan.timeout_seconds);
        remedy.until = match phase {
            // The dry run and the run each have the timeout.
            Phase::Running => Some(later(now, timeout * 2 + MARGIN)),
            Phase::Checking => Some(later(now, seconds(remedy.plan.check_seconds))),
            Phase::RollingBack => Some(later(now, timeout + MARGIN)),
            _ => None,
        };
        remedy.phase = phase;
        remedy.updated_at = now;
        remedy.log.push(LogLine { at: now, phase, text });
        if !phase.is_open() {
            change.withdraw_review(&remedy.id).await?;
            if let Some(mut incident) = change.find::<Incident>(&remedy.incident).await? {
                incident.is_left_to_people |= matches!(phase, Phase::Denied | Phase::OutcomeUnknown);
                incident.recommendation.take_if(|_| incident.resolved_at.is_none());
                change.put(&incident).await?;
            }
        }
        change.put(&record).await?;
        change.put(&remedy).await?;
        self.commit(change, notices, &Actor::Supervisor).await?;
        if opens {
            self.reset_recommendations().await?;
        }
        Ok(Some(remedy))
    }
}
