//! Encoding texts at a job's expense.

use std::time::Duration;

use hivewright_core::Digest;
use hivewright_core::budget::Usd;
use hivewright_model::ENCODER_BATCH;

use crate::budget::Budget;
use crate::encoders::{Encoders, Vector};
use crate::{Error, Progress, Result};

/// For a request that is waiting.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct Encoding<'a> {
    pub(crate) encoders: &'a Encoders,
    pub(crate) budget: &'a Budget,
}

impl Encoding<'_> {
    /// The vector of one text, and what it cost.
    pub(crate) async fn one(&self, encoder: &str, text: String) -> Result<(Vec<f32>, Usd)> {
        let (mut vectors, used) = self.budget.encode(&*self.encoders.client(encoder)?, &[text]).await?;
        Ok((vectors.pop().unwrap_or_default(), used.usd))
    }

    /// The vector of each text. Recent ones are not encoded again.
    pub(crate) async fn all(
        &self,
        encoder: &str,
        texts: &[String],
        progress: &dyn Progress,
    ) -> Result<Vec<Vector>> {
        let client = self.encoders.client(encoder)?;
        let mut vectors = Vec::with_capacity(texts.len());
        progress.begin(&format!("Encoding {} texts", texts.len()), texts.len().div_ceil(ENCODER_BATCH));
        for batch in texts.chunks(ENCODER_BATCH) {
            let keys = Vec::from_iter(batch.iter().map(|text| Digest::of_parts([encoder, text])));
            let known = Vec::from_iter(keys.iter().map(|key| self.encoders.recall(key)));
            let new = batch.iter().zip(&known).filter(|(_, known)| known.is_none());
            let new = Vec::from_iter(new.map(|(text, _)| text.clone()));
            let encoded =
                if new.is_empty() { Vec::new() } else { self.budget.encode(&client, &new).await?.0 };
            let mut encoded = encoded.into_iter().map(Vector::from);
            for (key, known) in keys.into_iter().zip(known) {
                let vector = known.or_else(|| encoded.next()).unwrap_or_default();
                self.encoders.remember(key, vector.clone());
                vectors.push(vector);
            }
            progress.step();
        }
        Ok(vectors)
    }

    /// Downloads and loads a built-in encoder, which a request should not have to wait for.
    pub(crate) async fn warm_up(&self, encoder: &str) -> Result<()> {
        if self.encoders.client(encoder)?.is_built_in() {
            self.all(encoder, &[String::new()], &()).await?;
        }
        Ok(())
    }

    /// What `work` comes to, for live traffic, which must go on without `encoder` when that fails. If the traffic
    /// `is_waiting`, an encoder that is slow has failed.
    pub(crate) async fn if_available<T>(
        &self,
        encoder: &str,
        is_waiting: bool,
        work: impl Future<Output = Result<T>>,
    ) -> Option<T> {
        if self.encoders.is_resting(encoder) {
            return None;
        }
        let outcome = tokio::time::timeout(if is_waiting { PATIENCE } else { Duration::MAX }, work).await;
        let too_slow = |_| Err(Error::Failed(format!("it took over {} s", PATIENCE.as_secs())));
        outcome.unwrap_or_else(too_slow).inspect_err(|error| self.encoders.rest(encoder, error)).ok()
    }
}
