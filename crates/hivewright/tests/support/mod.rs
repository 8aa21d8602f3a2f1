//! What the tests of the command line, of the server and of operations share.

pub(crate) mod json;
pub(crate) mod script;
pub(crate) mod user;
pub(crate) mod wait;
