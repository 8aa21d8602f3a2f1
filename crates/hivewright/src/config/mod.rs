//! Settings, from flags, the environment, `hivewright.toml` and defaults, in that order.

mod file;
mod powers;
mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use hivewright_colony::{BudgetLimits, Limits, LoopSettings};
use hivewright_core::canary::Policy;
use hivewright_core::gate::{Rules, gain_of_points};
use hivewright_core::{Invalid, Score, invalid};
use hivewright_model::{ModelName, Price, Provider, ProviderName};
use hivewright_store::Actor;
use hivewright_tools::McpServer;
use jiff::SignedDuration;

use self::file::{Calls, FILE_NAME, ProviderSettings, SandboxSettings, WebSettings};
pub(crate) use self::file::{File, ProgramSettings, Role};
pub(crate) use self::powers::{Power, Reach};
use self::trust::Ask;
pub(crate) use self::trust::{Answer, LocalFile};
use crate::server::settings::{GatewaySettings, Webhook};
use crate::{connections, files, server};

const DEFAULT_MODEL: &str = "local/SmolLM2-360M-Instruct";
const DEFAULT_ENCODER: &str = "local/all-MiniLM-L6-v2";
const NO_ENCODER: &str = "none";

/// The flags that every command takes.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Flags {
    /// The model, as PROVIDER/MODEL [default: HIVEWRIGHT_MODEL, or that of the settings, or the built-in one]
    #[arg(long, global = true)]
    model: Option<ModelName>,
    /// The state folder, which holds the store [default: HIVEWRIGHT_HOME, or ~/.hivewright]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The settings file [default: HIVEWRIGHT_CONFIG, or hivewright.toml here or in the state folder]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Ignore a hivewright.toml in the current folder, as HIVEWRIGHT_NO_LOCAL_CONFIG=1 does
    #[arg(long, global = true)]
    no_local_config: bool,
}

impl Flags {
    pub(crate) fn home(&self) -> Result<PathBuf, Invalid> {
        let named = self.home.clone().or(variable("HIVEWRIGHT_HOME")?);
        let home = named.or_else(|| Some(std::env::home_dir()?.join(".hivewright")));
        home.ok_or_else(|| invalid!("there is no home folder; set HIVEWRIGHT_HOME"))
    }

    /// The file that is named, or else the current folder's, or else the state folder's.
    fn settings_file(&self, home: &Path, ask: Ask, reach: Reach) -> Result<Option<(PathBuf, File)>, Invalid> {
        let read = |path: PathBuf| files::read_toml(&path).map(|file| (path, file));
        if let Some(named) = self.config.clone().or(variable("HIVEWRIGHT_CONFIG")?) {
            return read(named).map(Some);
        }
        if !(self.no_local_config || is_switched_on("HIVEWRIGHT_NO_LOCAL_CONFIG")?)
            && let Some(local) = LocalFile::find(home)
            && let Some(file) = local.settings(ask, reach)?
        {
            return Ok(Some((FILE_NAME.into(), file)));
        }
        Some(home.join(FILE_NAME)).filter(|path| path.exists()).map(read).transpose()
    }
}

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) home: PathBuf,
    pub(crate) file: Option<PathBuf>,
    pub(crate) database_url: Option<String>,
    pub(crate) models: BTreeMap<Role, ModelName>,
    /// The roles whose model a flag, a variable or the file names. The others have the built-in one for want of any.
    pub(crate) named_roles: BTreeSet<Role>,
    /// `--model` was given, which in `eval` overrules a skill's own model.
    pub(crate) has_model_flag: bool,
    pub(crate) calls: Calls,
    pub(crate) providers: BTreeMap<ProviderName, ProviderSettings>,
    pub(crate) prices: BTreeMap<ModelName, Price>,
    pub(crate) budgets: BudgetLimits,
    pub(crate) rules: Rules,
    pub(crate) max_pairs: Option<usize>,
    pub(crate) limits: Limits,
    pub(crate) sandbox: SandboxSettings,
    pub(crate) web: WebSettings,
    pub(crate) risky: Vec<String>,
    /// Those of the settings file, and those that `connect` has added.
    pub(crate) mcp: BTreeMap<String, McpServer>,
    /// The names of the first kind.
    pub(crate) configured_mcp: BTreeSet<String>,
    /// By the name of the skill.
    pub(crate) programs: BTreeMap<String, ProgramSettings>,
    pub(crate) fallback: Option<ModelName>,
    /// For new students and pools.
    pub(crate) encoder: Option<ModelName>,
    pub(crate) transcriber: Option<ModelName>,
    pub(crate) server: server::settings::Settings,
    pub(crate) gateway: GatewaySettings,
    pub(crate) canary: Policy,
    pub(crate) unattended: LoopSettings,
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) meta: hivewright_colony::meta::Settings,
    pub(crate) supervisor: hivewright_supervisor::Settings,
}

