//! What the Supervisor keeps.
