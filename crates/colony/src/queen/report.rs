//! What a person needs in order to judge a candidate.

use std::collections::HashSet;

use hivewright_core::CandidateId;
use hivewright_core::budget::{Spend, Usd};
use hivewright_core::canary::Phase;
use hivewright_core::candidate::{CandidateState, Rationale};
use hivewright_core::evidence::{Graded, Pair};
use hivewright_core::gate::{Estimate, Finding, Merit, Trial, Verdict, alpha};
use hivewright_core::skill::Skill;
use hivewright_store::{Candidate, Replay, Review, ReviewState, Rollout, Store};
use serde::Serialize;

use super::{standing_pairs, still_true, trial};
use crate::Result;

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
    pub baseline_score: Option<f64>,
    pub candidate_score: Option<f64>,
    pub pairs: usize,
    /// About how many more held-out cases would settle an inconclusive replay.
    pub more_cases: Option<usize>,
    #[schema(value_type = Option<Object>)]
    pub evidence: Option<Evidence>,
    pub diff: String,
    /// What it changes beyond wording and examples, for which only a person may promote it.
    pub risks: Vec<String>,
    #[schema(value_type = Option<Object>)]
    pub rationale: Option<Rationale>,
    /// Its canaries, and the watch after its promotion, newest first.
    pub rollouts: Vec<Rollout>,
    /// The question that waits for a person.
    pub approval: Option<Review>,
    /// What the command that made this report used.
    pub spend: Option<Spend>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Evidence {
    pub models: String,
    pub baseline: Arm,
    pub candidate: Arm,
    pub gain: Estimate,
    pub required_gain: f64,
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
    /// The trial before its first pair.
    #[serde(skip)]
    start: Trial,
}

