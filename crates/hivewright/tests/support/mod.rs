//! What the tests of the command line, of the server and of operations share.

pub(crate) mod json;
pub(crate) mod script;
#[allow(dead_code, reason = "no test of operations has a student")]
pub(crate) mod topics;
pub(crate) mod user;
pub(crate) mod wait;