/// Who is at the keyboard, for the audit log.
pub(crate) fn person() -> Actor {
    let name = ["HIVEWRIGHT_ACTOR", "USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .find_map(|name| variable(name).ok()?);
    Actor::Person(name.unwrap_or_else(|| "local".to_owned()))
}

/// An environment variable. An empty one counts as unset.
pub(crate) fn variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>, Invalid> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    let parse = |value: std::ffi::OsString| value.to_string_lossy().trim().parse();
    value.map(parse).transpose().map_err(|error| invalid!("{name}: {error}"))
}

fn is_switched_on(name: &str) -> Result<bool, Invalid> {
    match variable::<String>(name)?.as_deref() {
        None | Some("0" | "false") => Ok(false),
        Some("1" | "true") => Ok(true),
        Some(other) => Err(invalid!("{name} is 1, true, 0 or false, not {other:?}")),
    }
}

fn share(name: &str, in_file: Option<f64>) -> Result<Option<f64>, Invalid> {
    match variable(name)?.or(in_file) {
        Some(value) if !(0.0..1.0).contains(&value) => {
            Err(invalid!("{name} is a share from 0 to below 1, such as 0.08, not {value}"))
        }
        value => Ok(value),
    }
}

fn hours(name: &str, given: Option<f64>) -> Result<Option<SignedDuration>, Invalid> {
    match given {
        Some(hours) if !(0.0..=100_000.0).contains(&hours) => {
            Err(invalid!("[canary] {name} is from 0 to 100000, not {hours}"))
        }
        hours => Ok(hours.map(|hours| SignedDuration::from_secs_f64(hours * 3600.0))),
    }
}

fn encoder(in_file: Option<String>) -> Result<Option<ModelName>, Invalid> {
    let built_in = cfg!(feature = "local").then(|| DEFAULT_ENCODER.to_owned());
    let name = variable("HIVEWRIGHT_ENCODER")?.or(in_file).or(built_in).filter(|name| name != NO_ENCODER);
    name.map(|name| name.parse().map_err(|error| invalid!("the encoder: {error}"))).transpose()
}

impl File {
    pub(crate) fn rules(&self) -> Result<Rules, Invalid> {
        let usual = Rules::default();
        Ok(Rules {
            improvement: share("APP_SHADOW_IMPROVEMENT_THRESHOLD", self.improvement)?
                .unwrap_or(usual.improvement),
            quality_margin: self.policy()?.quality_drop,
            min_gain: self.replay.min_gain.map(gain_of_points).transpose()?,
            ..usual
        })
    }

    pub(crate) fn policy(&self) -> Result<Policy, Invalid> {
        let usual = Policy::default();
        let canary = self.canary;
        let timeout_rate = canary.timeout_rate.map(Score::try_from).transpose();
        Ok(Policy {
            rule: canary.rule,
            slice: share("APP_CANARY_SLICE_RATIO", self.slice_ratio)?.unwrap_or(usual.slice),
            min_feedback: variable("APP_CANARY_MIN_FEEDBACK_COUNT")?
                .or(self.min_feedback)
                .unwrap_or(usual.min_feedback),
            quality_drop: share("APP_AUTO_ROLLBACK_QUALITY_DROP", self.quality_drop)?
                .unwrap_or(usual.quality_drop),
            error_rise: share("APP_AUTO_ROLLBACK_ERROR_RISE", self.error_rise)?.unwrap_or(usual.error_rise),
            timeout_rate: timeout_rate
                .map_err(|_| invalid!("[canary] timeout_rate is a share from 0 to 1"))?
                .map_or(usual.timeout_rate, Score::get),
            patience: hours("patience_hours", canary.patience_hours)?.unwrap_or(usual.patience),
            watch: hours("watch_hours", canary.watch_hours)?.unwrap_or(usual.watch),
            approval_lifetime: hours("approval_hours", canary.approval_hours)?
                .unwrap_or(usual.approval_lifetime),
        })
    }
}

