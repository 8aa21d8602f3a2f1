//! What a person needs in order to judge a candidate.

use std::collections::HashSet;

use hivewright_core::CandidateId;
use hivewright_core::budget::{Spend, Usd};
use hivewright_core::candidate::Rationale;
use hivewright_core::evidence::{Graded, Pair};
use hivewright_core::gate::{Estimate, Finding, Forecast, Merit, Scope, Trial, Verdict, alpha};
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::regression::Regression;
use hivewright_core::skill::Skill;
use hivewright_store::{Approval, ApprovalState, Candidate, Decision, Replay, Rollout, Store, Version};
use serde::Serialize;

use super::student::{self, StudentReport};
use super::summary;
use super::trial::{GroupOutcomes, groups, latest_pairs, regressions_in, still_true, weigh};
use crate::Result;
use crate::judge_standing::judge_standing;

#[derive(Debug, Clone, Default, Serialize, utoipa::ToSchema)]
#[schema(as = CandidateReport)]
pub struct Report {
    /// `None` where an evolution found nothing to propose.
    pub id: Option<CandidateId>,
    pub skill: String,
    pub state: Option<CandidateState>,
    /// `None` until the candidate is replayed.
    pub verdict: Option<Verdict>,
    /// What the evidence shows, in a sentence or two.
    pub summary: String,
    /// It passed, but against another version or on another model than serves now, or without meeting the same checks.
    pub needs_replay: bool,
    /// The version that its latest replay ran beside it.
    pub compared_with: Option<u32>,
    /// If a person rejected it or rolled it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// Where a judge graded it: whether that judge has been checked against people's ratings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge_checked: Option<bool>,
    pub baseline_score: Option<f64>,
    pub candidate_score: Option<f64>,
    /// The graded cases that the gate weighed, and how many groups they are in. A group counts once.
    pub pairs: usize,
    pub groups: usize,
    /// About how many more held-out groups would settle an inconclusive replay.
    pub more_cases: Option<usize>,
    /// The range around that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Forecast>,
    /// For a candidate that brings a student: the share of held-out groups that it answered, and of those answers that
    /// agreed with the label, or else with the model's recorded answer.
    pub coverage: Option<f64>,
    pub agreement: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub student: Option<StudentReport>,
    #[schema(value_type = Option<Object>)]
    pub evidence: Option<Evidence>,
    pub diff: String,
    /// Why only a person may promote it: what it changes beyond wording and examples, and its `regressions`.
    pub risks: Vec<String>,
    /// The labels and fields on which it is shown to be worse, though it is not worse in all.
    pub regressions: Vec<Regression>,
    #[schema(value_type = Option<Object>)]
    pub rationale: Option<Rationale>,
    /// Its canaries, and the watch after its promotion, newest first.
    pub rollouts: Vec<Rollout>,
    /// The question that waits for a person.
    pub approval: Option<Approval>,
    /// What the command that made this report used.
    pub spend: Option<Spend>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Evidence {
    /// The models, in words.
    pub models: String,
    /// Both versions, the models and the graders. The evidence says nothing about any others.
    pub made_on: Scope,
    pub baseline: Arm,
    pub candidate: Arm,
    pub gain: Estimate,
    pub required_gain: f64,
    /// What a candidate that passed was shown to be. Only `better` needs the required gain.
    pub merit: Option<Merit>,
    pub attempt: u32,
    /// The chance that this attempt passes a candidate that is no better.
    pub alpha: f64,
    /// Cases left out because a grade was missing.
    pub missing: usize,
    pub better: usize,
    pub worse: Vec<Pair>,
    /// The graded pairs that count, in the order in which the gate saw them.
    #[serde(skip)]
    pub pairs: Vec<Pair>,
    #[serde(skip)]
    groups: Vec<GroupOutcomes>,
    /// The trial before its first pair.
    #[serde(skip)]
    start: Trial,
}

impl Evidence {
    /// The number of pairs and the gain, at up to `looks` points while the pairs came in.
    pub fn narrowing(&self, looks: usize) -> Vec<(usize, Estimate)> {
        let mut trial = self.start.clone();
        let look = |batch: &[GroupOutcomes]| {
            batch.iter().for_each(|group| trial.record_group(group));
            Some((trial.cases(), trial.gain()?))
        };
        self.groups.chunks(self.groups.len().div_ceil(looks).max(1)).filter_map(look).collect()
    }
}

/// One version's results. Tokens, cost and latency are means over the graded cases.
#[derive(Debug, Clone, Serialize)]
pub struct Arm {
    pub score: Estimate,
    pub tokens: u64,
    pub cost_usd: Usd,
    pub latency_ms: u64,
}

/// The report on a candidate's latest replay, from what is stored.
pub(super) async fn report(store: &Store, candidate: &Candidate) -> Result<Report> {
    let id = &candidate.id;
    let replay = store.latest_replay(id).await?;
    let baseline = match &replay {
        Some(replay) => replay.baseline.clone(),
        None => store.version(&candidate.skill, candidate.base_version).await?.digest,
    };
    let old = store.skill(&baseline).await?;
    let new = store.skill(&candidate.digest).await?;
    let mut report = Report {
        id: Some(candidate.id.clone()),
        skill: candidate.skill.clone(),
        state: Some(candidate.state),
        summary: "It has not been replayed.".to_owned(),
        diff: old.diff(&new) + &shared_text(store, &old, &new).await? + kept_student(&old, &new),
        risks: old.risks(&new),
        rollouts: store.rollouts_of(id).await?,
        approval: store
            .latest_approval(id.as_str())
            .await?
            .filter(|approval| approval.state == ApprovalState::Pending),
        rationale: candidate.rationale.clone(),
        decision: candidate.decision.clone(),
        ..Report::default()
    };
    if let Some(mut replay) = replay {
        let history = store.history(&candidate.skill).await?;
        let is_baseline = |it: &&Version| it.digest == replay.baseline && it.created_at <= replay.started_at;
        report.compared_with = history.iter().rfind(is_baseline).map(|it| it.version);
        // Release 0.1.0 did not store them, but it too graded by the baseline's.
        if replay.conditions.graders.is_empty() && replay.conditions.cases_of.is_none() {
            replay.conditions.graders = old.grader.to_vec();
        }
        let stored = still_true(store, candidate, store.pairs(&replay.id).await?).await?;
        let pairs = latest_pairs(&stored);
        let trial = weigh(&replay, candidate, &pairs);
        let verdict = trial.finding().verdict();
        report.verdict = Some(verdict);
        report.baseline_score = trial.baseline_score().map(|score| score.mean);
        report.candidate_score = trial.candidate_score().map(|score| score.mean);
        report.pairs = trial.cases();
        report.groups = trial.pairs();
        report.student = student::report(store, candidate, &old, &replay, &pairs, &report.rollouts).await?;
        report.coverage = report.student.as_ref().map(|student| student.held_out.coverage());
        report.agreement = report.student.as_ref().and_then(|student| student.held_out.agreement());
        if replay.student.is_some() || !trial.is_worse() {
            report.regressions = regressions_in(&replay, &pairs);
            report.risks.extend(report.regressions.iter().map(Regression::to_string));
        }
        if verdict == Verdict::Inconclusive {
            report.forecast = trial.forecast();
            report.more_cases = report.forecast.map_or(trial.groups_to_keep_promise(), |it| it.median);
        }
        report.summary = summary::of_trial(&trial, &replay, report.more_cases, report.forecast);
        if let Some(judge) = &replay.conditions.judge {
            let graders =
                replay.conditions.graders.iter().chain(pairs.iter().flat_map(|pair| &pair.case.graders));
            let (is_checked, standing) = judge_standing(store, judge, graders.collect()).await?;
            report.judge_checked = Some(is_checked);
            report.summary += &format!(" {standing}");
        }
        report.evidence = evidence(&trial, &replay, candidate, &pairs);
    }
    if let Some(live) = report.rollouts.first().and_then(summary::of_rollout) {
        report.summary = format!("{live} {}", report.summary);
    }
    Ok(report)
}

/// A line for the diff, where it would show one user's words to others.
async fn shared_text(store: &Store, old: &Skill, new: &Skill) -> Result<String> {
    let known: HashSet<_> = old.all_examples().map(|example| example.input.id()).collect();
    let added =
        Vec::from_iter(new.all_examples().map(|example| example.input.id()).filter(|id| !known.contains(id)));
    Ok(match if added.is_empty() { 0 } else { store.count_from_users(&new.name, &added).await? } {
        0 => String::new(),
        count => format!(
            "! {count} of the new examples are users' own requests, and would enter other users' prompts\n"
        ),
    })
}

/// A line for the diff, where most requests would never meet the change.
fn kept_student(old: &Skill, new: &Skill) -> &'static str {
    if new.student.is_some() && new.student == old.student {
        return "! the student answers as it was fitted, so this applies only to the requests that it passes on\n";
    }
    ""
}

