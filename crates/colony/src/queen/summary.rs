//! Evidence in words.

use hivewright_core::canary::{Figures, Phase};
use hivewright_core::gate::{Finding, Merit, Trial};
use hivewright_store::{Replay, Rollout};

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

/// What live traffic has shown.
pub(super) fn of_rollout(rollout: &Rollout) -> Option<String> {
    let progress = rollout.progress.as_ref();
    let figures = progress.map(|progress| in_brief(&progress.figures));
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
    format!("{} (attempt {}, {})", scores(trial), replay.attempt, replay.conditions)
}

pub(super) fn of_trial(trial: &Trial, more_cases: Option<usize>) -> String {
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
