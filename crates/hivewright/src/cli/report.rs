//! A candidate's report, as text.

use hivewright_colony::queen::{Arm, Evidence, Report, StudentReport};
use hivewright_core::budget::Spend;
use hivewright_core::canary::ArmFigures;
use hivewright_core::candidate::Rationale;
use hivewright_core::evidence::Graded;
use hivewright_core::gate::Merit;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::student;
use hivewright_core::text::{one_line, word};
use hivewright_store::{Incident, Rollout, Version};

use super::terminal::{percent, table};

const WORSE_SHOWN: usize = 10;

pub(super) fn describe(report: &Report) -> String {
    let heading = match (&report.id, report.state) {
        (Some(id), Some(state)) => {
            format!("Candidate {id} for {}: {state}", report.skill)
        }
        _ => format!("No candidate for {}", report.skill),
    };
    let sections = [
        report.rationale.as_ref().map(rationale),
        Some(report.diff.trim_end().to_owned()).filter(|diff| !diff.is_empty()),
        report.evidence.as_ref().map(|found| evidence(found, report.pairs)),
        report.student.as_ref().map(student),
        // The watch that follows a promotion has no figures at first, and until then the canary's stand.
        report.rollouts.iter().find_map(rollout),
        (!report.risks.is_empty())
            .then(|| format!("Only a person may promote it: it {}.", report.risks.join(", and "))),
        Some(format!("{heading}\n{}", report.summary)),
        report
            .decision
            .as_ref()
            .map(|decision| format!("{} turned it down: {}", decision.by, decision.reason)),
        report.spend.map(used),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub(super) fn used(spend: Spend) -> String {
    let cost = if spend.usd.0 > 0 { format!(", {}", spend.usd) } else { String::new() };
    format!("Used {} model calls and {} tokens{cost}.", spend.calls, spend.tokens)
}

pub(super) fn next_step(report: &Report) -> String {
    let skill = &report.skill;
    match (&report.id, report.state) {
        (Some(id), _) if report.decision.is_some() => {
            format!("To take that back: hivewright candidate reopen {id}")
        }
        (Some(id), _) if report.needs_replay => format!("Next: hivewright candidate replay {id}"),
        (Some(id), Some(CandidateState::Validated)) => {
            format!(
                "Next: hivewright candidate promote {id}\nOr, to try it on live traffic first: hivewright candidate canary {id}"
            )
        }
        (_, Some(CandidateState::AwaitingApproval)) => "Next: hivewright approvals".to_owned(),
        (Some(id), Some(CandidateState::Proposed)) => format!("Next: hivewright candidate replay {id}"),
        (Some(id), Some(CandidateState::Inconclusive)) => {
            format!(
                "To add cases: hivewright cases import {skill} FILE\n\
                 To go on with those that it has not run: hivewright candidate replay {id}"
            )
        }
        (Some(id), Some(CandidateState::Canary)) => format!("To follow it: hivewright candidate show {id}"),
        (_, Some(CandidateState::Rejected)) if report.student.is_some() => {
            "The live version stays.".to_owned()
        }
        (_, Some(CandidateState::Rejected)) => {
            format!("The live version stays. To search for another change: hivewright evolve {skill}")
        }
        (None, _) => format!(
            "To add cases: hivewright cases import {skill} FILE\n\
             To test a change of your own: hivewright skill propose {skill} --prompt FILE"
        ),
        _ => String::new(),
    }
}

pub(super) fn now_live(Version { name, version, standing, .. }: &Version) -> String {
    format!(
        "{name} version {version} is live, {}.\n\
         To take it with you: hivewright skill export {name}\n\
         To undo: hivewright skill rollback {name}",
        word(standing)
    )
}

/// A version's answer, or why it has none.
pub(super) fn answer(result: &Graded) -> String {
    match &result.problem {
        Some(problem) if result.output.is_empty() || result.score.is_none() => {
            format!("({})", one_line(problem, 60))
        }
        _ => one_line(&result.output, 30),
    }
}

/// The live evidence, with the tasks that went badly if it led to a rollback.
fn rollout(rollout: &Rollout) -> Option<String> {
    let incident = rollout.incident.as_ref();
    if let Some(incident) = incident.filter(|_| rollout.is_withdrawal()) {
        return Some(went_badly(incident));
    }
    let figures = incident
        .map(|incident| &incident.figures)
        .or(rollout.progress.as_ref().map(|progress| &progress.figures))?;
    let row = |name: String, arm: &ArmFigures| {
        let [requests, errors, timeouts, ratings] =
            [arm.requests, arm.errors, arm.timeouts, arm.ratings].map(|n| n.to_string());
        [
            name,
            requests,
            errors,
            timeouts,
            ratings,
            arm.score.map_or("-".to_owned(), |score| percent(score.mean)),
        ]
    };
    let rows = [
        row(format!("version {}", rollout.base_version), &figures.control),
        row("candidate".to_owned(), &figures.candidate),
    ];
    let affected = incident.map(|incident| format!("\n\n{}", went_badly(incident)));
    Some(
        table(["live traffic", "requests", "errors", "timeouts", "rated", "score"], rows, "")
            + &affected.unwrap_or_default(),
    )
}

fn went_badly(incident: &Incident) -> String {
    let named = Vec::from_iter(incident.tasks_affected.iter().take(WORSE_SHOWN).map(|id| id.as_str()));
    format!("It served {} tasks. The latest that went badly:\n{}", incident.tasks_served, named.join("\n"))
}

fn student(student: &StudentReport) -> String {
    let StudentReport { held_out, saved_usd_per_1000: saved, live, .. } = student;
    let agreement = held_out.agreement().map_or("-".to_owned(), student::percent);
    let row = [
        student.rows.to_string(),
        held_out.groups.to_string(),
        student::percent(held_out.coverage()),
        agreement,
        if saved.0 > 0 { saved.to_string() } else { "-".to_owned() },
    ];
    let headings = ["student's rows", "held out", "coverage", "agreement", "saved on 1,000 requests"];
    format!("{}\n\n{}", table(headings, [row], ""), live.describe())
}

fn rationale(rationale: &Rationale) -> String {
    let rows = rationale.tried.iter().map(|tried| {
        let changes =
            if tried.changes.is_empty() { "(no change)".to_owned() } else { tried.changes.join("; ") };
        [percent(tried.search_score), tried.cases.to_string(), one_line(&changes, 90)]
    });
    let tried = table(["score", "cases", "what Worm tried on search cases, the finalist first"], rows, "");
    let rules = rationale.rules.iter().map(|rule| {
        let kept = if rule.kept { "kept" } else { "dropped" };
        [
            rule.mends.len().to_string(),
            rule.breaks.len().to_string(),
            kept.to_owned(),
            one_line(&rule.text, 90),
        ]
    });
    let sections = [
        format!("Root cause: {}", rationale.diagnosis.describe()),
        tried,
        table(["mends", "breaks", "", "rule"], rules, ""),
        rationale.notes.join("\n"),
    ];
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n\n")
}

fn evidence(evidence: &Evidence, pairs: usize) -> String {
    let row = |name: &str, arm: &Arm| {
        let interval = format!("{} to {}", percent(arm.score.low), percent(arm.score.high));
        let cost = if arm.cost_usd.0 > 0 { arm.cost_usd.to_string() } else { "-".to_owned() };
        [
            name.to_owned(),
            percent(arm.score.mean),
            interval,
            arm.tokens.to_string(),
            cost,
            format!("{} ms", arm.latency_ms),
        ]
    };
    let rows = [row("baseline", &evidence.baseline), row("candidate", &evidence.candidate)];
    let arms = table(["held-out cases", "score", "95% interval", "tokens", "cost", "latency"], rows, "");
    let Evidence { gain, better, worse, missing, attempt, models, .. } = evidence;
    let [mean, low, high, required] =
        [gain.mean, gain.low, gain.high, evidence.required_gain].map(|share| share * 100.0);
    let bar = match evidence.merit {
        Some(Merit::Cheaper | Merit::Faster | Merit::Agrees) => String::new(),
        _ => format!(", where {required:+.1} is required"),
    };
    let mut text = format!(
        "{arms}\n\nGain: {mean:+.0} points ({low:+.0} to {high:+.0}){bar}. \
         Of {pairs} cases, {better} got better and {} worse.\n\
         Attempt {attempt} on these cases, with {models}: luck alone passes it at most {:.2}% of the time.",
        worse.len(),
        evidence.alpha * 100.0,
    );
    if *missing > 0 {
        text += &format!("\n{missing} more cases have a missing grade, and count for neither version.");
    }
    let rows = worse
        .iter()
        .take(WORSE_SHOWN)
        .map(|pair| [one_line(&pair.case.label(), 56), answer(&pair.baseline), answer(&pair.candidate)]);
    text += &format!("\n\n{}", table(["cases that got worse", "baseline", "candidate"], rows, ""));
    if worse.len() > WORSE_SHOWN {
        text += &format!("\n… and {} more; --json has them all", worse.len() - WORSE_SHOWN);
    }
    text.trim_end().to_owned()
}
