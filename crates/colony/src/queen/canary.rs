//! Tending canaries and watches: each look weighs the traffic so far, and makes at most one move.

use std::time::Duration;

use hivewright_core::TaskId;
use hivewright_core::brief::Brief;
use hivewright_core::canary::{
    ArmFigures, Comparison, Consent, Evidence, Figures, Finding, Harm, Move, Phase, Policy, Position,
    next_move,
};
use hivewright_core::candidate::CandidateState;
use hivewright_core::skill::{Prompter, Skill};
use hivewright_store::{
    Actor, Ask, Candidate, Incident, Progress, Review, ReviewKind, ReviewState, Rollout, Standing, Store,
    Warrant,
};
use jiff::Timestamp;

use crate::purse::Purse;
use crate::{Colony, Error, Result};

/// How many of the tasks that went badly an incident names.
const TASKS_NAMED: u32 = 50;
const PROBE_TOKENS: u32 = 16;
const PROBE_PATIENCE: Duration = Duration::from_secs(20);

/// One look at a rollout.
pub(super) struct Look<'a> {
    store: &'a Store,
    policy: &'a Policy,
    rollout: &'a Rollout,
    candidate: Candidate,
    review: Option<Review>,
    /// Why a person would have to approve it.
    grounds: Vec<String>,
    progress: Progress,
    finding: Finding,
    next: Move,
    /// For a rollback: how many tasks it served, and those that went badly.
    affected: (u64, Vec<TaskId>),
}

impl<'a> Look<'a> {
    /// `base` is the version that the candidate follows, whose terms apply.
    pub(super) async fn take(
        store: &'a Store,
        policy: &'a Policy,
        rollout: &'a Rollout,
        candidate: Candidate,
        [base, proposed]: [&Skill; 2],
    ) -> Result<Self> {
        let now = Timestamp::now();
        let is_watch = rollout.phase == Phase::Watch;
        let until = if is_watch { rollout.started_at.checked_add(policy.watch).unwrap_or(now) } else { now };
        let traffic = store.traffic(rollout, until).await?;
        let review = store
            .latest_review(candidate.id.as_str())
            .await?
            .filter(|review| review.created_at >= rollout.started_at);
        let mut grounds: Vec<String> =
            base.risks(proposed).into_iter().map(|risk| format!("it {risk}")).collect();
        grounds.extend(base.canary.require_approval.then(|| "the skill requires approval".to_owned()));
        grounds.extend(
            (rollout.standing == Standing::Unproven).then(|| "its canary began without proof".to_owned()),
        );
        let position = Position {
            phase: rollout.phase,
            widenings: rollout.widenings,
            age: now.duration_since(rollout.started_at),
            needs_person: !grounds.is_empty(),
            consent: match review.as_ref().map(|review| (review.state, review.grants(&candidate.digest))) {
                Some((_, true)) => Consent::Given,
                Some((ReviewState::Pending, _)) => Consent::Pending,
                Some((ReviewState::Denied, _)) => Consent::Refused,
                Some((ReviewState::Expired, _)) => Consent::Lapsed,
                _ => Consent::NotAsked,
            },
            paused: store.is_paused().await?,
        };
        let comparison = if is_watch { Comparison::Historical } else { Comparison::Concurrent };
        let evidence = Evidence::new(&traffic, comparison, policy, &base.canary);
        let slice = match rollout.phase {
            Phase::Canary => policy.slice_at(rollout.widenings),
            phase => f64::from(phase == Phase::Watch),
        };
        let finding = evidence.finding();
        let next = next_move(position, &evidence);
        let progress = Progress { slice, figures: evidence.figures() };
        let affected = match next {
            Move::RollBack(_) => store.affected(rollout, TASKS_NAMED).await?,
            _ => Default::default(),
        };
        Ok(Self { store, policy, rollout, candidate, review, grounds, progress, finding, next, affected })
    }

