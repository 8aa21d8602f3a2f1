//! Diagnosis as an ordinary task of the `diagnose` skill, so that feedback on it becomes cases and it evolves.
//!
//! A task's future is not `Send`, so the Supervisor passes its questions to whoever holds the colony.

use std::sync::Arc;

use async_trait::async_trait;
use hivewright_colony::{Colony, Order};
use hivewright_model::Provider;
use hivewright_supervisor::{Diagnoser, Supervisor};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::config::{Config, Role};

const SKILL: &str = "diagnose";

type Reply = Result<(String, Option<String>), String>;
type Question = (String, oneshot::Sender<Reply>);

struct Asker(mpsc::Sender<Question>);

pub(crate) struct Questions(Mutex<mpsc::Receiver<Question>>);

impl Config {
    /// The built-in model is used only on request, so that watching never starts a download.
    pub(crate) fn with_model(&self, supervisor: Supervisor) -> (Supervisor, Option<Questions>) {
        if !self.supervisor.use_model.unwrap_or(self.models[&Role::Worker].provider != Provider::Local) {
            return (supervisor, None);
        }
        let (sender, receiver) = mpsc::channel(1);
        (supervisor.with_diagnoser(Arc::new(Asker(sender))), Some(Questions(receiver.into())))
    }
}

#[async_trait]
impl Diagnoser for Asker {
    async fn explain(&self, input: String) -> Reply {
        let (sender, reply) = oneshot::channel();
        drop(self.0.send((input, sender)).await);
        reply.await.unwrap_or_else(|_| Err("it cannot be reached".to_owned()))
    }
}

impl Questions {
    pub(crate) async fn answer_during<T>(&self, colony: &Colony, work: impl Future<Output = T>) -> T {
        let answering = async {
            while let Some((input, asker)) = self.0.lock().await.recv().await {
                drop(asker.send(diagnose(colony, input).await));
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => done,
            never = answering => never,
        }
    }
}

async fn diagnose(colony: &Colony, input: String) -> Reply {
    let mut order = Order { skill: Some(SKILL.to_owned()), ..Order::default() };
    order.brief.goal = input;
    let task = colony.run(order).await.map_err(|error| error.to_string())?;
    match task.work.error {
        None => Ok((task.work.output.unwrap_or_default(), Some(task.id.to_string()))),
        Some(error) => Err(error),
    }
}
