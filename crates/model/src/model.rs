//! What every model does, whether it is remote or built in.

use async_trait::async_trait;
use hivewright_core::chat::{Reply, Request};

use crate::{ModelError, Relay};

/// Something that answers prompts. One call is one attempt: retries and budgets are added around it.
#[async_trait]
pub trait Model: Send + Sync {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// Where it is served. One name at two addresses may be two models.
    fn address(&self) -> &str {
        ""
    }

    /// Its provider's name in OpenTelemetry's conventions.
    fn telemetry_name(&self) -> Option<&'static str> {
        None
    }

    /// Whether it is known to spend no tokens on reasoning before it answers.
    fn answers_at_once(&self) -> bool {
        false
    }

    /// A way to send it an application's own request, with all that a [`Request`] has no place for.
    fn relay(&self) -> Option<Relay<'_>> {
        None
    }
}
