//! The Supervisor in a running server.
