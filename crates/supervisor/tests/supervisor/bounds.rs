//! Overload, storms and retention.

use crate::*;

#[tokio::test]
async fn a_full_budget_refuses_until_there_is_room() {
    let rig = Rig::new("").await;
    let payload = br#"{"name": "load", "state": "failed"}"#;
    assert!(matches!(rig.admit(rig.max_payload() + 1), Err(Error::TooLarge(_))));
    let held: Vec<_> = (0..4).map(|_| rig.admit(rig.max_payload()).unwrap()).collect();
    assert!(matches!(rig.receive("event", payload).await, Err(Error::Overloaded)));
    drop(held);
    assert_eq!(rig.receive("event", payload).await.unwrap(), 1);
}

#[tokio::test]
async fn a_storm_opens_and_announces_only_so_much_and_the_rest_follow_when_there_is_room() {
    let rig = Rig::new("max_open_incidents = 10\nnotices_per_hour = 3").await;
    rig.ingest((0..300).map(|n| rig.event(&format!("job-{n}"), 1, State::Failed)).collect()).await.unwrap();
    rig.tick().await.unwrap();
    let first = rig.open().await;
    assert_eq!(
        rig.audited().await,
        ["incident.opened", "incident.opened", "incident.opened", "incident.storm"]
    );
    let overview = rig.overview(5).await.unwrap();
    assert_eq!((overview.counts[0].workflows, overview.open_incidents, overview.is_full), (300, 10, true));

    rig.wait(15);
    rig.ingest(first.iter().map(|one| rig.event(&one.workflow, 2, State::Complete)).collect()).await.unwrap();
    let second = rig.open().await;
    assert!(
        second.len() == 10 && second.iter().all(|one| first.iter().all(|old| old.workflow != one.workflow))
    );
}

#[tokio::test]
async fn retention_keeps_what_is_open_or_expected() {
    let rig = Rig::new("retention_days = 1\nworkflows.'yearly*'.cron = '0 0 1 1 *'").await;
    rig.run_for("mended", 1, State::Failed).await;
    for (name, end) in
        [("mended", State::Complete), ("broken", State::Failed), ("yearly-audit", State::Complete)]
    {
        rig.run_for(name, 1, end).await;
    }
    rig.wait(2 * 24 * 60);
    rig.tick().await.unwrap();
    let names: Vec<String> = rig.workflows(None, 10).await.unwrap().into_iter().map(|one| one.name).collect();
    assert_eq!(names, ["broken", "yearly-audit"]);
    assert_eq!(rig.incidents(true, 10).await.unwrap().len(), 1);
}
