//! Rounds that build on each other.

use hivewright_colony::meta;
use hivewright_core::case::Split;
use hivewright_core::lifecycle::CandidateState;
use hivewright_core::skill::delta::Operator;
use hivewright_store::Actor;

use crate::hive::*;

#[tokio::test]
async fn every_variant_is_kept_with_its_lineage_and_only_search_scores() {
    let hive = Hive::new(200, needs_both).await;
    let store = hive.colony.store();
    let report = hive.evolve("sort").await.unwrap();
    let tree = meta::archive(store, "sort").await.unwrap();
    assert_eq!(tree.len(), report.rationale.unwrap().tried.len());
    assert!(tree[0].live && tree[0].depth == 0 && !tree[0].rank.on_front);
    let merged = tree.iter().find(|node| node.operator == Some(Operator::Merge)).unwrap();
    assert_eq!((merged.depth, merged.parents.len(), merged.state), (2, 2, Some(CandidateState::Validated)));
    assert_eq!(
        tree.iter().filter(|node| node.rank.on_front).count(),
        1,
        "the merge does all that the others do"
    );

    let search: Vec<String> =
        hive.cases(Split::Search).await.iter().map(|it| it.id().short().into()).collect();
    let archive = store.archive("sort", 100).await.unwrap();
    assert!(archive.iter().all(|variant| variant.scores.len() >= 16));
    assert!(archive.iter().flat_map(|variant| variant.scores.keys()).all(|case| search.contains(case)));
}

#[tokio::test]
async fn complementary_variants_are_merged_in_a_later_round() {
    let hive = Hive::new(200, needs_both).await;
    hive.adopt(&[("rungs = 3", "rungs = 1"), ("risk_tolerance = 0.3", "risk_tolerance = 1")]).await;
    hive.evolve("sort").await.unwrap();
    hive.rescript(|request| if is_reflection(request) { wrong() } else { needs_both(request) });
    let rationale = hive.evolve("sort").await.unwrap().rationale.unwrap();
    assert!(rationale.changes.concat().contains("magic") && rationale.changes.concat().contains("Peel"));
    let curve = meta::curve(hive.colony.store(), "sort").await.unwrap();
    assert_eq!(curve[1].round.operator, Some(Operator::Merge));
    assert!(curve[1].best_so_far > curve[0].best_so_far);
    assert_eq!(curve[1].spent_so_far, curve[0].round.spend + curve[1].round.spend);
}

#[tokio::test]
async fn a_rejected_candidate_is_a_stepping_stone_but_a_rolled_back_one_is_not() {
    for is_rolled_back in [false, true] {
        let hive = Hive::new(200, needs_both).await;
        let store = hive.colony.store();
        hive.adopt(&[("rungs = 3", "rungs = 1"), ("lessons = 1.0", "lessons = 0")]).await;
        let first = hive.evolve("sort").await.unwrap();
        let id = first.id.unwrap();
        let edit = first.rationale.unwrap().changes.remove(0);
        if is_rolled_back {
            hive.promote(&id, None).await.unwrap();
            store.roll_back("sort", None, Expected::default(), &person(), "test").await.unwrap();
        } else {
            store.reject(&id, Expected::default(), &Actor::Queen, "test").await.unwrap();
        }
        hive.adopt(&[("rungs = 3", "rungs = 1")]).await;
        let second = hive.evolve("sort").await.unwrap();
        assert_ne!(second.id, Some(id));
        assert_eq!(second.rationale.unwrap().changes.contains(&edit), !is_rolled_back);
    }
}

#[tokio::test]
async fn no_line_of_descent_gets_past_three_changes() {
    let mut hive = Hive::new(100, needs_both).await;
    hive.colony.settings_mut().replay.max_pairs = Some(1);
    hive.adopt(&[
        ("first_rung_cases = 16", "first_rung_cases = 4"),
        ("if variant.room == 0", "if variant.is_live"),
    ])
    .await;
    for _ in 0..5 {
        hive.evolve("sort").await.unwrap();
    }
    let tree = meta::archive(hive.colony.store(), "sort").await.unwrap();
    assert_eq!(tree.iter().map(|node| node.changes.len()).max(), Some(3));
}

#[tokio::test]
async fn what_helped_one_skill_guides_the_search_on_another() {
    let hive = Hive::new(100, needs_both).await;
    hive.evolve("sort").await.unwrap();
    hive.add_skill("other", "Say the colour.").await;
    hive.adopt(&[("variants = 6", "variants = 2"), ("nearest_examples = 1.0", "nearest_examples = 1.5")])
        .await;
    let tried = hive.evolve("other").await.unwrap().rationale.unwrap().tried;
    assert!(!tried.iter().any(|tried| tried.changes.concat().contains("examples")), "{tried:?}");
    let asked = hive.answered().into_iter().rfind(is_reflection).unwrap();
    assert!(input(&asked).contains("helped in an earlier search: \"add \\\"Use magic"));
}
