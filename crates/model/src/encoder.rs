//! What every sentence encoder does, whether it is remote or built in.

use async_trait::async_trait;

use crate::ModelError;

/// Something that turns texts into vectors which are near when the texts mean the same. One call is one attempt.
#[async_trait]
pub trait Encoder: Send + Sync {
    /// Of a text that is longer than the encoder can read, only the beginning counts.
    async fn encode(&self, texts: &[String]) -> Result<Encoded, ModelError>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Encoded {
    /// One for each text, in their order, all of one size and of length 1.
    pub vectors: Vec<Vec<f32>>,
    /// The input tokens that were read.
    pub tokens: u64,
}
