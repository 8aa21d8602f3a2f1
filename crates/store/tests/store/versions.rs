use crate::*;

on_both!(
    only_a_matching_proof_or_a_persons_reason_promotes,
    a_candidate_is_promoted_once,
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
    assert!(store.promote(&second.id, &first_proof, &person()).await.is_err(), "another candidate's proof");
    assert!(store.promote(&first.id, &Warrant::Override("why not".into()), &Actor::Worm).await.is_err());
    assert!(store.promote(&first.id, &Warrant::Override(" ".into()), &person()).await.is_err());

    let promoted = store.promote(&first.id, &first_proof, &person()).await.unwrap();
    assert_eq!((promoted.version, promoted.standing, &promoted.digest), (2, Standing::Proven, &first.digest));
    assert!(store.promote(&second.id, &second_proof, &person()).await.is_err(), "proved against version 1");
    assert_eq!(force(&store, &second).await.standing, Standing::Unproven);
}

async fn a_candidate_is_promoted_once(database: Database) {
    let (store, base) = database.open().await;
    let candidate = propose(&store, &base, "two").await;
    let proof = validate(&store, &base, &candidate).await;
    let actor = person();
    let results = join_all((0..4).map(|_| store.promote(&candidate.id, &proof, &actor))).await;
    assert_eq!(results.iter().flatten().count(), 1);
    assert_eq!(store.history("triage").await.unwrap().len(), 2);
}

async fn rollback_keeps_the_history(database: Database) {
    let (store, base) = database.open().await;
    let second = propose(&store, &base, "two").await;
    force(&store, &second).await;
    assert_eq!(store.roll_back("triage", None, &person(), "bad").await.unwrap(), base);
    assert_eq!(store.candidate(&second.id).await.unwrap().state, CandidateState::RolledBack);
    assert!(store.was_turned_down(&base, &skill("two")).await.unwrap());
    assert!(store.roll_back("triage", None, &person(), "again").await.is_err());

    let third = force(&store, &propose(&store, &base, "three").await).await;
    force(&store, &propose(&store, &third, "four").await).await;
    assert!(store.roll_back("triage", Some(2), &person(), "a dead end").await.is_err());
    assert_eq!(store.live_version("triage").await.unwrap().version, 4);
    assert_eq!(store.roll_back("triage", Some(1), &person(), "all bad").await.unwrap(), base);
    assert_eq!(store.history("triage").await.unwrap().len(), 4);
}

async fn each_new_replay_is_a_further_attempt(database: Database) {
    let (store, base) = database.open().await;
    let begin = async |text, held_out| {
        let candidate = propose(&store, &base, text).await;
        store.begin_replay(&candidate.id, &base.digest, "model", held_out, Rules::default()).await.unwrap()
    };
    let first = begin("two", 100).await;
    assert_eq!((first.attempt, begin("three", 101).await.attempt), (1, 2));
    assert_eq!(begin("two", 101).await.id, first.id);
    assert_eq!(begin("four", 202).await.attempt, 1);

    let pair = Pair { case: case("a", "b"), baseline: Graded::default(), candidate: Graded::default() };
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
