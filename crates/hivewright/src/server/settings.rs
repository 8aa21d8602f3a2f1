//! `[server]`, `[gateway]`, `[canary]` and `[[webhooks]]` in the settings file.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use hivewright_core::canary::Rule;
use hivewright_store::Role;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) listen: String,
    /// Names that the server is reached by, besides `localhost` and IP addresses.
    pub(crate) allowed_hosts: Vec<String>,
    /// Tasks to run at a time.
    pub(crate) workers: u8,
    /// For each token.
    pub(crate) requests_per_minute: NonZeroU32,
    pub(crate) max_queued_tasks: u64,
    /// For the bodies of all requests under way, and what is made of them.
    pub(crate) request_memory_mb: NonZeroU32,
    /// How long a request's body may stay silent.
    pub(crate) body_timeout_seconds: NonZeroU16,
    /// How long a stop waits for requests and tasks under way.
    pub(crate) grace_seconds: u16,
    /// How long work stays with a process that has gone silent.
    pub(crate) lease_seconds: Option<NonZeroU16>,
    /// The least role whose feedback may enter other users' prompts.
    pub(crate) trusted_role: Role,
    /// Tasks are deleted after this long. Without it they are kept.
    pub(crate) retention_days: Option<NonZeroU16>,
    /// Where the gateway's records wait while the store is out; by default, `journal` in the state folder.
    pub(crate) journal_dir: Option<PathBuf>,
    pub(crate) journal_mb: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7420".to_owned(),
            allowed_hosts: Vec::new(),
            workers: 8,
            requests_per_minute: const { NonZeroU32::new(600_000).expect("it is not zero") },
            max_queued_tasks: 100_000,
            request_memory_mb: const { NonZeroU32::new(1024).expect("it is not zero") },
            body_timeout_seconds: const { NonZeroU16::new(30).expect("it is not zero") },
            grace_seconds: 25,
            lease_seconds: None,
            trusted_role: Role::Approver,
            retention_days: None,
            journal_dir: None,
            journal_mb: const { NonZeroU32::new(256).expect("it is not zero") },
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct GatewaySettings {
    /// The provider that gets the requests which are for no skill.
    pub(crate) passthrough: Option<String>,
    /// Whether requests' images, PDFs and sounds are stored, as they are by default.
    pub(crate) keep_media: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CanarySettings {
    pub(crate) rule: Rule,
    pub(crate) timeout_rate: Option<f64>,
    pub(crate) patience_hours: Option<f64>,
    pub(crate) watch_hours: Option<f64>,
    pub(crate) approval_hours: Option<f64>,
}

/// An address and a secret are named by their variables, since either may be a credential.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Webhook {
    pub(crate) url: Option<String>,
    pub(crate) url_variable: Option<String>,
    pub(crate) secret_variable: Option<String>,
    /// Audit actions, or their beginnings.
    pub(crate) events: Option<Vec<String>>,
}
