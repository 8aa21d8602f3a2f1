//! Every model call goes through a `Budget`, which reserves its cost, settles it, and can keep the reply.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use hivewright_core::Digest;
use hivewright_core::budget::{Limit, Spend};
use hivewright_core::chat::{Message, Reply, Request, Speaker};
use hivewright_core::task::Task;
use hivewright_core::trajectory::{Entry, Record};
use hivewright_model::{CallError, Client, EncoderClient, Ledger, Passthrough, Relayed};
use hivewright_store::{Account, JournalKey, Store};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, RwLock};

use crate::task_log::TaskLog;
use crate::{BudgetKind, BudgetLimits, Error, ModelConfig, ReplyCache, Result};

/// The account of the current day, in UTC.
pub fn today() -> String {
    account_of_day(jiff::Timestamp::now())
}

pub(crate) fn account_of_day(at: jiff::Timestamp) -> String {
    format!("day:{}", at.strftime("%F"))
}

/// Tries a model with a request of a few tokens, which counts against the day's budget.
pub async fn ping(store: &Store, day: Limit, model: &ModelConfig) -> Result<Reply> {
    let messages = vec![Message::new(Speaker::User, "Reply with OK.")];
    let request = Request { messages, max_output_tokens: 16, ..Request::default() };
    Budget::new(store, day, Own::unlimited()).call(&model.client, &request, "ping").await
}

/// Opens the budget for each kind of work. Every one also draws on the day's.
#[derive(Clone, Copy)]
pub(crate) struct Accounts<'a> {
    store: &'a Store,
    pub(crate) limits: &'a BudgetLimits,
}

impl<'a> Accounts<'a> {
    pub(crate) fn new(store: &'a Store, limits: &'a BudgetLimits) -> Self {
        Self { store, limits }
    }

    fn open(&self, own: Own) -> Budget {
        Budget::new(self.store, self.limits.day, own)
    }

    pub(crate) fn daily(&self) -> Budget {
        self.open(Own::unlimited())
    }

    pub(crate) fn of_task(&self, task: &Task) -> Budget {
        let limit = task.handling.budget.or(self.limits.task);
        self.open(Own::Stored(BudgetKind::Task, Account { name: task.id.to_string(), limit }))
    }

    /// For a claimed task that has `spent` so much. Nobody else can charge its account, so that is kept with its steps.
    pub(crate) fn of_claim(&self, log: Arc<TaskLog>, spent: Spend) -> Budget {
        let limit = log.claim.task.handling.budget.or(self.limits.task);
        Budget { log: Some(log), ..self.open(Own::InMemory(limit, spent.into())) }
    }

    /// For a task that begins and ends within one request.
    pub(crate) fn of_request(&self) -> Budget {
        Budget { outlasts_store: true, ..self.open(Own::InMemory(self.limits.task, Mutex::default())) }
    }

    pub(crate) fn of_evolution(&self, account: &str, limit: Limit) -> Budget {
        self.open(Own::Stored(BudgetKind::Evolution, Account { name: account.to_owned(), limit }))
    }

    /// Work that nobody asked for stops at half of the day's budget. The rest is for live traffic.
    pub(crate) async fn have_some_to_spare(&self) -> Result<bool> {
        Ok(self.limits.day.halved().broken_by(self.store.spent(&today()).await?).is_none())
    }
}

pub(crate) struct Budget {
    store: Store,
    day: Limit,
    own: Own,
    log: Option<Arc<TaskLog>>,
    journal: Option<String>,
    cache: Option<ReplyCache>,
    /// While the store is out, calls go on against what this process knows of the day's budget.
    outlasts_store: bool,
    /// Shared by the calls under way.
    calls: RwLock<()>,
    /// A lock for each journalled request that is under way.
    requests: Mutex<HashMap<Digest, Weak<AsyncMutex<()>>>>,
}

/// The job's own budget.
enum Own {
    Stored(BudgetKind, Account),
    /// For a job that is never resumed, or whose log keeps its account.
    InMemory(Limit, Mutex<Spend>),
}

impl Own {
    fn unlimited() -> Self {
        Self::InMemory(Limit::default(), Mutex::default())
    }
}

/// Where a reply is stored, in the transaction that stores its cost.
enum Keep<'a> {
    Nowhere,
    Journal(JournalKey),
    Trajectory { lane: &'a str, position: u32 },
}