impl Config {
    /// `ask` is for a file that was merely found in the current folder.
    pub(crate) fn load(flags: Flags, ask: Ask, reach: Reach) -> Result<Self, Invalid> {
        let home = flags.home()?;
        let (path, file) = flags.settings_file(&home, ask, reach)?.unzip();
        let file = file.unwrap_or_default();

        let rules = file.rules()?;
        let canary = file.policy()?;
        let default = flags.model.clone().or(variable("HIVEWRIGHT_MODEL")?).or(file.model);
        let mut models = BTreeMap::new();
        let mut named_roles = BTreeSet::new();
        for role in Role::ALL {
            let flag = flags.model.clone().filter(|_| role == Role::Worker);
            let own = flag.or(variable(&role.variable())?);
            let named = own.or_else(|| file.models.get(&role).cloned()).or_else(|| default.clone());
            named_roles.extend(named.is_some().then_some(role));
            models.insert(role, named.map_or_else(|| DEFAULT_MODEL.parse(), Ok)?);
        }
        let config = Self {
            configured_mcp: file.mcp.keys().cloned().collect(),
            mcp: connections::read(&home)?.into_iter().chain(file.mcp).collect(),
            home,
            file: path,
            database_url: variable("HIVEWRIGHT_DATABASE_URL")?.or(file.database_url),
            models,
            named_roles,
            has_model_flag: flags.model.is_some(),
            calls: file.calls,
            limits: file.worker,
            sandbox: SandboxSettings {
                mode: variable("HIVEWRIGHT_SANDBOX")?.unwrap_or(file.sandbox.mode),
                ..file.sandbox
            },
            web: file.web,
            risky: file.tools.risky,
            programs: file.programs,
            fallback: variable("HIVEWRIGHT_FALLBACK_MODEL")?.or(file.fallback_model),
            encoder: encoder(file.encoder)?,
            transcriber: variable("HIVEWRIGHT_TRANSCRIBER")?.or(file.transcriber),
            server: file.server,
            gateway: file.gateway,
            canary,
            unattended: file.unattended,
            webhooks: file.webhooks,
            meta: file.meta,
            supervisor: file.supervisor,
            providers: file.providers,
            prices: file.prices,
            budgets: file.budget.limits(),
            rules,
            max_pairs: file.replay.max_pairs.map(NonZeroUsize::get),
        };
        config.check_providers().map(|()| config)
    }

    pub(crate) fn kind_of(&self, provider: &ProviderName) -> Result<Provider, Invalid> {
        provider.kind(self.providers.get(provider).and_then(|settings| settings.kind))
    }

    /// The variables that hold a provider's key, built in or named.
    pub(crate) fn key_variables(&self) -> Vec<String> {
        let named = self.providers.values().filter_map(|settings| settings.key_env.clone());
        Provider::ALL.into_iter().filter_map(Provider::key_variable).map(str::to_owned).chain(named).collect()
    }

    /// A misspelt provider is an error at once, and not only when its model is first called.
    fn check_providers(&self) -> Result<(), Invalid> {
        let optional = [&self.fallback, &self.encoder, &self.transcriber].into_iter().flatten();
        let models = self.models.values().chain(optional).chain(self.prices.keys());
        for provider in self.providers.keys().chain(models.map(|model| &model.provider)) {
            self.kind_of(provider)?;
        }
        let is_variable = |name: &String| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        // What stands there may be the key itself, so it is not quoted.
        match self.providers.iter().find(|(_, settings)| !settings.key_env.iter().all(is_variable)) {
            Some((name, _)) => Err(invalid!(
                "key_env under [providers.{name}] takes the name of an environment variable, such as MY_API_KEY"
            )),
            None => Ok(()),
        }
    }
}
