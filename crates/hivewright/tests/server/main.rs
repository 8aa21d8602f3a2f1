//! `serve`, as applications reach it.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod canary;
mod gateway;
mod harness;
mod limits;
mod notices;
mod peers;
#[path = "../support/mod.rs"]
mod support;
mod together;
mod watch;
mod web;
