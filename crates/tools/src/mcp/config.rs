//! How the user describes a server.

use std::collections::BTreeMap;
use std::time::Duration;

use hivewright_core::{Invalid, invalid};
use serde::Deserialize;

const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
/// A shorter value, such as `1` or `true`, is a setting, and hiding it would garble the message.
const SHORTEST_SECRET: usize = 8;

/// An `[mcp.NAME]` table in hivewright.toml. It has either a `command` or a `url`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    pass_env: Vec<String>,
    url: Option<String>,
    token_variable: Option<String>,
    pub(super) trusted: bool,
    timeout_seconds: Option<u64>,
}

/// The way to a server, with its variables read. It holds secrets, so it has no `Debug`.
pub(super) enum Route<'a> {
    Stdio { command: &'a str, args: &'a [String], env: Vec<(String, String)> },
    Http { url: &'a str, token: Option<String> },
}

/// Values that are taken out of results and error messages.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    fn among<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        Self(values.into_iter().filter(|value| value.len() >= SHORTEST_SECRET).cloned().collect())
    }

    pub(super) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }
}

impl McpServer {
    pub(super) fn timeout(&self) -> Result<Duration, Invalid> {
        match self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS) {
            0 => Err(invalid!("`timeout_seconds` is 0; give 1 or more")),
            seconds => Ok(Duration::from_secs(seconds)),
        }
    }

    pub(super) fn route(&self) -> Result<(Route<'_>, Secrets), Invalid> {
        let has_process_settings = !(self.args.is_empty() && self.env.is_empty() && self.pass_env.is_empty());
        match (&self.command, &self.url) {
            (Some(_), None) if self.token_variable.is_some() => {
                Err(invalid!("`token_variable` goes with `url`; hand a command its key with `pass_env`"))
            }
            (None, Some(_)) if has_process_settings => {
                Err(invalid!("`args`, `env` and `pass_env` go with `command`; remove them"))
            }
            (Some(command), None) => {
                let passed = self.pass_env.iter().map(|name| Ok((name.clone(), variable("pass_env", name)?)));
                let mut env = passed.collect::<Result<Vec<_>, Invalid>>()?;
                let secrets = Secrets::among(env.iter().map(|(_, value)| value));
                env.extend(self.env.clone());
                Ok((Route::Stdio { command, args: &self.args, env }, secrets))
            }
            (None, Some(url)) => {
                let token = self.token_variable.as_deref().map(token).transpose()?;
                let secrets = Secrets::among(&token);
                Ok((Route::Http { url, token }, secrets))
            }
            _ => Err(invalid!("give either `command` or `url`")),
        }
    }
}

fn token(name: &str) -> Result<String, Invalid> {
    let token = variable("token_variable", name)?.trim().to_owned();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid!("{name} is empty or has spaces or non-ASCII text; set it to the bare token"));
    }
    Ok(token)
}

fn variable(setting: &str, name: &str) -> Result<String, Invalid> {
    std::env::var(name).map_err(|_| {
        // What does not look like a variable's name may be the secret itself, put here by mistake.
        if name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
            invalid!("`{setting}` names {name}, which is not set; export it")
        } else {
            invalid!("`{setting}` names a variable that is not set; give a variable's name, not its value")
        }
    })
}
