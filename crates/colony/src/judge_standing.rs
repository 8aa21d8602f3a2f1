//! What is known of the judge on which a score rests.

use std::collections::BTreeSet;

use hivewright_core::case::Case;
use hivewright_core::grader::{Grader, Weighted};
use hivewright_core::judge;
use hivewright_store::Store;

use crate::Result;

pub(crate) fn uses_judge(graders: &[Weighted], cases: &[Case]) -> bool {
    graders
        .iter()
        .chain(cases.iter().flat_map(|case| &case.graders))
        .any(|each| each.grader.judge_calls() > 0)
}

/// Whether `model` has been checked with every rubric among `graders`, and a sentence that says how it did.
pub(crate) async fn judge_standing(
    store: &Store,
    model: &str,
    graders: Vec<&Weighted>,
) -> Result<(bool, String)> {
    // A rating of one answer cannot check a choice between two.
    let rubric = |each: &Weighted| match &each.grader {
        Grader::Judge { rubric } => Some(Some(rubric.clone())),
        Grader::Pairwise { .. } => Some(None),
        _ => None,
    };
    let mut checks = Vec::new();
    for rubric in BTreeSet::from_iter(graders.into_iter().filter_map(rubric)) {
        checks.push(if let Some(rubric) = rubric { store.judge_check(model, &rubric).await? } else { None });
        if checks.last() == Some(&None) {
            break;
        }
    }
    Ok((checks.last().is_some_and(Option::is_some), judge::standing(model, &checks)))
}

/// How far `model` can be trusted with these graders' rubrics, if any of them is a judge.
pub async fn describe_judge(store: &Store, model: &str, graders: &[Weighted]) -> Result<Option<String>> {
    if !uses_judge(graders, &[]) {
        return Ok(None);
    }
    Ok(Some(judge_standing(store, model, graders.iter().collect()).await?.1))
}
