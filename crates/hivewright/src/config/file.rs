//! The keys of `hivewright.toml`.
//!
//! `docs/reference/settings.md` is made from the doc comments of these fields, and of those of the types that they hold.
//! Where a field is an `Option` that is filled in later, its comment ends with "Default: …".

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use hivewright_colony::{BudgetLimits, Limits, LoopSettings};
use hivewright_core::agent::ToolCalls;
use hivewright_core::budget::Limit;
use hivewright_core::media;
use hivewright_model::{ModelName, Price, Provider, ProviderName};
use hivewright_tools::{McpServer, SandboxMode, SandboxOptions};
use serde::{Deserialize, Serialize};

use crate::server;
use crate::server::settings::{CanarySettings, GatewaySettings, Webhook};

pub(super) const FILE_NAME: &str = "hivewright.toml";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Scout,
    Worker,
    Worm,
    Meta,
    Judge,
}

impl Role {
    pub(crate) const ALL: [Self; 5] = [Self::Scout, Self::Worker, Self::Worm, Self::Meta, Self::Judge];

    /// The environment variable that names its model.
    pub(crate) fn variable(self) -> String {
        format!("HIVEWRIGHT_{}_MODEL", hivewright_core::text::word(&self).to_uppercase())
    }
}

// `database_url` may hold a password, so only the reference's generator can print this.
#[cfg_attr(test, derive(Debug))]
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct File {
    /// The model of every role that has none of its own. Default: the built-in model.
    pub(super) model: Option<ModelName>,
    /// A model for single roles, by the keys `scout`, `worker`, `worm`, `meta` and `judge`.
    pub(super) models: BTreeMap<Role, ModelName>,
    /// The model that takes over in the gateway while a skill's own is down.
    pub(super) fallback_model: Option<ModelName>,
    /// The sentence encoder for new students and pools of examples, as `PROVIDER/MODEL`, or `none`. Default: the
    /// built-in encoder, in a build that has it.
    pub(super) encoder: Option<String>,
    /// The model that turns sound into text, for a model that takes none.
    pub(super) transcriber: Option<ModelName>,
    /// A PostgreSQL database, as `postgres://…`. Default: SQLite, in the state folder.
    pub(super) database_url: Option<String>,
    /// The gain, as a share of the live version's score, or the saving, that makes a candidate worth shipping.
    /// Default: `0.08`.
    #[serde(rename = "APP_SHADOW_IMPROVEMENT_THRESHOLD", alias = "app_shadow_improvement_threshold")]
    pub(super) improvement: Option<f64>,
    /// The loss of quality that rolls a canary back, and that a cheaper version must rule out. Default: `0.03`.
    #[serde(rename = "APP_AUTO_ROLLBACK_QUALITY_DROP", alias = "app_auto_rollback_quality_drop")]
    pub(super) quality_drop: Option<f64>,
    /// The rise in the share of failed requests that rolls a canary back. Default: `0.02`.
    #[serde(rename = "APP_AUTO_ROLLBACK_ERROR_RISE", alias = "app_auto_rollback_error_rise")]
    pub(super) error_rise: Option<f64>,
    /// The share of traffic that a canary starts with. Default: `0.05`.
    #[serde(rename = "APP_CANARY_SLICE_RATIO", alias = "app_canary_slice_ratio")]
    pub(super) slice_ratio: Option<f64>,
    /// The fewest users on a canary's candidate whose ratings can decide anything. Default: `3`.
    #[serde(rename = "APP_CANARY_MIN_FEEDBACK_COUNT", alias = "app_canary_min_feedback_count")]
    pub(super) min_feedback: Option<usize>,
    /// How models are called.
    pub(super) calls: Calls,
    /// Changes a built-in provider, or adds one of your own, whose models are then `NAME/MODEL`.
    pub(super) providers: BTreeMap<ProviderName, ProviderSettings>,
    /// What a model costs, in US dollars for a million tokens. Hivewright ships no prices.
    pub(super) prices: BTreeMap<ModelName, Price>,
    /// Ceilings on what model calls may use.
    pub(super) budget: Budgets,
    /// How a candidate is tested on held-out cases.
    pub(super) replay: ReplayFile,
    /// Caps on a Worker.
    pub(super) worker: Limits,
    /// How a task's commands are confined.
    pub(super) sandbox: SandboxSettings,
    /// The tools that reach the web. Each is off until it is set here.
    pub(super) web: WebSettings,
    /// Rules for all tools.
    pub(super) tools: ToolSettings,
    /// An MCP server, whose tools a skill gets by listing `NAME` in `allowed-tools`.
    pub(super) mcp: BTreeMap<String, McpServer>,
    /// Your own program, inside which the skill `NAME` is graded.
    pub(super) programs: BTreeMap<String, ProgramSettings>,
    /// How `hivewright serve` listens, and how much it takes on.
    pub(super) server: server::settings::Settings,
    /// The routes that applications call in a provider's place.
    pub(super) gateway: GatewaySettings,
    /// How a candidate is tested on live traffic.
    pub(super) canary: CanarySettings,
    /// The evolution loop that a server runs unattended.
    #[serde(rename = "loop")]
    pub(super) unattended: LoopSettings,
    /// An address that a server tells of changes.
    pub(super) webhooks: Vec<Webhook>,
    /// The bounds on Meta, which revises the strategy by which skills are improved.
    pub(super) meta: hivewright_colony::meta::Settings,
    /// The Supervisor, which watches pipelines and scheduled jobs.
    pub(super) supervisor: hivewright_supervisor::Settings,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Calls {
    /// How long a provider may be silent.
    pub(crate) timeout_seconds: NonZeroU64,
    /// How often a call is made again after an outage or a rate limit.
    pub(crate) retries: u32,
    /// The most calls at once to each model. If it is set, it also holds for the gateway's requests. Default: `8`.
    pub(crate) concurrency: Option<NonZeroUsize>,
    /// The longest reply, where a skill sets none. Default: `4096`, or `512` for the built-in model.
    pub(crate) max_output_tokens: Option<NonZeroU32>,
}

impl Default for Calls {
    fn default() -> Self {
        let timeout_seconds = const { NonZeroU64::new(180).expect("it is not zero") };
        Self { timeout_seconds, retries: 3, concurrency: None, max_output_tokens: None }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProviderSettings {
    /// The protocol that it speaks. A built-in provider needs none, and one of your own cannot be `local`.
    pub(crate) kind: Option<Provider>,
    /// Its address. Default: the usual one of its kind.
    pub(crate) base_url: Option<String>,
    /// The environment variable that holds its key. Default: a built-in provider's usual one.
    pub(crate) key_env: Option<String>,
    /// The size of its models' context. Default: `64000` is assumed, and Ollama's grows to fit.
    pub(crate) context_tokens: Option<u32>,
    /// How its models are offered tools.
    pub(crate) tool_calls: ToolCalls,
    /// Set it to `false` for a model that refuses a temperature. Default: `true`.
    pub(crate) send_temperature: Option<bool>,
    /// What its models take beside text. Default: by the provider and the model.
    pub(crate) media: Option<Vec<media::Kind>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProgramSettings {
    /// A shell command that reads a case as JSON on stdin, and prints its answer. It runs outside the sandbox.
    pub(crate) command: String,
    /// The most that it may take for one case, apart from waiting for a model. Default: `60`.
    pub(crate) timeout_seconds: Option<NonZeroU64>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SandboxSettings {
    /// What confines them.
    pub(crate) mode: SandboxMode,
    /// Whether commands may reach the network.
    pub(crate) network: bool,
    /// How long each command may take.
    pub(crate) timeout_seconds: u64,
    /// The memory that each command may take.
    pub(crate) memory_mb: u64,
    /// More folders that commands may read.
    pub(crate) read: Vec<PathBuf>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let SandboxOptions { mode, network, timeout, memory_mb, read, .. } = SandboxOptions::default();
        Self { mode, network, timeout_seconds: timeout.as_secs(), memory_mb, read }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WebSettings {
    /// The hosts that `fetch_url` may reach, such as `example.com`, `*.wikipedia.org` or `localhost:8080`.
    pub(crate) allowed_hosts: Vec<String>,
    /// A SearXNG server, for `web_search`.
    pub(crate) search_url: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolSettings {
    /// The tools whose every call waits for a person's approval.
    pub(super) risky: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Budgets {
    /// For one task, or one request at the gateway.
    task: Limit,
    /// For one round of `evolve`, one `distill` or one `candidate replay`.
    evolution: Limit,
    /// For everything on one store in a UTC day.
    day: Limit,
}

impl Default for Budgets {
    fn default() -> Self {
        Self {
            task: Limit { calls: None, tokens: Some(1_000_000), usd: None },
            evolution: Limit { calls: Some(3000), tokens: Some(10_000_000), usd: None },
            day: Limit { calls: None, tokens: Some(500_000_000), usd: None },
        }
    }
}

impl Budgets {
    /// A budget that sets one ceiling keeps its usual others.
    pub(super) fn limits(&self) -> BudgetLimits {
        let usual = Self::default();
        BudgetLimits {
            task: self.task.or(usual.task),
            evolution: self.evolution.or(usual.evolution),
            day: self.day.or(usual.day),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ReplayFile {
    /// The most held-out cases in one replay. Default: `200`, and up to `1000` while a gain looks likely.
    pub(super) max_pairs: Option<NonZeroUsize>,
    /// The gain that is worth shipping, in points. Default: by `APP_SHADOW_IMPROVEMENT_THRESHOLD`.
    pub(super) min_gain: Option<f64>,
}
