//! An application's request, sent as the gateway sends it.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::extract::DefaultBodyLimit;
use axum::http::Uri;
use axum::{Json, Router};
use hivewright_core::budget::Spend;
use hivewright_core::chat::Reply;
use hivewright_core::openai;
use hivewright_core::skill::Skill;
use hivewright_model::{
    CallError, Client, ClientOptions, Ledger, ModelError, Passthrough, Price, Relayed, Remainder, connect,
};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender};

use crate::mock::{endpoint, saying, serve};

#[derive(Clone, Copy, Default)]
pub(crate) struct Settlement {
    pub(crate) reserved: Spend,
    pub(crate) used: Spend,
}

/// A ledger with no limit, which remembers the last call.
#[derive(Default)]
struct Account(Mutex<Settlement>);

#[async_trait]
impl Ledger for Account {
    async fn reserve(&self, _: Spend) -> Result<(), CallError> {
        Ok(())
    }

    async fn settle(&self, reserved: Spend, used: Spend, _: Option<&Reply>) -> Result<(), CallError> {
        *self.0.lock().unwrap() = Settlement { reserved, used };
        Ok(())
    }
}

pub(crate) struct Application {
    client: Client,
    pub(crate) skill: Skill,
    account: Account,
    /// The path and the body of each request that the provider got.
    pub(crate) heard: Arc<Mutex<Vec<(String, Value)>>>,
}

/// A request for one message, with these fields added or replaced.
pub(crate) fn asking(mut fields: Value) -> Value {
    let mut body = json!({"model": "skill/colour", "messages": [{"role": "user", "content": "lime"}]});
    body.as_object_mut().unwrap().append(fields.as_object_mut().unwrap());
    body
}

pub(crate) fn tools() -> Value {
    json!([{"type": "function", "function": {"name": "look"}}, {"type": "function", "function": {"name": "wait"}}])
}

impl Application {
    pub(crate) async fn of(model: &str) -> Self {
        Self::answered(model, saying(model, "ok").to_string()).await
    }

    pub(crate) async fn answered(model: &str, response: String) -> Self {
        let heard = Arc::<Mutex<Vec<_>>>::default();
        let log = heard.clone();
        let answer = move |uri: Uri, Json(body): Json<Value>| async move {
            log.lock().unwrap().push((uri.path().to_owned(), body));
            let kind = if response.starts_with("data:") { "text/event-stream" } else { "application/json" };
            ([("content-type", kind)], response)
        };
        let app = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        Self { heard, ..Self::served_by(model, app).await }
    }

    pub(crate) async fn served_by(model: &str, app: Router) -> Self {
        let name = model.parse().unwrap();
        let model = connect(&name, endpoint(Some(serve(app).await))).unwrap();
        let price = Price { input: 1.0, cache_write: Some(1.25), ..Price::default() };
        let client = Client::new(name, model, ClientOptions { price, concurrency: 1, retries: 1 });
        let skill = Skill { instructions: "Name the colour.".into(), ..Skill::default() };
        Self { client, skill, account: Account::default(), heard: Arc::default() }
    }

    pub(crate) async fn send(
        &self,
        body: &Value,
        sink: Option<&Sender<Box<Value>>>,
    ) -> Result<Relayed, ModelError> {
        let examples = Vec::from_iter(&self.skill.examples);
        let request = self.skill.lay_out(&examples, &openai::input(body), "", 4096).unwrap();
        let call = Passthrough {
            id: "task",
            body,
            request: &request,
            is_limited: false,
            sink,
            has_begun: false.into(),
        };
        self.client.relay(&call, &self.account).await.unwrap().map_err(|error| match error {
            CallError::Model(error) => error,
            CallError::Ledger(error) => panic!("{error}"),
        })
    }

    pub(crate) fn last_settlement(&self) -> Settlement {
        *self.account.0.lock().unwrap()
    }

    /// What the provider is sent for a request with these fields.
    pub(crate) async fn sent(&self, fields: Value) -> Value {
        self.send(&asking(fields), None).await.unwrap();
        self.heard.lock().unwrap().last().unwrap().1.clone()
    }

    /// The chunks that are passed on as they come, and those that are held back.
    pub(crate) async fn chunks(&self, body: &Value) -> (Vec<Value>, Vec<Value>) {
        let (sink, mut chunks) = mpsc::channel(100);
        let Remainder::Chunks(held) = self.send(body, Some(&sink)).await.unwrap().remainder else {
            panic!("the reply was not streamed")
        };
        (std::iter::from_fn(|| chunks.try_recv().ok()).map(|chunk| *chunk).collect(), held)
    }
}
