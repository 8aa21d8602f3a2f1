//! A run's figures, and what a reader should know about them.

use hivewright_core::EvaluationId;
use hivewright_core::evaluation::{CaseResult, Evaluation, Figures, Run};
use hivewright_store::Store;

use crate::judge_standing::judge_standing;
use crate::{Error, Result};

/// A run that was kept. A user who has been forgotten since is no longer in it.
pub async fn kept_evaluation(store: &Store, id: &EvaluationId) -> Result<Evaluation> {
    let (run, results) = store.kept_run(id).await?;
    summed_up(store, run, results).await
}

pub(super) async fn summed_up(store: &Store, run: Run, results: Vec<CaseResult>) -> Result<Evaluation> {
    let answers = || results.iter().map(|result| &result.graded);
    let figures = Figures::of(&results).ok_or_else(|| Error::ungraded(answers()))?;
    let mut notes = Vec::new();
    if let Some(judge) = &run.judge {
        let graders = run.graded_by.iter().chain(results.iter().flat_map(|result| &result.case.graders));
        notes.push(judge_standing(store, judge, graders.collect()).await?.1);
    }
    if run.program.is_some() && answers().all(|answer| answer.trace.is_empty()) {
        notes.push(format!(
            "The program never called skill/{}, so the score says nothing about the prompt unless it reads \
                 HIVEWRIGHT_SKILL_DIR.",
            run.skill
        ));
    }
    Ok(Evaluation { run, figures, notes, results })
}
