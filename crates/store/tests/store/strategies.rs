//! Meta's strategies, their races, and the archive of variants.

use hivewright_core::skill::delta::Operator;
use hivewright_store::strategies::{Archived, Insight, MAX_INSIGHTS, Revision, Round, StrategyVersion};

use crate::*;

on_both!(
    a_strategy_goes_live_only_on_its_own_proof_or_a_persons_word,
    an_answer_opens_the_way_to_a_race,
    the_archive_keeps_lineage_and_insights_are_bounded,
);

async fn live(store: &Store) -> StrategyVersion {
    store.live_strategy(|| b"first".to_vec()).await.unwrap()
}

async fn revise(store: &Store, content: &str, question: Option<&str>) -> StrategyVersion {
    let revision =
        Revision { parent: live(store).await.version, content: content.as_bytes(), reason: "", question };
    store.propose_strategy(revision, &Actor::Meta).await.unwrap()
}

fn won(old: &StrategyVersion, new: &StrategyVersion) -> Finding {
    passed(&old.digest, &new.digest)
}

async fn a_strategy_goes_live_only_on_its_own_proof_or_a_persons_word(database: Database) {
    let (store, _) = database.open().await;
    let first = live(&store).await;
    let second = revise(&store, "b", None).await;
    let third = revise(&store, "c", None).await;
    assert_eq!(revise(&store, "b", None).await, second);
    assert!(store.end_race(3, 1, won(&first, &second), "", &[]).await.is_err());
    assert!(store.override_strategy(3, "sure", Expected::default(), &Actor::Meta).await.is_err());
    assert!(store.override_strategy(3, " ", Expected::default(), &person()).await.is_err());
    assert!(store.roll_back_strategy(Expected::default(), &person(), "").await.is_err());

    store.end_race(3, 1, Finding::Undecided, "close", &[]).await.unwrap();
    assert!(store.end_race(3, 1, won(&first, &third), "", &[]).await.is_err(), "that attempt is used up");
    store.end_race(3, 2, won(&first, &third), "clear", &[]).await.unwrap();
    assert_eq!(
        (live(&store).await.standing, store.races_against(1).await.unwrap()),
        (Some(Standing::Proven), 2)
    );
    assert!(
        store.end_race(2, 3, won(&first, &second), "", &[]).await.is_err(),
        "its rival is no longer live"
    );
    store.override_strategy(2, "urgent", Expected::default(), &person()).await.unwrap();
    assert_eq!((live(&store).await.version, live(&store).await.standing), (2, Some(Standing::Unproven)));
    for earlier in [3, 1] {
        store.roll_back_strategy(Expected::default(), &person(), "test").await.unwrap();
        assert_eq!(live(&store).await.version, earlier);
    }
    assert!(store.verify_audit().await.unwrap().valid);
}

async fn an_answer_opens_the_way_to_a_race(database: Database) {
    let (store, _) = database.open().await;
    let first = live(&store).await;
    let second = revise(&store, "b", Some("May it?")).await;
    assert!(store.end_race(2, 1, won(&first, &second), "", &[]).await.is_err());
    let asked = store.latest_approval(&second.subject()).await.unwrap().unwrap();
    let answer = store.decide_approval(&asked.id, true, &person(), "").await.unwrap();
    assert_eq!(store.answer_strategy(&answer, &person()).await.unwrap().state, CandidateState::Proposed);
    store.end_race(2, 1, Finding::Rejected, "worse", &[]).await.unwrap();
    assert!(store.answer_strategy(&answer, &person()).await.is_err(), "an approval is used once");
}

async fn the_archive_keeps_lineage_and_insights_are_bounded(database: Database) {
    let (store, base) = database.open().await;
    let insights = 80;
    let strategy = live(&store).await;
    let candidate = propose(&store, &base, "two").await;
    let insight = Insight { skill: "triage".into(), operator: Operator::Edit, change: "x".into(), lift: 0.1 };
    for number in 1..=3 {
        let variant = |digest: Digest, score: bool| Archived {
            digest,
            parents: vec![Digest::of(number.to_string())],
            operator: Some(Operator::Edit),
            round: number,
            described: Vec::new(),
            base: base.digest.clone(),
            changes: Vec::new(),
            scores: [(number.to_string(), score.into())].into(),
            gain: 0.0,
            lift: 0.0,
            state: None,
        };
        let mut variants = vec![variant(Digest::of(format!("poor {number}")), false)];
        variants.extend((number < 3).then(|| variant(candidate.digest.clone(), true)));
        let round = Round {
            skill: "triage".into(),
            round: number,
            strategy: 1,
            variants: 2,
            live_score: None,
            best_score: None,
            gain: 0.0,
            operator: None,
            spend: Spend::default(),
            ..Round::default()
        };
        let id = store.begin_evolution(&base).await.unwrap().id;
        let insights = vec![insight.clone(); insights];
        for _twice in 0..2 {
            store.record_round(&id, &round, ("triage", &variants), &insights).await.unwrap();
        }
        store.finish_evolution(&id).await.unwrap();
        if number == 2 {
            store.mark_studied(&strategy, "").await.unwrap();
        }
    }
    let [best, latest] = &store.archive("triage", 1).await.unwrap()[..] else { panic!("one of each") };
    assert_eq!((best.round, best.scores.len(), &best.parents[0]), (1, 2, &Digest::of("1")));
    assert_eq!((best.state, latest.state, latest.round), (Some(CandidateState::Proposed), None, 3));
    let studied: Vec<bool> =
        store.rounds_by(1, 10).await.unwrap().iter().map(|round| round.studied).collect();
    assert_eq!(studied, [true, true, false]);
    assert_eq!(store.rounds(Some("triage"), 2).await.unwrap()[0].round, 2);
    assert_eq!(store.insights().await.unwrap().len(), MAX_INSIGHTS);
}