fn evidence(trial: &Trial, replay: &Replay, candidate: &Candidate, pairs: &[&Pair]) -> Option<Evidence> {
    let graded = || pairs.iter().copied().filter(|pair| pair.is_graded() && !pair.targeted);
    let arm = |score: Estimate, side: fn(&Pair) -> &Graded| {
        let mean =
            |measure: fn(&Graded) -> u64| graded().map(side).map(measure).sum::<u64>() / trial.cases() as u64;
        Arm {
            score,
            tokens: mean(|g| g.tokens),
            cost_usd: Usd(mean(|g| g.cost_usd.0)),
            latency_ms: mean(|g| g.latency_ms),
        }
    };
    Some(Evidence {
        models: replay.conditions.to_string(),
        made_on: trial.scope().clone(),
        baseline: arm(trial.baseline_score()?, |pair| &pair.baseline),
        candidate: arm(trial.candidate_score()?, |pair| &pair.candidate),
        gain: trial.gain()?,
        required_gain: trial.required_gain(),
        merit: if let Finding::Passed(proof) = trial.finding() { Some(proof.merit()) } else { None },
        attempt: replay.attempt,
        alpha: alpha(replay.attempt),
        missing: pairs.iter().filter(|pair| !pair.is_graded() && !pair.targeted).count(),
        better: graded().filter(|pair| pair.candidate.score > pair.baseline.score).count(),
        worse: graded().filter(|pair| pair.candidate.score < pair.baseline.score).cloned().collect(),
        pairs: graded().cloned().collect(),
        groups: groups(pairs),
        start: weigh(replay, candidate, &[]),
    })
}
