//! The Supervisor: knows the state of workflows, explains what is wrong, and acts only within policy.

pub mod detect;
pub mod event;
pub mod sources;

/// `[supervisor]` in the settings file.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}
