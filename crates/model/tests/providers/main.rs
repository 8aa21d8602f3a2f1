//! Every provider against a mock of its wire format.

#![allow(clippy::unwrap_used)]

mod application;
mod caching;
mod embeddings;
mod failures;
mod mock;
mod named;
mod quirks;
mod recordings;
mod replies;
mod requests;
mod streams;
mod tools;
mod translation;
