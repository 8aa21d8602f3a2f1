//! One check of a canary or a watch: it weighs the traffic so far, and makes at most one move.

use hivewright_core::TaskId;
use hivewright_core::canary::{
    ArmFigures, Audits, Comparison, Consent, Evidence, Finding, Harm, Move, Phase, Position, next_move,
};
use hivewright_core::lifecycle::Event;
use hivewright_core::skill::Skill;
use hivewright_store::{
    Actor, Approval, ApprovalRequest, ApprovalState, Candidate, Incident, Progress, Question, Rollout,
    Standing, Store, Warrant,
};
use jiff::Timestamp;

use super::decisions::Queen;
use super::summary::in_brief;
use super::warrant::{proof, regressions};
use crate::Result;
use crate::distillation::audit_bar;

/// How many of the tasks that went badly an incident names.
const TASKS_NAMED: u32 = 50;

pub(super) struct CanaryCheck<'a> {
    queen: &'a Queen<'a>,
    rollout: &'a Rollout,
    candidate: Candidate,
    approval: Option<Approval>,
    /// Why a person would have to approve it.
    grounds: Vec<String>,
    progress: Progress,
    /// The evidence alone would promote it.
    is_sound: bool,
    pub(super) next: Move,
    /// For a rollback: how many tasks it served, and those that went badly.
    pub(super) affected: (u64, Vec<TaskId>),
}

/// `None` unless the candidate brings a student.
async fn audits(store: &Store, rollout: &Rollout, base: &Skill, proposed: &Skill) -> Result<Option<Audits>> {
    let Some(student) = base.new_student(proposed) else { return Ok(None) };
    Ok(Some(Audits {
        bar: audit_bar(student, &store.student_record(&rollout.skill, student).await?),
        promise: base.promise_of(proposed),
        results: store.audits(rollout.served()).await?,
    }))
}

