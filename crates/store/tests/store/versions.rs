use hivewright_core::canary::Phase;
use hivewright_store::StoreError;

use crate::*;

on_both!(
    only_a_matching_proof_or_a_persons_reason_promotes,
    a_candidate_is_promoted_once,
    a_change_is_refused_once_the_state_that_it_names_has_gone,
    a_skills_rounds_are_locked_until_released_or_taken_from_the_dead,
    rollback_keeps_the_history,
    each_new_replay_is_a_further_attempt,
    an_unfinished_evolution_is_resumed
);

async fn only_a_matching_proof_or_a_persons_reason_promotes(database: Database) {
    let (store, base) = database.open().await;
    let first = propose(&store, &base, "two").await;
    let second = propose(&store, &base, "three").await;
    let first_proof = validate(&store, &base, &first).await;
    let second_proof = validate(&store, &base, &second).await;
    assert!(
        store.promote(&second.id, &first_proof, Expected::default(), &person()).await.is_err(),
        "another candidate's proof"
    );
    assert!(
        store
            .promote(&first.id, &Warrant::Override("why not".into()), Expected::default(), &Actor::Worm)
            .await
            .is_err()
    );
    assert!(
        store
            .promote(&first.id, &Warrant::Override(" ".into()), Expected::default(), &person())
            .await
            .is_err()
    );

    let promoted = store.promote(&first.id, &first_proof, Expected::default(), &person()).await.unwrap();
    assert_eq!((promoted.version, promoted.standing, &promoted.digest), (2, Standing::Proven, &first.digest));
    assert!(
        store.promote(&second.id, &second_proof, Expected::default(), &person()).await.is_err(),
        "proved against version 1"
    );
    assert_eq!(force(&store, &second).await.standing, Standing::Unproven);
}

async fn a_candidate_is_promoted_once(database: Database) {
    let (store, base) = database.open().await;
    let candidate = propose(&store, &base, "two").await;
    let proof = validate(&store, &base, &candidate).await;
    let actor = person();
    let results =
        join_all((0..4).map(|_| store.promote(&candidate.id, &proof, Expected::default(), &actor))).await;
    assert_eq!(results.iter().flatten().count(), 1);
    assert_eq!(store.history("triage").await.unwrap().len(), 2);
}

async fn rollback_keeps_the_history(database: Database) {
    let (store, base) = database.open().await;
    let second = propose(&store, &base, "two").await;
    force(&store, &second).await;
    assert_eq!(store.roll_back("triage", None, Expected::default(), &person(), "bad").await.unwrap(), base);
    assert_eq!(store.candidate(&second.id).await.unwrap().state, CandidateState::RolledBack);
    assert!(store.was_turned_down(&base, &skill("two")).await.unwrap());
    assert!(store.roll_back("triage", None, Expected::default(), &person(), "again").await.is_err());

    let third = force(&store, &propose(&store, &base, "three").await).await;
    force(&store, &propose(&store, &third, "four").await).await;
    assert!(store.roll_back("triage", Some(2), Expected::default(), &person(), "a dead end").await.is_err());
    assert_eq!(store.live_version("triage").await.unwrap().version, 4);
    assert_eq!(
        store.roll_back("triage", Some(1), Expected::default(), &person(), "all bad").await.unwrap(),
        base
    );
    assert_eq!(store.history("triage").await.unwrap().len(), 4);
}

async fn each_new_replay_is_a_further_attempt(database: Database) {
    let (store, base) = database.open().await;
    let begin = async |text, held_out| {
        let candidate = propose(&store, &base, text).await;
        store
            .begin_replay(&candidate.id, &base.digest, &Default::default(), held_out, Rules::default(), None)
            .await
            .unwrap()
    };
    let first = begin("two", 100).await;
    assert_eq!((first.attempt, begin("three", 101).await.attempt), (1, 2));
    assert_eq!(begin("two", 101).await.id, first.id);
    assert_eq!(begin("four", 202).await.attempt, 1);

    let pair = Pair::new(case("a", "b"), Graded::default(), Graded::default());
    let pairs = [pair];
    store.add_pairs(&first.id, 0, &pairs, true).await.unwrap();
    assert!(store.add_pairs(&first.id, 0, &pairs, true).await.is_err());
    assert_eq!(store.pairs(&first.id).await.unwrap(), pairs);
}

async fn an_unfinished_evolution_is_resumed(database: Database) {
    let (store, base) = database.open().await;
    let first = store.begin_evolution(&base).await.unwrap();
    let again = store.begin_evolution(&base).await.unwrap();
    assert_eq!((first.resumed, again.resumed, &again.id), (false, true, &first.id));
    store.finish_evolution(&first.id).await.unwrap();
    assert_eq!(store.begin_evolution(&base).await.unwrap().round, 2);
}

async fn a_change_is_refused_once_the_state_that_it_names_has_gone(database: Database) {
    let (store, base) = database.open().await;
    let second = propose(&store, &base, "two").await;
    let third = propose(&store, &force(&store, &second).await, "three").await;
    force(&store, &third).await;
    store.roll_back("triage", None, Expected::default(), &Actor::Queen, "harmful").await.unwrap();

    let at_three = Expected { version: Some(3), state: None };
    let refusal = store.roll_back("triage", None, at_three, &person(), "me too").await.unwrap_err();
    assert!(
        matches!(refusal, StoreError::Conflict(Conflict::VersionChanged { expected: 3, found: 2, .. })),
        "{refusal}"
    );
    let in_canary = Expected { state: Some(CandidateState::Canary), version: None };
    let refusal = store.reject(&third.id, in_canary, &person(), "no").await.unwrap_err();
    assert!(matches!(
        refusal,
        StoreError::Conflict(Conflict::StateChanged { found: CandidateState::RolledBack, .. })
    ));
    let warrant = Warrant::Override("again".into());
    assert!(store.promote(&third.id, &warrant, at_three, &person()).await.is_err());
    assert!(store.start_canary(&third.id, Phase::Canary, &warrant, in_canary, &person()).await.is_err());
    assert_eq!(store.live_version("triage").await.unwrap().version, 2);
    assert_eq!(store.candidate(&third.id).await.unwrap().state, CandidateState::RolledBack);

    let as_it_is = Expected { state: Some(CandidateState::RolledBack), version: Some(2) };
    assert_eq!(store.promote(&third.id, &warrant, as_it_is, &person()).await.unwrap().version, 4);
}

async fn a_skills_rounds_are_locked_until_released_or_taken_from_the_dead(database: Database) {
    let (store, _) = database.open().await;
    let first = store.lock_rounds("triage", None, "one").await.unwrap();
    let refusal = store.lock_rounds("triage", None, "two").await.unwrap_err();
    assert!(matches!(refusal, StoreError::Conflict(Conflict::RoundUnderWay { .. })), "{refusal}");
    store.lock_rounds("other", None, "two").await.unwrap();

    let second = store.lock_rounds("triage", Some("one"), "two").await.unwrap();
    assert!(store.fenced(&first, store.put_blob(b"late")).await.unwrap().is_err());
    store.unlock_rounds(&first).await.unwrap();
    assert_eq!(store.round_holder("triage").await.unwrap().as_deref(), Some("two"));
    store.unlock_rounds(&second).await.unwrap();
    store.lock_rounds("triage", None, "three").await.unwrap();
}