impl Budget {
    fn new(store: &Store, day: Limit, own: Own) -> Self {
        Self {
            store: store.clone(),
            day,
            own,
            log: None,
            journal: None,
            cache: None,
            outlasts_store: false,
            calls: RwLock::default(),
            requests: Mutex::default(),
        }
    }

    /// Keeps replies under `journal`, so that the same job does not pay again after an interruption. It must have an account.
    pub(crate) fn remembering(self, journal: &str) -> Self {
        Self { journal: Some(journal.to_owned()), ..self }
    }

    /// Keeps replies in `cache`, for any later job too.
    pub(crate) fn caching(self, cache: Option<ReplyCache>) -> Self {
        Self { cache, ..self }
    }

    /// What a job whose budget is in memory has been charged.
    pub(crate) fn spent(&self) -> Spend {
        if let Own::InMemory(_, spent) = &self.own { *spent.lock() } else { Spend::default() }
    }

    /// A ceiling in money holds only if no reply is longer than was reserved.
    pub(crate) fn counts_money(&self) -> bool {
        let (Own::Stored(_, Account { limit, .. }) | Own::InMemory(limit, _)) = &self.own;
        self.day.usd.or(limit.usd).is_some()
    }

    /// Equal requests share a reply only if they have the same `purpose`.
    pub(crate) async fn call(&self, client: &Client, request: &Request, purpose: &str) -> Result<Reply> {
        self.call_for(None, client, request, purpose).await
    }

    /// The same on behalf of an `application`, with what its own request says beside the messages.
    pub(crate) async fn call_for(
        &self,
        application: Option<&Passthrough<'_>>,
        client: &Client,
        request: &Request,
        purpose: &str,
    ) -> Result<Reply> {
        let digest = || {
            let mut asked = serde_json::json!(request).to_string();
            asked.extend(application.map(|call| call.body.to_string()));
            Digest::of_parts([client.name().to_string().as_str(), purpose, &asked])
        };
        if let Some(cache) = &self.cache {
            let key = Digest::of_parts([client.address(), digest().as_str()]);
            if let Some(reply) = cache.get(&key) {
                return Ok(reply);
            }
            let reply = self.pay(application, client, request, Keep::Nowhere).await?;
            return cache.put(&key, &reply).map(|()| reply);
        }
        let Some(key) = self.journal.clone().map(|journal| JournalKey { journal, request: digest() }) else {
            return self.pay(application, client, request, Keep::Nowhere).await;
        };
        let _lock = self.lock(&key.request).await;
        match self.store.journalled(&key).await? {
            Some(reply) => Ok(reply),
            None => self.pay(application, client, request, Keep::Journal(key)).await,
        }
    }

    /// Of two equal requests at once, the second waits, and then finds the first one's reply.
    async fn lock(&self, request: &Digest) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.requests.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(request).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(request.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// A call whose reply becomes the entry at this place in a claimed task's trajectory.
    pub(crate) async fn call_as_step(
        &self,
        client: &Client,
        request: &Request,
        lane: &str,
        position: u32,
    ) -> Result<Reply> {
        self.pay(None, client, request, Keep::Trajectory { lane, position }).await
    }

    async fn pay(
        &self,
        application: Option<&Passthrough<'_>>,
        client: &Client,
        request: &Request,
        keep: Keep<'_>,
    ) -> Result<Reply> {
        let charge = self.charge(keep);
        let beside_others = self.calls.read().await;
        match client.call_for(application, request, &charge).await.map_err(Error::from) {
            // Other calls' reservations are far more than they will use, so a refusal stands only once they have settled.
            Err(Error::OverBudget { .. }) => {
                drop(beside_others);
                let _alone = self.calls.write().await;
                Ok(client.call_for(application, request, &charge).await?)
            }
            result => result,
        }
    }

    /// Passes an application's own request on. `None` where the model cannot be sent one.
    pub(crate) async fn relay(&self, client: &Client, call: &Passthrough<'_>) -> Option<Result<Relayed>> {
        Some(client.relay(call, &self.charge(Keep::Nowhere)).await?.map_err(Error::from))
    }

    /// The vectors of a batch of texts, and what they cost.
    pub(crate) async fn encode(
        &self,
        encoder: &EncoderClient,
        texts: &[String],
    ) -> Result<(Vec<Vec<f32>>, Spend)> {
        Ok(encoder.encode(texts, &self.charge(Keep::Nowhere)).await?)
    }

    fn charge<'a>(&'a self, keep: Keep<'a>) -> Charge<'a> {
        let day = Account { name: today(), limit: self.day };
        Charge {
            store: &self.store,
            own: &self.own,
            log: self.log.as_deref(),
            day,
            outlasts_store: self.outlasts_store,
            keep,
        }
    }
}

/// One call's claim on its budgets.
struct Charge<'a> {
    store: &'a Store,
    own: &'a Own,
    log: Option<&'a TaskLog>,
    day: Account,
    outlasts_store: bool,
    keep: Keep<'a>,
}