impl Evidence {
    /// The number of pairs and the gain, at up to `looks` points while the pairs came in.
    pub fn narrowing(&self, looks: usize) -> Vec<(usize, Estimate)> {
        let mut trial = self.start.clone();
        let look = |batch: &[Pair]| {
            batch.iter().for_each(|pair| trial.record(pair.baseline.outcome(), pair.candidate.outcome()));
            Some((trial.pairs(), trial.gain()?))
        };
        self.pairs.chunks(self.pairs.len().div_ceil(looks).max(1)).filter_map(look).collect()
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
pub async fn report(store: &Store, id: &CandidateId) -> Result<Report> {
    let candidate = store.candidate(id).await?;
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
        summary: "It has not been replayed, so there is no evidence for it yet.".to_owned(),
        diff: old.diff(&new) + &shared_text(store, &old, &new).await?,
        risks: old.risks(&new),
        rollouts: store.rollouts_of(id).await?,
        approval: store
            .latest_review(id.as_str())
            .await?
            .filter(|review| review.state == ReviewState::Pending),
        rationale: candidate.rationale.clone(),
        ..Report::default()
    };
    if let Some(replay) = replay {
        let stored = still_true(store, &candidate, store.pairs(&replay.id).await?).await?;
        let pairs = standing_pairs(&stored);
        let trial = trial(&replay, &candidate, &pairs);
        let verdict = trial.finding().verdict();
        report.verdict = Some(verdict);
        report.baseline_score = trial.baseline_score().map(|score| score.mean);
        report.candidate_score = trial.candidate_score().map(|score| score.mean);
        report.pairs = trial.pairs();
        report.more_cases = trial.cases_to_settle().filter(|_| verdict == Verdict::Inconclusive);
        report.summary = summary(&trial, report.more_cases);
        report.evidence = evidence(&trial, &replay, &candidate, &pairs);
    }
    if let Some(live) = report.rollouts.first().and_then(live_summary) {
        report.summary = format!("{live} {}", report.summary);
    }
    Ok(report)
}

/// A line for the diff, where it would show one user's words to others.
async fn shared_text(store: &Store, old: &Skill, new: &Skill) -> Result<String> {
    let known: HashSet<&str> = old.all_examples().map(|example| example.input.as_str()).collect();
    let added: Vec<&str> = new
        .all_examples()
        .map(|example| example.input.as_str())
        .filter(|input| !known.contains(input))
        .collect();
    Ok(match if added.is_empty() { 0 } else { store.count_from_users(&new.name, &added).await? } {
        0 => String::new(),
        count => format!(
            "! {count} of the new examples are users' own requests, and would enter other users' prompts\n"
        ),
    })
}

/// What live traffic has shown.
fn live_summary(rollout: &Rollout) -> Option<String> {
    let progress = rollout.progress.as_ref();
    let figures = progress.map(|progress| super::canary::in_brief(&progress.figures));
    Some(match (&rollout.incident, rollout.phase, progress) {
        (Some(incident), ..) => format!("It was rolled back. {}", incident.summary),
        (_, Phase::Canary, None) => {
            "Its canary has begun, and needs traffic through `hivewright serve`.".to_owned()
        }
        (_, Phase::Canary, Some(progress)) => {
            let missing = progress.figures.missing.join("; ");
            let missing = if missing.is_empty() { missing } else { format!(" It still needs {missing}.") };
            format!("Its canary has {:.0}% of the traffic: {}.{missing}", progress.slice * 100.0, figures?)
        }
        (_, Phase::Watch, _) => format!("It is live, and is being watched: {}.", figures?),
        _ => return None,
    })
}

fn evidence(trial: &Trial, replay: &Replay, candidate: &Candidate, pairs: &[&Pair]) -> Option<Evidence> {
    let graded = || pairs.iter().copied().filter(|pair| pair.is_graded());
    let arm = |score: Estimate, side: fn(&Pair) -> &Graded| {
        let mean =
            |measure: fn(&Graded) -> u64| graded().map(side).map(measure).sum::<u64>() / trial.pairs() as u64;
        Arm {
            score,
            tokens: mean(|g| g.tokens),
            cost_usd: Usd(mean(|g| g.cost_usd.0)),
            latency_ms: mean(|g| g.latency_ms),
        }
    };
    Some(Evidence {
        models: replay.models.clone(),
        baseline: arm(trial.baseline_score()?, |pair| &pair.baseline),
        candidate: arm(trial.candidate_score()?, |pair| &pair.candidate),
        gain: trial.gain()?,
        required_gain: trial.required_gain(),
        attempt: replay.attempt,
        alpha: alpha(replay.attempt),
        missing: trial.missing(),
        better: graded().filter(|pair| pair.candidate.score > pair.baseline.score).count(),
        worse: graded().filter(|pair| pair.candidate.score < pair.baseline.score).cloned().collect(),
        pairs: graded().cloned().collect(),
        start: super::trial(replay, candidate, &[]),
    })
}

fn scores(trial: &Trial) -> String {
    match trial.baseline_score().zip(trial.candidate_score()) {
        Some((old, new)) => {
            format!(
                "{:.0}% against {:.0}% on {} held-out cases",
                new.mean * 100.0,
                old.mean * 100.0,
                trial.pairs()
            )
        }
        None => "no case was graded".to_owned(),
    }
}

/// The evidence in brief, for the audit log.
pub(super) fn figures(trial: &Trial, replay: &Replay) -> String {
    format!("{} (attempt {}, {})", scores(trial), replay.attempt, replay.models)
}

fn summary(trial: &Trial, more_cases: Option<usize>) -> String {
    let scores = scores(trial);
    match (trial.finding(), more_cases) {
        (Finding::Passed(proof), _) => match proof.merit() {
            Merit::Better => format!("The candidate is better: {scores}."),
            Merit::Cheaper => format!("The candidate is cheaper and no worse: {scores}."),
            Merit::Faster => format!("The candidate is faster and no worse: {scores}."),
        },
        (Finding::Rejected, _) if trial.gain().is_some_and(|gain| gain.high < 0.0) => {
            format!("The candidate is worse: {scores}.")
        }
        (Finding::Rejected, _) => format!("The candidate falls short of the required gain: {scores}."),
        (Finding::Undecided, _) if trial.has_too_many_missing() => {
            format!(
                "Too many grades are missing to decide ({}): {scores}. A new replay runs those again.",
                trial.missing()
            )
        }
        (Finding::Undecided, Some(more)) => format!(
            "Not settled: {scores}. About {more} more would settle it; half of all new cases are held out."
        ),
        (Finding::Undecided, None) if trial.pairs() == 0 => format!("Not settled: {scores}."),
        (Finding::Undecided, None) => {
            format!(
                "Not settled: {scores}. The versions are so close that more cases are unlikely to settle it."
            )
        }
    }
}
