//! Calling language models: providers, retries, prices and budgets.

mod client;
mod error;
mod name;
mod price;
mod remote;
mod size;
mod span;

use async_trait::async_trait;
pub use client::{CallError, Client, ClientOptions, Ledger};
pub use error::{Fault, ModelError};
use hivewright_core::chat::{Reply, Request};
pub use name::{ModelName, Provider};
pub use price::Price;
pub use remote::{Endpoint, Passthrough, Relay, Relayed, Remainder, connect};

/// Something that answers prompts. One call is one attempt: retries and budgets are added around it.
#[async_trait]
pub trait Model: Send + Sync {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// A way to send it an application's own request, where it speaks Chat Completions.
    fn relay(&self) -> Option<Relay<'_>> {
        None
    }
}
