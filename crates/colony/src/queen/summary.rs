//! Evidence in words.

use hivewright_core::canary::{AuditFigures, Figures, Phase};
use hivewright_core::gate::{Finding, Forecast, Merit, Trial, alpha};
use hivewright_core::student::{Check, percent};
use hivewright_store::{Replay, Rollout};

pub(super) fn in_brief(figures: &Figures) -> String {
    let is_rated = figures.candidate.ratings > 0;
    let audits =
        figures.audits.filter(|audits| audits.audited > 0).map(|AuditFigures { audited, agreed }| {
            format!("the model agreed with its student in {agreed} of {audited} audits")
        });
    match audits {
        Some(audits) if is_rated => format!("{}, and {audits}", ratings(figures)),
        Some(audits) => audits,
        None => ratings(figures),
    }
}

fn ratings(Figures { candidate, control, .. }: &Figures) -> String {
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
        (Some(incident), ..) if rollout.is_withdrawal() => incident.summary.clone(),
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

fn agreement(Check { promise, tally, .. }: &Check, attempt: u32) -> String {
    format!(
        "it answered {} of {} held-out groups, and agreed on {} of those, which proves {} where {} is asked",
        percent(tally.coverage()),
        tally.groups,
        percent(tally.agreement().unwrap_or_default()),
        percent((tally.bound(alpha(attempt)) * 1000.0).floor() / 1000.0),
        percent(*promise)
    )
}

fn scores(trial: &Trial, replay: &Replay) -> String {
    if let Some(check) = &replay.student {
        return agreement(check, replay.attempt);
    }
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
    format!("{} (attempt {}, {})", scores(trial, replay), replay.attempt, replay.conditions)
}

pub(super) fn of_trial(
    trial: &Trial,
    replay: &Replay,
    more_cases: Option<usize>,
    forecast: Option<Forecast>,
) -> String {
    let scores = scores(trial, replay);
    match (trial.finding(), more_cases) {
        (Finding::Passed(proof), _) => match proof.merit() {
            Merit::Better => format!("The candidate is better: {scores}."),
            Merit::Cheaper => format!("The candidate is cheaper and no worse: {scores}."),
            Merit::Faster => format!("The candidate is faster and no worse: {scores}."),
            Merit::Agrees => format!("The student keeps its promise: {scores}."),
        },
        (Finding::Rejected, _) if replay.student.is_some() => format!("The student falls short: {scores}."),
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
            let range = match forecast {
                Some(Forecast { low, high: Some(high), .. }) => format!(" (probably {low} to {high})"),
                Some(Forecast { low, .. }) => format!(" (probably {low} to many thousands)"),
                None => String::new(),
            };
            let advice = match more {
                Some(more) => format!(
                    " About {more} more would settle it{range}, if they are unlike these and each other; half of all new cases are held out."
                ),
                None if trial.pairs() == 0 || replay.student.is_some() => String::new(),
                None => " The versions are so close that it would take very many.".to_owned(),
            };
            format!("There are too few cases to tell: {scores}.{advice}")
        }
    }
}
