//! The loops of a Supervisor that stays up, with a user's own action and notifier.

use hivewright_supervisor::{Action, CancellationToken, Notice, Notifier, Parameters, async_trait};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::*;

struct Tells(UnboundedSender<String>);

#[async_trait]
impl Notifier for Tells {
    async fn notify(&self, notice: &Notice) -> Result<(), String> {
        self.0.send(format!("{}: {}", notice.event, notice.text)).map_err(|error| error.to_string())
    }
}

struct Cleans;

#[async_trait]
impl Action for Cleans {
    fn name(&self) -> &str {
        "clean"
    }

    async fn run(&self, parameters: &Parameters) -> Result<String, String> {
        Ok(format!("cleaned {}", parameters["host"]))
    }
}

#[tokio::test]
async fn a_query_past_its_limit_is_announced_and_acted_on_until_the_stop() {
    let series = r#"{"metric": {"host": "db1"}, "value": [1772409600, "0.95"]}"#;
    let reply =
        format!(r#"{{"status": "success", "data": {{"resultType": "vector", "result": [{series}]}}}}"#);
    let url = serve(axum::Router::new().fallback(async move || reply)).await;
    let settings = format!(
        "mode = 'automatic'\ntick_seconds = 1\nprometheus = [{{ name = 'disk', url = '{url}', query = 'used', above = 0.9 }}]\n\
         runbooks.clean = {{ risk = 'low', parameters.host = 'name', run.action = 'clean' }}"
    );
    let rig = Rig::new("").await;
    let (sender, mut told) = unbounded_channel();
    let stop = CancellationToken::new();
    let supervisor = rig.another(&settings).unwrap().with_action(Cleans).with_notifier(Tells(sender));
    let listen = async {
        let mut heard = Vec::new();
        while heard.len() < 4 {
            heard
                .extend(tokio::time::timeout(std::time::Duration::from_secs(60), told.recv()).await.unwrap());
        }
        stop.cancel();
        heard
    };
    let ((), heard) = tokio::join!(supervisor.run(&stop), listen);
    assert!(heard[0].starts_with("incident.opened: disk{host=db1} is degraded"), "{heard:?}");
    assert_eq!(heard[3], "action.checking: clean on disk{host=db1}: it ran: cleaned db1");
}
