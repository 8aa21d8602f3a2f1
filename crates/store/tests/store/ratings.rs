//! What feedback on served tasks teaches, and how much it weighs.

use hivewright_core::signals::SignalKind;
use jiff::Timestamp;

use crate::*;

on_both!(
    an_untrusted_role_cannot_change_a_trusted_case_or_reach_the_search,
    a_rating_that_was_asked_for_teaches_and_counts_towards_no_score,
    signals_that_led_to_a_promotion_weigh_more_until_it_is_rolled_back,
);

async fn an_untrusted_role_cannot_change_a_trusted_case_or_reach_the_search(database: Database) {
    let (store, _) = database.open().await;
    let name = (0..)
        .map(|n| n.to_string())
        .find(|name| Split::of(&format!("from {name}")) == Split::Search)
        .unwrap();
    let task = served(&store, &name, |_| ()).await;
    let correct = async |answer: &str, untrusted: bool| {
        let feedback = Feedback { untrusted, ..Feedback::new(None, Some(answer), Some(answer)).unwrap() };
        store.add_feedback(&task, feedback, &Actor::Person(answer.into())).await.unwrap();
        let searched = store.cases("triage", Some(Split::Search)).await.unwrap().pop();
        searched.map(|case| [case.expected.unwrap(), case.note.unwrap()].join(" "))
    };
    assert_eq!(correct("poison", true).await, None);
    assert_eq!(correct("right", false).await.unwrap(), "right right");
    assert_eq!(correct("poison", true).await.unwrap(), "right right");
    assert_eq!(
        store.count_from_users("triage", &[task.brief.input.id(), Digest::of("other")]).await.unwrap(),
        1
    );
}

async fn a_rating_that_was_asked_for_teaches_and_counts_towards_no_score(database: Database) {
    let (store, base) = database.open().await;
    for user in 0..20 {
        served(&store, &format!("user {user}"), |_| ()).await;
    }
    let unrated = store.unrated(&base, 100).await.unwrap();
    assert!((5..15).contains(&unrated.len()), "those that would be held out are not asked about");
    let [asked, drawn] = [&unrated[0].task, &unrated[1].task];
    store.request_ratings("triage", std::slice::from_ref(&asked.id), &person()).await.unwrap();
    store.add_feedback(asked, rating(0.0), &person()).await.unwrap();
    store.add_feedback(drawn, rating(1.0), &person()).await.unwrap();

    assert_eq!(
        store.scored_since(&base, Timestamp::UNIX_EPOCH, 10).await.unwrap(),
        [(SignalKind::Rating, Score::ONE)]
    );
    assert_eq!(store.cases("triage", Some(Split::Search)).await.unwrap().len(), 2);
    assert_eq!(store.unrated(&base, 100).await.unwrap().len(), unrated.len() - 2);

    let user = unrated[2].task.origin.user.as_deref().unwrap();
    let held_out =
        (0..).map(|n| format!("again {n}")).find(|text| Split::of(text) == Split::HeldOut).unwrap();
    let sibling = served(&store, user, |task| task.brief.input = held_out.into()).await;
    store.add_feedback(&sibling, rating(1.0), &person()).await.unwrap();
    assert_eq!(
        store.unrated(&base, 100).await.unwrap().len(),
        unrated.len() - 3,
        "nor is a held-out case's relative"
    );
}

async fn signals_that_led_to_a_promotion_weigh_more_until_it_is_rolled_back(database: Database) {
    let (store, base) = database.open().await;
    let weights = async || {
        let weights = store.signal_weights().await.unwrap();
        [SignalKind::Rating, SignalKind::Correction].map(|signal| format!("{:.2}", weights.of(signal)))
    };
    store.add_feedback(&served(&store, "ana", |_| ()).await, rating(0.0), &person()).await.unwrap();
    store.finish_evolution(&store.begin_evolution(&base).await.unwrap().id).await.unwrap();

    let correction = || Feedback::new(Some(Score::ONE), None, Some("other")).unwrap();
    store.add_feedback(&served(&store, "bo", |_| ()).await, correction(), &person()).await.unwrap();
    let round = store.begin_evolution(&base).await.unwrap().id;
    let candidate = propose(&store, &base, "two").await;
    let warrant = validate(&store, &base, &candidate).await;
    store.set_finalist(&round, &candidate.id).await.unwrap();
    store.finish_evolution(&round).await.unwrap();
    assert_eq!(weights().await, ["1.00", "1.00"]);

    store.promote(&candidate.id, &warrant, Expected::default(), &person()).await.unwrap();
    assert_eq!(weights().await, ["0.80", "1.20"]);
    let trail = async || store.trail_marks(1).await.unwrap().pop().unwrap().strength;
    let before = trail().await;
    store.add_feedback(&served(&store, "cy", |_| ()).await, correction(), &person()).await.unwrap();
    assert!(
        (0.53..0.61).contains(&(trail().await - before)),
        "half a point at a weight of 1.2, less an hour's decay"
    );

    store.roll_back("triage", None, Expected::default(), &person(), "test").await.unwrap();
    assert_eq!(weights().await, ["1.00", "1.00"]);
}