impl<'a> CanaryCheck<'a> {
    /// `base` is the version that the candidate follows, whose terms apply.
    pub(super) async fn new(
        queen: &'a Queen<'a>,
        rollout: &'a Rollout,
        candidate: Candidate,
        base: &Skill,
        proposed: &Skill,
    ) -> Result<Self> {
        let Queen { store, policy, .. } = queen;
        let now = Timestamp::now();
        let is_watch = rollout.phase == Phase::Watch;
        let until = if is_watch { rollout.started_at.checked_add(policy.watch).unwrap_or(now) } else { now };
        let traffic = store.traffic(rollout, until).await?;
        let approval = store
            .latest_approval(candidate.id.as_str())
            .await?
            .filter(|approval| approval.created_at >= rollout.started_at);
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
            consent: match approval
                .as_ref()
                .map(|approval| (approval.state, approval.grants(&candidate.digest)))
            {
                Some((_, true)) => Consent::Given,
                Some((ApprovalState::Pending, _)) => Consent::Pending,
                Some((ApprovalState::Denied, _)) => Consent::Refused,
                Some((ApprovalState::Expired, _)) => Consent::Lapsed,
                _ => Consent::NotAsked,
            },
            paused: store.is_paused().await?,
        };
        let comparison = if is_watch { Comparison::Historical } else { Comparison::Concurrent };
        let audits = audits(store, rollout, base, proposed).await?;
        let evidence = Evidence::new(&traffic, comparison, policy, &base.canary);
        let evidence = match &audits {
            Some(audits) => evidence.with_audits(audits),
            None => evidence,
        };
        let slice = match rollout.phase {
            Phase::Canary => policy.slice_at(rollout.widenings),
            phase => f64::from(phase == Phase::Watch),
        };
        let next = next_move(position, &evidence);
        let is_sound = evidence.finding() == Finding::Sound;
        let progress = Progress { slice, figures: evidence.figures() };
        let affected = match next {
            Move::RollBack(Harm::Agreement) => (
                store.affected(rollout, 0).await?.0,
                store.disagreements(rollout.served(), TASKS_NAMED).await?,
            ),
            Move::RollBack(_) => store.affected(rollout, TASKS_NAMED).await?,
            _ => Default::default(),
        };
        Ok(Self { queen, rollout, candidate, approval, grounds, progress, is_sound, next, affected })
    }

    pub(super) async fn carry_out(self) -> Result<()> {
        let store = self.queen.store;
        let rollout = self.rollout;
        if rollout.progress.as_ref() != Some(&self.progress) {
            store.note_progress(rollout, &self.progress).await?;
        }
        match self.next {
            Move::Wait => Ok(()),
            Move::Widen => {
                let slice = self.queen.policy.slice_at(rollout.widenings + 1) * 100.0;
                Ok(store
                    .widen(rollout, &format!("to {slice:.0}%: {}", in_brief(&self.progress.figures)))
                    .await?)
            }
            Move::RollBack(harm) => self.roll_back(harm).await,
            Move::AskApproval => self.ask(None).await,
            Move::Promote => self.promote().await,
            Move::Close => {
                let (event, reason) = match self.approval.as_ref().map(|approval| approval.state) {
                    _ if rollout.phase == Phase::Watch => (None, "its watch is over"),
                    Some(ApprovalState::Denied) => (Some(Event::Reject), "a person turned it down"),
                    _ => (Some(Event::Lapse), "the request for approval expired"),
                };
                Ok(store
                    .close_rollout(rollout, event, &format!("{reason}: {}", in_brief(&self.progress.figures)))
                    .await?)
            }
        }
    }

    /// Queen promotes only what has passed both stages. A person may also promote what has not.
    async fn promote(self) -> Result<()> {
        let store = self.queen.store;
        let canary = in_brief(&self.progress.figures);
        let person = self
            .approval
            .as_ref()
            .filter(|approval| approval.grants(&self.candidate.digest))
            .and_then(Approval::person);
        if person.is_none() && !regressions(store, &self.candidate).await?.is_empty() {
            return self.ask(None).await;
        }
        let is_proven = self.rollout.standing == Standing::Proven;
        let warrant = match (proof(store, &self.queen.serving, &self.candidate).await?, &person) {
            (Ok(Warrant::Proof(proof, replay)), _) if is_proven => {
                Warrant::Proof(proof, format!("{replay}; in its canary, {canary}"))
            }
            (_, Some(_)) => {
                Warrant::Override(format!("approved with no replay that passed; in its canary, {canary}"))
            }
            (proof, None) => return self.ask(proof.err().map(|why| format!("it {why}"))).await,
        };
        store.promote_rollout(self.rollout, &warrant, &person.unwrap_or(Actor::Queen)).await?;
        tracing::info!("{} is promoted for {}: {canary}", self.candidate.id, self.rollout.skill);
        Ok(())
    }

    async fn ask(mut self, also: Option<String>) -> Result<()> {
        let figures = in_brief(&self.progress.figures);
        let hours = self.queen.policy.patience.as_secs_f64() / 3600.0;
        let evidence = match (self.rollout.phase, self.is_sound) {
            (Phase::Held, _) => "It passed its replay, and has met no live traffic".to_owned(),
            (_, true) => format!("It passed its canary: {figures}"),
            _ => format!("Its canary is undecided after {hours} hours: {figures}"),
        };
        self.grounds.extend(also);
        let regressions = regressions(self.queen.store, &self.candidate).await?;
        self.grounds.extend(regressions.iter().map(|regression| format!("it {regression}")));
        let why = if self.grounds.is_empty() {
            String::new()
        } else {
            format!(" A person decides because {}.", self.grounds.join(", and "))
        };
        let question = ApprovalRequest {
            question: Question::Candidate,
            subject: self.candidate.id.to_string(),
            digest: self.candidate.digest,
            summary: format!("Promote this change to {}? {evidence}.{why}", self.rollout.skill),
            lifetime: Some(self.queen.policy.approval_lifetime),
        };
        Ok(self.queen.store.ask_to_promote(self.rollout, &question).await?)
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
            Harm::Agreement => format!("Its student does not keep its agreement: {}", in_brief(&figures)),
            Harm::Errors => format!("Errors rose: {}", both(|arm| arm.errors)),
            Harm::Timeouts => format!("Timeouts rose: {}", both(|arm| arm.timeouts)),
        };
        let summary = format!("{what}. Version {} serves all traffic again.", self.rollout.base_version);
        tracing::warn!("{} is rolled back for {}. {summary}", self.candidate.id, self.rollout.skill);
        let incident =
            Incident { at: Timestamp::now(), harm, summary, figures, tasks_served, tasks_affected };
        Ok(self.queen.store.roll_back_rollout(self.rollout, &incident).await?)
    }
}
