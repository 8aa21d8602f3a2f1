//! Improving one task by reflection.

use hivewright_colony::meta::Iterated;
use hivewright_core::chat::Request;
use hivewright_core::lifecycle::CandidateState;
use serde_json::json;

use crate::hive::*;
use crate::steps::task_request;

/// Each piece of advice gives the next draft. The second draft is the best.
fn drafts(request: &Request) -> Answer {
    let last = (1..9).rfind(|n| input(request).contains(&format!("draft {n}"))).unwrap_or(0);
    if !system(request).starts_with("You review an attempt") {
        return Ok(format!("draft {}", last + 1));
    }
    let advice = if last < 5 { "Be clearer." } else { "" };
    let rating = if last == 2 { 90 } else { 50 };
    Ok(json!({ "advice": advice, "lesson": format!("Lesson {last}."), "score_percent": rating }).to_string())
}

async fn iterate(hive: &Hive, most: u8, calls: Option<u64>) -> Iterated {
    let mut request = task_request("Write it.");
    request.handling.budget.calls = calls;
    hive.colony.reattempter().iterate(request, most, |_| {}).await.unwrap()
}

#[tokio::test]
async fn advice_reaches_the_next_attempt_and_the_best_one_is_kept() {
    let hive = Hive::new(0, drafts).await;
    let iterated = iterate(&hive, 3, None).await;
    assert_eq!((iterated.iterations.len(), iterated.best.work.output.as_deref()), (3, Some("draft 2")));
    assert!(input(&hive.answered()[2]).ends_with("draft 1\n\nAdvice for this one:\nBe clearer."));
}

#[tokio::test]
async fn lessons_reach_the_skill_only_as_a_candidate() {
    let hive = Hive::new(0, drafts).await;
    let store = hive.colony.store();
    let iterated = iterate(&hive, 9, None).await;
    assert_eq!(iterated.iterations.len(), 5, "it stops when there is no advice");
    let candidate = store.candidate(&iterated.candidate.unwrap()).await.unwrap();
    assert_eq!(
        (candidate.state, store.live_version("sort").await.unwrap().version),
        (CandidateState::Proposed, 1)
    );
    assert_eq!(store.skill(&candidate.digest).await.unwrap().lessons.len(), 3);
}

#[tokio::test]
async fn one_budget_covers_every_attempt() {
    let hive = Hive::new(0, drafts).await;
    assert_eq!((iterate(&hive, 9, Some(3)).await.iterations.len(), hive.answered().len()), (2, 3));
}
