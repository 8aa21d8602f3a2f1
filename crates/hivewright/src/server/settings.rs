//! `[server]`, `[gateway]`, `[canary]` and `[[webhooks]]` in the settings file.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use hivewright_core::canary::Rule;
use hivewright_store::Role;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// The address to listen on. `--listen` and `HIVEWRIGHT_LISTEN` outrank it.
    pub(crate) listen: String,
    /// Names that the server is reached by, besides `localhost` and IP addresses.
    pub(crate) allowed_hosts: Vec<String>,
    /// How many tasks run at a time.
    pub(crate) workers: u8,
    /// The rate allowed to each token, across all servers.
    pub(crate) requests_per_minute: NonZeroU32,
    /// With this many tasks in the queue, new ones are refused.
    pub(crate) max_queued_tasks: u64,
    /// The memory for the bodies of all requests under way, and what is made of them.
    pub(crate) request_memory_mb: NonZeroU32,
    /// How long a request's body may stay silent.
    pub(crate) body_timeout_seconds: NonZeroU16,
    /// How long a stop waits for requests and tasks under way.
    pub(crate) grace_seconds: u16,
    /// How long work stays with a process that has gone silent. Default: `20`.
    pub(crate) lease_seconds: Option<NonZeroU16>,
    /// The least role whose feedback Worm learns from, so that it may enter other users' prompts.
    pub(crate) trusted_role: Role,
    /// Tasks are deleted after this many days. Without it they are kept.
    pub(crate) retention_days: Option<NonZeroU16>,
    /// Where the gateway's records wait while the store is out. Default: `journal` in the state folder.
    pub(crate) journal_dir: Option<PathBuf>,
    /// The most that may wait there.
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
    /// The provider that gets the requests which are for no skill. Without it they are refused.
    pub(crate) passthrough: Option<String>,
    /// Whether requests' images, PDFs and sounds are stored. Default: `true`.
    pub(crate) keep_media: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CanarySettings {
    /// How the evidence is turned into a decision.
    pub(crate) rule: Rule,
    /// The rise in the share of requests that time out which rolls a candidate back. With `threshold`,
    /// it is the share itself. Default: `0.05`.
    pub(crate) timeout_rate: Option<f64>,
    /// How long a canary may stay undecided before a person is asked. Default: `48`.
    pub(crate) patience_hours: Option<f64>,
    /// How long a promoted version can still be rolled back automatically. Default: `24`.
    pub(crate) watch_hours: Option<f64>,
    /// How long a candidate waits for a person's approval. Default: `72`.
    pub(crate) approval_hours: Option<f64>,
}

/// An address and a secret are named by their variables, since either may be a credential.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Webhook {
    /// Where notices are posted. Give this or `url_variable`.
    pub(crate) url: Option<String>,
    /// The environment variable that holds the address, for one that is a credential, as Slack's is.
    pub(crate) url_variable: Option<String>,
    /// The environment variable that holds the secret with which notices are signed.
    pub(crate) secret_variable: Option<String>,
    /// The audit actions to announce, or their beginnings. Default: promotions, rollbacks, requests for approval,
    /// incidents and actions.
    pub(crate) events: Option<Vec<String>>,
}
