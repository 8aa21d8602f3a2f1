//! Students on made-up vectors, so that no encoder is needed.
#![allow(clippy::unwrap_used)]

mod answers;
mod fitting;
mod promise;
mod world;
