//! Every provider against a mock of its wire format.

#![allow(clippy::unwrap_used)]

mod failures;
mod mock;
mod named;
mod replies;
mod requests;
mod tools;
