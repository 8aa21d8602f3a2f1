//! Calling language models: providers, retries, prices and budgets.

mod error;

use async_trait::async_trait;
pub use error::{Fault, ModelError};
use hivewright_core::chat::{Reply, Request};

/// Something that answers prompts. One call is one attempt: retries and budgets are added around it.
#[async_trait]
pub trait Model: Send + Sync {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;
}
