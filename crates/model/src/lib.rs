//! Calling language models: providers, retries, prices and budgets.

mod client;
mod encoder;
mod encoder_client;
mod error;
mod model;
mod name;
mod price;
mod remote;
mod size;
mod span;

pub use client::{CallError, Client, ClientOptions, Ledger};
pub use encoder::{Encoded, Encoder};
pub use encoder_client::{ENCODER_BATCH, EncoderClient};
pub use error::{Fault, ModelError};
pub use model::Model;
pub use name::{ModelName, Provider, ProviderName};
pub use price::{LongContext, Price};
pub use remote::{
    Endpoint, Forwarder, Passthrough, Relay, Relayed, Remainder, Sink, beyond_plain_request, connect,
    connect_encoder, connect_transcriber, json_has_long_cache_mark, usual_media_support,
};
pub use size::{BYTES_A_TOKEN, likely_input_tokens};
