//! Several Supervisors on one store.

use futures::future::try_join_all;

use crate::*;

#[tokio::test]
async fn incidents_that_need_the_same_action_get_it_once_whoever_sees_them() {
    const SETTINGS: &str = "mode = 'ask'
        runbooks.restart = { risk = 'low', parameters.service = 'name', run.command = ['echo', '{{service}}'] }";
    let rig = Rig::new(SETTINGS).await;
    for pod in 0..20 {
        let service = format!("s{}", pod % 5);
        rig.send(labelled(rig.event(&format!("pod-{pod}"), 1, State::Failed), &[("service", &service)]))
            .await;
    }
    let all = [(); 3].map(|()| rig.another(SETTINGS).unwrap());
    for _ in 0..3 {
        try_join_all(all.iter().map(Supervisor::tick)).await.unwrap();
    }
    let audited = rig.audited().await;
    let count = |action: &str| audited.iter().filter(|one| *one == action).count();
    assert_eq!(["incident.opened", "action.proposed", "approval.requested"].map(count), [20, 5, 5]);
}