    pub(super) async fn carry_out(self) -> Result<()> {
        let store = self.store;
        let rollout = self.rollout;
        if rollout.progress.as_ref() != Some(&self.progress) {
            store.note_progress(rollout, &self.progress).await?;
        }
        match self.next {
            Move::Wait => Ok(()),
            Move::Widen => {
                let slice = self.policy.slice_at(rollout.widenings + 1) * 100.0;
                Ok(store
                    .widen(rollout, &format!("to {slice:.0}%: {}", in_brief(&self.progress.figures)))
                    .await?)
            }
            Move::RollBack(harm) => self.roll_back(harm).await,
            Move::AskApproval => self.ask(None).await,
            Move::Promote => self.promote().await,
            Move::Close => {
                let (state, reason) = match self.review.as_ref().map(|review| review.state) {
                    _ if rollout.phase == Phase::Watch => (CandidateState::Promoted, "its watch is over"),
                    Some(ReviewState::Denied) => (CandidateState::Rejected, "a person turned it down"),
                    _ => (CandidateState::Inconclusive, "the request for approval expired"),
                };
                Ok(store
                    .close_rollout(rollout, state, &format!("{reason}: {}", in_brief(&self.progress.figures)))
                    .await?)
            }
        }
    }

    /// Queen promotes only what has passed both stages. A person may also promote what has not.
    async fn promote(self) -> Result<()> {
        let store = self.store;
        let canary = in_brief(&self.progress.figures);
        let person = self
            .review
            .as_ref()
            .filter(|review| review.grants(&self.candidate.digest))
            .and_then(Review::person);
        let proof =
            super::proof(store, &self.candidate, &store.live_version(&self.rollout.skill).await?).await?;
        let warrant = match (proof.filter(|_| self.rollout.standing == Standing::Proven), &person) {
            (Some(Warrant::Proof(proof, replay)), _) => {
                Warrant::Proof(proof, format!("{replay}; in its canary, {canary}"))
            }
            (_, Some(_)) => {
                Warrant::Override(format!("approved with no replay that passed; in its canary, {canary}"))
            }
            (_, None) => return self.ask(Some("no replay on the cases as they are now has passed it")).await,
        };
        store.promote_rollout(self.rollout, &warrant, &person.unwrap_or(Actor::Queen)).await?;
        tracing::info!("{} is promoted for {}: {canary}", self.candidate.id, self.rollout.skill);
        Ok(())
    }

    async fn ask(mut self, also: Option<&str>) -> Result<()> {
        let figures = in_brief(&self.progress.figures);
        let hours = self.policy.patience.as_secs_f64() / 3600.0;
        let evidence = match (self.rollout.phase, self.finding) {
            (Phase::Held, _) => "It passed its replay, and has met no live traffic".to_owned(),
            (_, Finding::Sound) => format!("It passed its canary: {figures}"),
            _ => format!("Its canary is undecided after {hours} hours: {figures}"),
        };
        self.grounds.extend(also.map(str::to_owned));
        let why = if self.grounds.is_empty() {
            String::new()
        } else {
            format!(" A person decides because {}.", self.grounds.join(", and "))
        };
        let question = Ask {
            kind: ReviewKind::Candidate,
            subject: self.candidate.id.to_string(),
            digest: self.candidate.digest,
            summary: format!("Promote this change to {}? {evidence}.{why}", self.rollout.skill),
            lifetime: self.policy.approval_lifetime,
        };
        Ok(self.store.ask_to_promote(self.rollout, &question).await?)
    }

