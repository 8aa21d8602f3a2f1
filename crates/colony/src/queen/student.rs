//! What a replay says about a student that its candidate brings.

use hivewright_core::Score;
use hivewright_core::budget::Usd;
use hivewright_core::evidence::Pair;
use hivewright_core::gate::{Tally, alpha, lower_bound};
use hivewright_core::skill::Skill;
use hivewright_core::student::{Check, Student};
use hivewright_store::{Candidate, Replay, Rollout, Store};
use hivewright_student::Answers;
use serde::Serialize;

use crate::Result;
use crate::distillation::{StudentStatus, student_status};

/// A student was proved on the model's own answers if this share of those that it gave had no label.
const MOSTLY_RECORDED: f64 = 0.8;
/// The chance of setting a bar above how often the model truly agrees.
const BAR_ALPHA: f64 = 0.05;
/// Fewer answers say too little about the model to excuse a student from its promise.
const LEAST_COMPARED: usize = 10;

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
pub struct StudentReport {
    pub encoder: String,
    /// How many rows it was fitted on.
    pub rows: usize,
    pub promised: Option<f64>,
    /// On held-out groups, or on the replay's cases where it promises nothing.
    pub held_out: Tally,
    /// The agreement that those prove.
    pub proved: f64,
    /// What the model would charge for the share of 1,000 requests that the student answers.
    pub saved_usd_per_1000: Usd,
    pub live: StudentStatus,
}

/// How often the model must go on agreeing with a student. A student that learned from labels may well differ from the
/// model, so then it is what `pairs` show. `earlier` is the bar of a student that answered on their baseline.
pub(super) fn bar(
    student: &Student,
    answers: &Answers,
    check: Option<&Check>,
    pairs: &[&Pair],
    earlier: Option<f64>,
) -> f64 {
    let answered = pairs.iter().filter(|pair| pair.candidate.is_students() && pair.is_graded());
    let answered = Vec::from_iter(answered);
    let recorded = check.map(|check| check.recorded).unwrap_or_default();
    let is_of_model =
        check.is_some_and(|check| recorded.answered as f64 >= MOSTLY_RECORDED * check.tally.answered as f64);
    let gives_the_label =
        |pair: &&&Pair| pair.case.answers().iter().any(|label| answers.agree(label, &pair.baseline.output));
    let is_flawless = !answered.is_empty() && answered.iter().all(gives_the_label);
    let agreed =
        answered.iter().filter(|pair| answers.agree(&pair.candidate.output, &pair.baseline.output)).count();
    let compared = recorded.answered + answered.len();
    let shown = lower_bound(recorded.agreed + agreed, compared, BAR_ALPHA);
    match student.agreement {
        Some(promise) if is_of_model => promise,
        Some(promise) if is_flawless || compared < LEAST_COMPARED => promise.min(earlier.unwrap_or(1.0)),
        promise => shown.min(promise.unwrap_or(1.0)).min(earlier.unwrap_or(1.0)),
    }
}

/// `None` unless the candidate brings a student that the replay's `baseline` did not have.
pub(super) async fn report(
    store: &Store,
    candidate: &Candidate,
    baseline: &Skill,
    replay: &Replay,
    pairs: &[&Pair],
    rollouts: &[Rollout],
) -> Result<Option<StudentReport>> {
    let stored = store.stored_student(&candidate.digest).await?;
    let Some(student) = stored.filter(|student| baseline.student.as_ref() != Some(student)) else {
        return Ok(None);
    };
    let drawn = || pairs.iter().filter(|pair| pair.is_graded() && !pair.targeted);
    let answered = || drawn().filter(|pair| pair.candidate.is_students());
    let held_out = replay.student.as_ref().map_or_else(
        || Tally {
            groups: drawn().count(),
            answered: answered().count(),
            agreed: answered().filter(|pair| pair.candidate.score == Some(Score::ONE)).count(),
        },
        |check| check.tally,
    );
    let costs = Vec::from_iter(
        drawn().filter(|pair| !pair.baseline.is_students()).map(|pair| pair.baseline.cost_usd.0),
    );
    let recorded = replay.student.as_ref().map(|check| check.model_cost.0).filter(|&cost| cost > 0);
    let cost = recorded.unwrap_or(costs.iter().sum::<u64>() / costs.len().max(1) as u64);
    let skill = &candidate.skill;
    let served = rollouts.first().map(Rollout::served);
    Ok(Some(StudentReport {
        live: student_status(store, skill, &student, served).await?,
        encoder: student.encoder,
        rows: student.rows,
        promised: student.agreement,
        held_out,
        proved: held_out.bound(alpha(replay.attempt)),
        saved_usd_per_1000: Usd((1000.0 * held_out.coverage() * cost as f64) as u64),
    }))
}
