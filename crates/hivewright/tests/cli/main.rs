//! The binary as users run it, against a scripted model server on loopback.
#![allow(clippy::unwrap_used)]

mod inputs;
mod journey;
mod user;
