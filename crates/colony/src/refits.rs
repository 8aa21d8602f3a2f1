//! When the loop fits a student again.

use hivewright_core::feedback::APPROVING_SCORE;
use hivewright_core::student::Student;
use hivewright_store::{Store, Version};

use crate::{LoopSettings, Result, Teacher};

/// A refit waits for one new answer to this many rows, so that refits grow rarer as they have less to add.
const ROWS_PER_NEW_ANSWER: usize = 4;

/// The live version's student, which may have stepped aside, if it promises an agreement.
pub(crate) async fn promising_student(store: &Store, live: &Version) -> Result<Option<(Student, f64)>> {
    let student = store.stored_student(&live.digest).await?;
    Ok(student.and_then(|student| Some(student.agreement?).map(|promise| (student, promise))))
}

/// Whether enough of the model's answers, or of people's ratings and corrections, have come since the last fit.
pub(crate) async fn is_due(store: &Store, settings: &LoopSettings, live: &Version) -> Result<bool> {
    let Some((student, _)) = promising_student(store, live).await? else { return Ok(false) };
    if store.canary_of(&live.name).await?.is_some() {
        return Ok(false);
    }
    let record = store.student_record(&live.name, &student).await?;
    let since = record.fitted_at.unwrap_or(live.created_at);
    let least = settings.min_feedback.max(1);
    let answers = (record.known_rows / ROWS_PER_NEW_ANSWER).max(least as usize);
    let scored = store.scored_since(live, since, least).await?;
    Ok((scored.len() >= least as usize && scored.iter().any(|(_, score)| score.get() < APPROVING_SCORE))
        || (Teacher::of(&student, &record) != Teacher::Labels
            && store.count_recorded(&live.name, live.version, since, answers).await? >= answers))
}
