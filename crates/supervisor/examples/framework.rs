//! The Supervisor as a framework, with a source, a detector, an action and a notifier of your own.
//!
//! A queue reports its depth in lines of `NAME DEPTH`. When the depth doubles, a runbook adds a consumer.
//! Run it with `cargo run -p hivewright-supervisor --example framework`.

use hivewright_supervisor::detect::Reading;
use hivewright_supervisor::event::{Event, Health, State};
use hivewright_supervisor::{
    Action, Detector, Invalid, Notice, Notifier, Parameters, Source, Store, Supervisor, Timestamp,
    async_trait,
};

const SETTINGS: &str = r#"
mode = "automatic"

[runbooks.scale-up]
risk = "low"
when = { source = "queues", kinds = ["anomaly"] }
parameters = { workflow = "name" }
run.action = "add-consumer"
check.command = ["true"]
"#;

struct Queues;

impl Source for Queues {
    fn name(&self) -> &str {
        "queues"
    }

    fn read(&self, payload: &[u8], now: Timestamp) -> Result<Vec<Event>, Invalid> {
        let event = |line: &str| {
            let (name, depth) = line.split_once(' ')?;
            let metrics = [("depth".to_owned(), depth.parse().ok()?)].into();
            Some(Event {
                health: Health::Healthy,
                metrics,
                ..Event::new("queues", name, "live", now, State::Running)
            })
        };
        let text = String::from_utf8_lossy(payload);
        text.lines()
            .map(|line| event(line).ok_or_else(|| Invalid(format!("{line:?} is not NAME DEPTH"))))
            .collect()
    }
}

#[derive(Default)]
struct Doubling(Option<f64>);

impl Detector for Doubling {
    fn observe(&mut self, _at: Timestamp, value: f64) -> Reading {
        let anomaly = self.0.replace(value).is_some_and(|last| value > 2.0 * last);
        Reading { score: f64::from(anomaly), anomaly }
    }

    fn footprint(&self) -> usize {
        size_of::<Self>()
    }
}

struct AddConsumer;

#[async_trait]
impl Action for AddConsumer {
    fn name(&self) -> &str {
        "add-consumer"
    }

    async fn run(&self, parameters: &Parameters) -> Result<String, String> {
        Ok(format!("this is where your code would add a consumer to {}", parameters["workflow"]))
    }
}

struct Print;

#[async_trait]
impl Notifier for Print {
    async fn notify(&self, notice: &Notice) -> Result<(), String> {
        println!("{}: {}", notice.event, notice.text);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = Store::sqlite(&folder.path().join("state.db")).await?;
    let supervisor = Supervisor::new(store, toml::from_str(SETTINGS)?)?
        .with_source(Queues)
        .with_detector(Doubling::default)
        .with_action(AddConsumer)
        .with_notifier(Print);
    for depth in [10, 12, 11, 9, 12, 80] {
        supervisor.receive("queues", format!("orders {depth}").as_bytes()).await?;
    }
    // A program that stays up calls `run` instead.
    Ok(supervisor.tick().await?)
}
