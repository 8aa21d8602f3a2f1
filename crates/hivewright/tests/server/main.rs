//! `serve`, as applications reach it.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod canary;
mod curation;
mod gateway;
mod harness;
mod limits;
mod notices;
mod one_way;
mod peers;
mod proof;
mod providers;
#[path = "../support/mod.rs"]
mod support;
mod together;
mod variables;
mod watch;
mod web;
