//! Carrying out one step of a plan.

use std::process::Stdio;
use std::time::Duration;

use hivewright_core::text::{clip_middle, one_line};
use tokio::process::Command;

use super::process_group::ProcessGroup;
use crate::runbook::Http;
use crate::settings::secret;
use crate::sources::redact;
use crate::{Plan, Step, Supervisor, run_to_end};

/// What every command gets of this process's environment. Model keys and the database's URL are not among it.
const USUAL_ENV: [&str; 7] = ["PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "KUBECONFIG"];
const MAX_REPLY_BYTES: usize = 4096;
const MAX_TEXT: usize = 600;
/// A shorter value, such as a region, is no secret, and hiding it would garble the output.
const MIN_SECRET: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    Failed,
    /// It began, and was not seen to end.
    Unknown,
}

impl Supervisor {
    /// The text says what happened, without secrets.
    pub(super) async fn execute(&self, step: &Step, plan: &Plan) -> (Outcome, String) {
        let work = async {
            match step {
                Step::Command(words) => command(words, plan).await,
                Step::Http(http) => self.call(http).await,
                Step::Action(name) => {
                    let action = self.actions.iter().find(|action| action.name() == name);
                    let action = action.ok_or_else(|| format!("this program has no action {name:?}"))?;
                    Ok((Outcome::Done, action.run(&plan.parameters).await?))
                }
            }
        };
        let (outcome, text) =
            match tokio::time::timeout(Duration::from_secs(plan.timeout_seconds.into()), work).await {
                Ok(ended) => ended.unwrap_or_else(|why| (Outcome::Failed, why)),
                Err(_) => {
                    (Outcome::Unknown, format!("it was stopped after {} seconds", plan.timeout_seconds))
                }
            };
        let named = match step {
            Step::Http(http) => http.headers_env.values().chain(&http.bearer_env).collect(),
            _ => Vec::from_iter(&plan.env),
        };
        let secrets =
            named.into_iter().filter_map(|name| secret(name).ok()).filter(|value| value.len() >= MIN_SECRET);
        let text = redact(&secrets.fold(text, |text, secret| text.replace(&secret, "[redacted]")));
        (outcome, one_line(&clip_middle(&text.replace(char::is_control, " "), MAX_TEXT), MAX_TEXT * 2))
    }

    async fn call(&self, http: &Http) -> Result<(Outcome, String), String> {
        let method = http.method.parse().map_err(|_| format!("{} is no method", http.method))?;
        let mut request = self.http()?.request(method, &http.url).header("user-agent", "hivewright");
        for (name, value) in &http.headers {
            request = request.header(name, value);
        }
        for (name, variable) in &http.headers_env {
            request = request.header(name, secret(variable)?);
        }
        if let Some(variable) = &http.bearer_env {
            request = request.bearer_auth(secret(variable)?);
        }
        let mut reply = match request.body(http.body.clone().unwrap_or_default()).send().await {
            Ok(reply) => reply,
            Err(error) if error.is_connect() => return Err("the host could not be reached".to_owned()),
            Err(error) if error.is_builder() => return Err("the URL or a header is not valid".to_owned()),
            Err(error) => return Ok((Outcome::Unknown, error.without_url().to_string())),
        };
        let mut body = Vec::new();
        while body.len() < MAX_REPLY_BYTES
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            body.extend(chunk);
        }
        // What a call returns when it works is data, which has no place in the audit log.
        match reply.status() {
            status if status.is_success() => Ok((Outcome::Done, format!("HTTP {status}"))),
            status => Err(format!("HTTP {status} {}", String::from_utf8_lossy(&body))),
        }
    }
}

async fn command(words: &[String], plan: &Plan) -> Result<(Outcome, String), String> {
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;
    let names = USUAL_ENV.into_iter().chain(plan.env.iter().map(String::as_str));
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.envs(plan.kubeconfig.iter().map(|path| ("KUBECONFIG", path)));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (group, mut child) =
        ProcessGroup::start(&mut command).map_err(|error| format!("{program} cannot be started: {error}"))?;
    let ended = run_to_end(&mut child, false).await;
    group.release().await;
    Ok(match ended {
        Ok((status, output)) if status.success() => (Outcome::Done, format!("{status} {output}")),
        Ok((status, output)) if status.code().is_some() => (Outcome::Failed, format!("{status} {output}")),
        Ok((status, output)) => (Outcome::Unknown, format!("{status} {output}")),
        Err(error) => (Outcome::Unknown, error.to_string()),
    })
}
