//! What the tests of the command line, of the server and of operations share.

pub(crate) mod json;
pub(crate) mod loopback;
#[allow(dead_code, reason = "each kind of test uses some of them")]
pub(crate) mod media;
pub(crate) mod programs;
pub(crate) mod script;
pub(crate) mod topics;
pub(crate) mod user;
pub(crate) mod wait;
