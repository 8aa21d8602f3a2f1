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
            let groups = match trial.pairs() {
                groups if groups == trial.cases() => String::new(),
                1 => " in 1 group".to_owned(),
                groups => format!(" in {groups} groups"),
            };
            format!(
                "{:.0}% against {:.0}% on {} held-out cases{groups}",
                new.mean * 100.0,
                old.mean * 100.0,
                trial.cases()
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
        (Finding::Rejected, _) if trial.is_worse() => format!("The candidate is worse: {scores}."),
        (Finding::Rejected, _) => {
            let required = trial.required_gain() * 100.0;
            format!(
                "The candidate is no better: {scores}. A gain of {required:.1} points or more is ruled out."
            )
        }
        (Finding::Undecided, _) if trial.has_too_many_missing() => {
            format!(
                "Too many grades are missing to decide ({}): {scores}. A new replay runs those again.",
                trial.missing()
            )
        }
        (Finding::Undecided, more) => {
            let advice = match more {
                Some(more) => format!(
                    " About {more} more would settle it, if they are unlike these and each other; half of all new cases are held out."
                ),
                None if trial.pairs() == 0 => String::new(),
                None => " The versions are so close that it would take very many.".to_owned(),
            };
            format!("There are too few cases to tell: {scores}.{advice}")
        }
    }
}
