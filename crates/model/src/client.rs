//! Concurrency, budgets and retries around a [`Model`].

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use async_trait::async_trait;
use hivewright_core::{
    budget::Spend,
    chat::{Reply, Request, Usage},
};
use tokio::sync::Semaphore;
use tracing::Span;

use crate::{Fault, Model, ModelError, ModelName, Passthrough, Price, Relay, Relayed, size, span};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A longer pause would look like a hang, so the call fails and says why.
const LONGEST_HINT: Duration = Duration::from_secs(60);

/// Keeps the account of what calls spend, and refuses those that a budget cannot cover.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// Sets aside the most that one attempt can use. After an error the attempt is not made.
    async fn reserve(&self, most: Spend) -> Result<(), CallError>;

    /// Replaces a reservation with what was used. `reply` is `None` if the attempt failed.
    async fn settle(&self, reserved: Spend, used: Spend, reply: Option<&Reply>) -> Result<(), CallError>;
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Ledger(Box<dyn std::error::Error + Send + Sync>),
}

#[derive(Debug, Clone, Copy)]
pub struct ClientOptions {
    pub price: Price,
    /// The most attempts in flight at once. Zero is taken as one.
    pub concurrency: usize,
    /// Attempts after the first.
    pub retries: u32,
}

pub struct Client {
    name: ModelName,
    model: Arc<dyn Model>,
    options: ClientOptions,
    permits: Semaphore,
    /// Translated requests of applications wait for a permit too.
    limits_applications: bool,
}

