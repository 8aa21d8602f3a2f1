//! Budgets and retries around an [`Encoder`].

use std::sync::Arc;

use hivewright_core::budget::Spend;
use hivewright_core::chat::Usage;

use crate::client::pause_before_retry;
use crate::{CallError, Encoder, Ledger, ModelName, Price, Provider};

/// The most texts in one call. Gemini takes 100.
pub const ENCODER_BATCH: usize = 96;

pub struct EncoderClient {
    name: ModelName,
    encoder: Arc<dyn Encoder>,
    price: Price,
    retries: u32,
}

impl EncoderClient {
    pub fn new(name: ModelName, encoder: Arc<dyn Encoder>, price: Price, retries: u32) -> Self {
        Self { name, encoder, price, retries }
    }

    pub fn name(&self) -> &ModelName {
        &self.name
    }

    /// The built-in encoder costs nothing, and draws on no budget.
    pub fn is_built_in(&self) -> bool {
        self.name.provider == Provider::Local
    }

    /// The vectors of up to [`ENCODER_BATCH`] texts, and what they cost. It asks again after an outage.
    pub async fn encode(
        &self,
        texts: &[String],
        ledger: &dyn Ledger,
    ) -> Result<(Vec<Vec<f32>>, Spend), CallError> {
        if self.is_built_in() {
            return Ok((self.encoder.encode(texts).await?.vectors, Spend::default()));
        }
        let read = |input_tokens| Usage { input_tokens, ..Usage::default() };
        // No token is shorter than a byte.
        let reserved = self.price.reservation(read(texts.iter().map(|text| text.len() as u64 + 2).sum()));
        let mut attempts = 1;
        loop {
            ledger.reserve(reserved).await?;
            let outcome = self.encoder.encode(texts).await;
            let used = match &outcome {
                Ok(encoded) => self.price.spend(read(encoded.tokens)),
                Err(error) => error.charge(reserved),
            };
            ledger.settle(reserved, used, None).await?;
            match outcome {
                Ok(encoded) => return Ok((encoded.vectors, used)),
                Err(error) => tokio::time::sleep(pause_before_retry(&error, attempts, self.retries)?).await,
            }
            attempts += 1;
        }
    }
}
