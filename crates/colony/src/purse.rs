//! Every model call goes through a purse, which charges it to its budgets and remembers what it bought.

use async_trait::async_trait;
use hivewright_core::Digest;
use hivewright_core::budget::{Limit, Spend};
use hivewright_core::chat::{Message, Reply, Request, Speaker};
use hivewright_core::task::Task;
use hivewright_model::{CallError, Client, Ledger, Passthrough, Relayed};
use hivewright_store::{Account, JournalKey, Store};

use tokio::sync::RwLock;

use crate::{Colony, Error, Result, Seat};

const TASK: &str = "task";
pub(crate) const EVOLUTION: &str = "evolution";
pub(crate) const DAY: &str = "day";

/// The account of the current day, in UTC.
pub fn today() -> String {
    account_of_day(jiff::Timestamp::now())
}

pub(crate) fn account_of_day(at: jiff::Timestamp) -> String {
    format!("{DAY}:{}", at.strftime("%F"))
}

/// Tries a model with a request of a few tokens, which counts against the day's budget.
pub async fn ping(store: &Store, day: Limit, seat: &Seat) -> Result<Reply> {
    let messages = vec![Message::new(Speaker::User, "Reply with OK.")];
    let request = Request { messages, max_output_tokens: 16, ..Request::default() };
    Purse { store: store.clone(), day, own: None, journal: None, calls: RwLock::default() }
        .call(&seat.client, &request, "ping")
        .await
}

pub(crate) struct Purse {
    store: Store,
    day: Limit,
    /// The job's own budget: its name in the configuration, and its account.
    own: Option<(&'static str, Account)>,
    journal: Option<String>,
    /// Shared by the calls under way.
    calls: RwLock<()>,
}

impl Purse {
    pub(crate) fn daily(colony: &Colony) -> Self {
        Self {
            store: colony.store.clone(),
            day: colony.budgets.day,
            own: None,
            journal: None,
            calls: RwLock::default(),
        }
    }

    pub(crate) fn of_task(colony: &Colony, task: &Task) -> Self {
        Self::daily(colony).charging(TASK, task.id.as_str(), task.handling.budget.or(colony.budgets.task))
    }

    pub(crate) fn charging(self, budget: &'static str, account: &str, limit: Limit) -> Self {
        Self { own: Some((budget, Account { name: account.to_owned(), limit })), ..self }
    }

    /// Keeps replies under `journal`, so that the same job does not pay again after an interruption.
    pub(crate) fn remembering(self, journal: &str) -> Self {
        Self { journal: Some(journal.to_owned()), ..self }
    }

    /// Equal requests share a reply only if they have the same `purpose`.
    pub(crate) async fn call(&self, client: &Client, request: &Request, purpose: &str) -> Result<Reply> {
        let key = self.journal.clone().map(|journal| {
            let (model, request) = (client.name().to_string(), serde_json::json!(request).to_string());
            JournalKey { journal, request: Digest::of_parts([model.as_str(), purpose, &request]) }
        });
        if let Some(key) = &key
            && let Some(reply) = self.store.journalled(key).await?
        {
            return Ok(reply);
        }
        let charge = self.charge(key);
        let beside_others = self.calls.read().await;
        match client.call(request, &charge).await.map_err(Error::from) {
            // Other calls' reservations are far more than they will use, so a refusal stands only once they have settled.
            Err(Error::OverBudget { .. }) => {
                drop(beside_others);
                let _alone = self.calls.write().await;
                Ok(client.call(request, &charge).await?)
            }
            result => result,
        }
    }

    /// Passes an application's own request on. `None` where the model cannot be sent one.
    pub(crate) async fn relay(&self, client: &Client, call: &Passthrough<'_>) -> Option<Result<Relayed>> {
        Some(client.relay(call, &self.charge(None)).await?.map_err(Error::from))
    }

    fn charge(&self, key: Option<JournalKey>) -> Charge<'_> {
        let day = (DAY, Account { name: today(), limit: self.day });
        let (budgets, accounts) = self.own.clone().into_iter().chain([day]).unzip();
        Charge { store: &self.store, budgets, accounts, key }
    }
}

/// One call's claim on its accounts.
struct Charge<'a> {
    store: &'a Store,
    budgets: Vec<&'static str>,
    accounts: Vec<Account>,
    key: Option<JournalKey>,
}

#[async_trait]
impl Ledger for Charge<'_> {
    async fn reserve(&self, most: Spend) -> std::result::Result<(), CallError> {
        match self.store.reserve(&self.accounts, most).await.map_err(Error::from)? {
            Some(refusal) => {
                Err(Error::OverBudget { budget: self.budgets[refusal.account], ceiling: refusal.ceiling }
                    .into())
            }
            None => Ok(()),
        }
    }

    async fn settle(
        &self,
        reserved: Spend,
        used: Spend,
        reply: Option<&Reply>,
    ) -> std::result::Result<(), CallError> {
        let bought = self.key.as_ref().zip(reply);
        Ok(self.store.settle(&self.accounts, reserved, used, bought).await.map_err(Error::from)?)
    }
}

/// An evolution that has used its own budget stops with what it has: that is `None`, not a failure.
pub(crate) fn unless_spent<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OverBudget { budget: EVOLUTION, .. }) => Ok(None),
        other => other.map(Some),
    }
}