fn refused(budget: BudgetKind, ceiling: Option<String>, never_fits: bool) -> Result<()> {
    ceiling.map_or(Ok(()), |ceiling| Err(Error::OverBudget { budget, ceiling, never_fits }))
}

/// The refusal of a call that may use `most`, if drawing on `day` for it would break `ceiling`.
pub(crate) fn check_day(day: &Account, most: Spend, ceiling: Option<String>) -> Result<()> {
    refused(BudgetKind::Day, ceiling, day.limit.broken_by(most).is_some())
}

impl Charge<'_> {
    async fn reserve_own(&self, most: Spend) -> Result<()> {
        match self.own {
            Own::Stored(budget, account) => {
                let never_fits = account.limit.broken_by(most).is_some();
                refused(*budget, self.store.reserve(account, most).await?, never_fits)
            }
            Own::InMemory(limit, spent) => {
                let never_fits = limit.broken_by(most).is_some();
                let mut spent = spent.lock();
                refused(BudgetKind::Task, limit.broken_by(*spent + most), never_fits)?;
                *spent = *spent + most;
                self.log.inspect(|log| log.update(|steps| steps.charge(most, Spend::default())));
                Ok(())
            }
        }
    }

    async fn settle_own(&self, reserved: Spend, used: Spend, reply: Option<&Reply>) -> Result<()> {
        match self.own {
            Own::Stored(_, account) => {
                let key = if let Keep::Journal(key) = &self.keep { Some(key) } else { None };
                return Ok(self.store.settle(account, reserved, used, key.zip(reply)).await?);
            }
            Own::InMemory(_, spent) => {
                let mut spent = spent.lock();
                *spent = *spent + used - reserved;
            }
        }
        if let Some(log) = self.log {
            log.update(|steps| {
                steps.charge(used, reserved);
                if let (&Keep::Trajectory { lane, position }, Some(reply)) = (&self.keep, reply) {
                    let entry = Entry::Reply(reply.clone());
                    steps.add(Record { lane: lane.to_owned(), position, entry }, Vec::new());
                }
            });
        }
        Ok(())
    }
}

#[async_trait]
impl Ledger for Charge<'_> {
    async fn reserve(&self, most: Spend) -> std::result::Result<(), CallError> {
        self.reserve_own(most).await?;
        let drawn = match self.outlasts_store {
            true => self.store.draw_promptly(&self.day, most).await,
            false => self.store.draw(&self.day, most).await,
        };
        let drawn = drawn.map_err(Error::from).and_then(|ceiling| check_day(&self.day, most, ceiling));
        if drawn.is_err() {
            self.settle_own(most, Spend::default(), None).await?;
        }
        drawn?;
        if let Some(log) = self.log {
            log.stored().await;
        }
        Ok(())
    }

    /// The reply is kept first, as it is what a crash would cost.
    async fn settle(
        &self,
        reserved: Spend,
        used: Spend,
        reply: Option<&Reply>,
    ) -> std::result::Result<(), CallError> {
        let own = self.settle_own(reserved, used, reply).await;
        if self.outlasts_store {
            self.store.settle_promptly(&self.day, reserved, used).await;
            return Ok(own?);
        }
        let day = self.store.settle_drawn(&self.day, reserved, used).await.map_err(Error::from);
        Ok(own.and(day)?)
    }
}

/// An evolution that has used its own budget stops with what it has: that is `None`, not a failure.
pub(crate) fn unless_spent<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::OverBudget { budget: BudgetKind::Evolution, .. }) => Ok(None),
        other => other.map(Some),
    }
}
