//! `serve`, as applications reach it.
#![allow(clippy::unwrap_used)]

mod access;
mod admission;
mod api;
mod canary;
mod choosing;
mod curation;
mod episodes;
mod gateway;
mod harness;
mod limits;
mod media;
mod mock;
mod notices;
mod passthrough;
mod peers;
mod proof;
mod protocols;
mod providers;
mod same_requests;
mod stopping;
mod students;
#[path = "../support/mod.rs"]
mod support;
mod together;
mod variables;
mod watch;
mod web;
mod wire;