impl Client {
    pub fn new(name: ModelName, model: Arc<dyn Model>, options: ClientOptions) -> Self {
        let concurrency = options.concurrency.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            name,
            model,
            options: ClientOptions { concurrency, ..options },
            permits: Semaphore::new(concurrency),
            limits_applications: false,
        }
    }

    /// Holds applications' translated requests to its concurrency too. Otherwise as many are sent as they make.
    #[must_use]
    pub fn limiting_applications(self, limits_applications: bool) -> Self {
        Self { limits_applications, ..self }
    }

    pub fn name(&self) -> &ModelName {
        &self.name
    }

    pub fn address(&self) -> &str {
        self.model.address()
    }

    pub fn answers_at_once(&self) -> bool {
        self.model.answers_at_once()
    }

    pub fn price(&self) -> Price {
        self.options.price
    }

    /// The price of an application's request, which may ask for a dearer cache.
    pub fn price_for(&self, call: &Passthrough<'_>) -> Price {
        let price = self.price();
        let is_dearer =
            price.input > 0.0 && self.model.relay().is_some_and(|relay| relay.asks_for_long_cache(call));
        if is_dearer { price.with_long_cache() } else { price }
    }

    pub fn concurrency(&self) -> usize {
        self.options.concurrency
    }

    pub fn can_relay(&self) -> bool {
        self.model.relay().is_some()
    }

    /// Asks the model, and asks again after an outage.
    ///
    /// Dropping the future in mid-attempt leaves its reservation standing, as the provider may still charge.
    pub async fn call(&self, request: &Request, ledger: &dyn Ledger) -> Result<Reply, CallError> {
        self.call_for(None, request, ledger).await
    }

    /// The same for an `application`, whose own request is sent if the model can be sent one.
    pub async fn call_for(
        &self,
        application: Option<&Passthrough<'_>>,
        request: &Request,
        ledger: &dyn Ledger,
    ) -> Result<Reply, CallError> {
        self.with_retries(application, true, || async {
            match application.zip(self.model.relay()) {
                Some((call, relay)) => Ok(Box::pin(self.send(&relay, call, ledger)).await?.reply),
                None => {
                    let complete = || self.model.complete(request);
                    self.charged(self.price(), size::most_usage(request), ledger, complete, |reply| reply)
                        .await
                }
            }
        })
        .await
    }

    /// Sends an application's own request. `None` where the model cannot be sent one.
    ///
    /// To a model that speaks Chat Completions it goes once and without waiting for a permit: the application has its
    /// own retries and its own idea of how many to make.
    pub async fn relay(
        &self,
        call: &Passthrough<'_>,
        ledger: &dyn Ledger,
    ) -> Option<Result<Relayed, CallError>> {
        let relay = self.model.relay()?;
        let attempt = || self.send(&relay, call, ledger);
        Some(if relay.speaks_chat() {
            attempt().await
        } else {
            Box::pin(self.with_retries(Some(call), self.limits_applications, attempt)).await
        })
    }

    fn send(
        &self,
        relay: &Relay<'_>,
        call: &Passthrough<'_>,
        ledger: &dyn Ledger,
    ) -> impl Future<Output = Result<Relayed, CallError>> {
        let send = move || relay.send(call);
        self.charged(self.price_for(call), call.most_usage(), ledger, send, |relayed| &mut relayed.reply)
    }

    async fn with_retries<T, F: Future<Output = Result<T, CallError>>>(
        &self,
        application: Option<&Passthrough<'_>>,
        needs_permit: bool,
        attempt: impl Fn() -> F,
    ) -> Result<T, CallError> {
        let mut attempts = 1;
        let mut last = None;
        loop {
            // The permit comes first, so that calls in the queue tie up no budget. The semaphore is never closed.
            let permit = if needs_permit { Some(self.permits.acquire().await) } else { None };
            let error = match attempt().await {
                Err(CallError::Model(error)) => error,
                // Where retries have used up a budget, the cause is still the outage.
                Err(refusal) => return Err(last.map_or(refusal, CallError::Model)),
                Ok(answer) => return Ok(answer),
            };
            drop(permit);
            // An application that has been given part of one reply cannot be given another.
            if application.is_some_and(|call| call.has_begun.load(Ordering::Relaxed)) {
                return Err(error.into());
            }
            let pause = pause_before_retry(&error, attempts, self.options.retries)?;
            tracing::warn!("{error} (attempt {attempts}, trying again in {pause:.1?})");
            tokio::time::sleep(pause).await;
            attempts = attempts.saturating_add(1);
            last = Some(error);
        }
    }

    /// Every reply of every model passes through here, so nothing later sees reasoning as the answer.
    async fn charged<T, F: Future<Output = Result<T, ModelError>>>(
        &self,
        price: Price,
        most: Usage,
        ledger: &dyn Ledger,
        // Not the future itself, which this one would then hold twice.
        call: impl FnOnce() -> F,
        reply: fn(&mut T) -> &mut Reply,
    ) -> Result<T, CallError> {
        let reserved = price.reservation(most);
        ledger.reserve(reserved).await?;
        let span = span::open(&self.name, self.model.telemetry_name());
        let outcome = call().await;
        Self::settled(outcome, reply, span, price, reserved, ledger).await
    }

    /// Apart from the call, so that a request which waits for one has no room for its outcome.
    async fn settled<T>(
        mut outcome: Result<T, ModelError>,
        reply: fn(&mut T) -> &mut Reply,
        span: Span,
        price: Price,
        reserved: Spend,
        ledger: &dyn Ledger,
    ) -> Result<T, CallError> {
        let replied = outcome.as_mut().map_err(|error| &*error).map(|answer| {
            let reply = reply(answer);
            reply.set_reasoning_apart();
            &*reply
        });
        span::close(span, replied);
        let used = match replied {
            Ok(reply) => price.spend(reply.usage),
            Err(error) => error.charge(reserved),
        };
        ledger.settle(reserved, used, replied.ok()).await?;
        Ok(outcome?)
    }
}

/// How long to wait after `attempts` attempts, or the error with which to give up.
pub(crate) fn pause_before_retry(
    error: &ModelError,
    attempts: u32,
    retries: u32,
) -> Result<Duration, ModelError> {
    let give_up = |why: &str| {
        let plural = if attempts == 1 { "" } else { "s" };
        let message = format!("{error} (gave up after {attempts} attempt{plural}{why})");
        Err(ModelError { message, ..error.clone() })
    };
    match (error.fault, error.retry_after) {
        (Fault::Setup | Fault::Prompt, _) if attempts == 1 => Err(error.clone()),
        (Fault::Setup | Fault::Prompt, _) => give_up(""),
        (Fault::Outage, _) if error.is_final => give_up(": the provider asked for no retry"),
        (Fault::Outage, Some(hint)) if hint > LONGEST_HINT => {
            give_up(&format!(": the provider asked for a wait of {} s", hint.as_secs_f64().ceil()))
        }
        (Fault::Outage, _) if attempts > retries => give_up(""),
        (Fault::Outage, Some(hint)) => Ok(hint),
        (Fault::Outage, None) => {
            let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(attempts - 1));
            // Jitter keeps calls that failed together from returning together.
            Ok(backoff.min(LONGEST_BACKOFF).mul_f64(1.0 + fastrand::f64() / 2.0))
        }
    }
}