    async fn roll_back(self, harm: Harm) -> Result<()> {
        let (tasks_served, tasks_affected) = self.affected;
        let figures = self.progress.figures;
        let both = |count: fn(&ArmFigures) -> usize| {
            let [new, old] = [&figures.candidate, &figures.control]
                .map(|arm| format!("{} of {}", count(arm), arm.requests));
            format!("{new} requests against {old}")
        };
        let what = match harm {
            Harm::Quality => format!("Quality dropped: {}", in_brief(&figures)),
            Harm::Errors => format!("Errors rose: {}", both(|arm| arm.errors)),
            Harm::Timeouts => format!("Timeouts rose: {}", both(|arm| arm.timeouts)),
        };
        let summary = format!("{what}. Version {} serves all traffic again.", self.rollout.base_version);
        tracing::warn!("{} is rolled back for {}. {summary}", self.candidate.id, self.rollout.skill);
        let incident =
            Incident { at: Timestamp::now(), harm, summary, figures, tasks_served, tasks_affected };
        Ok(self.store.roll_back_rollout(self.rollout, &incident).await?)
    }
}

pub(super) fn in_brief(Figures { candidate, control, .. }: &Figures) -> String {
    match candidate.score.zip(control.score) {
        Some((new, old)) => format!(
            "{:.0}% on {} rated tasks against {:.0}% on {}",
            new.mean * 100.0,
            candidate.ratings,
            old.mean * 100.0,
            control.ratings
        ),
        None => format!(
            "{} of its {} tasks rated, and {} of the other version's",
            candidate.ratings, candidate.requests, control.ratings
        ),
    }
}

impl Colony {
    /// Looks at every canary and watch once, and says whether there was any. One that cannot be weighed does not hold
    /// up the others.
    pub async fn tend_rollouts(&self) -> Result<bool> {
        let rollouts = self.store.rollouts_under_way().await?;
        let mut outcome = Ok(());
        for rollout in &rollouts {
            outcome = self.tend(rollout).await.and(outcome);
        }
        outcome.map(|()| !rollouts.is_empty())
    }

    async fn tend(&self, rollout: &Rollout) -> Result<()> {
        let candidate = self.store.candidate(&rollout.candidate).await?;
        let base =
            self.ready(&self.store.version(&rollout.skill, rollout.base_version).await?.digest).await?;
        let proposed = self.ready(&candidate.digest).await?;
        let look =
            Look::take(&self.store, &self.canary, rollout, candidate, [base.skill(), proposed.skill()])
                .await?;
        if let (Some(version), Move::RollBack(Harm::Errors | Harm::Timeouts)) = (rollout.version, look.next)
            && let Some(excuse) = self.excuse(&look, [&base, &proposed]).await?
        {
            tracing::warn!("{} is not rolled back for its failures: {excuse}", rollout.skill);
            return Ok(self.store.excuse_failures(&rollout.skill, version).await?);
        }
        look.carry_out().await
    }

    /// A watch has no control arm to show an outage or a bad request, so both versions are tried on one that failed.
    async fn excuse(&self, look: &Look<'_>, versions: [&Prompter; 2]) -> Result<Option<&'static str>> {
        let rollout = look.rollout;
        let (_, affected) = &look.affected;
        let mut brief = Brief { goal: "Hello.".to_owned(), ..Brief::default() };
        for id in affected {
            let task = self.store.task(id).await?;
            if task.work.failure.is_some() {
                brief = task.brief;
                break;
            }
        }
        let (old, new) = futures::join!(self.fails(versions[0], &brief), self.fails(versions[1], &brief));
        Ok(match (old?, new?) {
            (true, _) => Some("its earlier version fails too"),
            (false, false) if self.store.may_doubt(rollout).await? => {
                Some("they have stopped, and it is rolled back if they return")
            }
            (false, _) => None,
        })
    }

    async fn fails(&self, version: &Prompter, brief: &Brief) -> Result<bool> {
        let mut request = brief.around(version.request(&brief.goal));
        request.max_output_tokens = request.max_output_tokens.min(PROBE_TOKENS);
        let seat = self.models.working(version.skill())?;
        let purse = Purse::daily(self);
        let outcome = tokio::time::timeout(PROBE_PATIENCE, purse.call(&seat.client, &request, "probe")).await;
        Ok(matches!(outcome, Err(_) | Ok(Err(Error::Model(_)))))
    }
}
