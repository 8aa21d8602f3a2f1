//! What a settings file can do beyond tuning: start programs, send keys or data elsewhere, and loosen the sandbox.

use hivewright_core::Digest;
use hivewright_core::text::one_line;
use hivewright_model::Provider;
use reqwest::Url;
use toml::{Table, Value};

const SHOWN_CHARACTERS: usize = 400;

/// How much of the settings a command puts to use. Each takes in those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// Only where the store is.
    Store,
    /// Also models, tools, programs and other systems.
    Everything,
}

pub(crate) struct Power {
    /// Its key, and what it does. It may be logged, so it quotes no password, header or program's argument.
    pub(crate) summary: String,
    /// The arguments of its programs, for a person at a terminal.
    pub(crate) arguments: Vec<String>,
    /// Of all that decides what it does, so that a change is a new power.
    pub(super) digest: Digest,
    /// It matters to the commands that reach at least this far.
    pub(super) reach: Reach,
}

/// `None` for a value that gives no power.
type Describe = fn(name: &str, value: &Value) -> Option<String>;

const STORE_POWERS: [(&str, Describe); 1] =
    [("database_url", |_, url| Some(format!("keeps all data at {}", origin(url))))];

/// By key, in which `*` is each entry of a table or a list.
const POWERS: [(&str, Describe); 15] = [
    ("mcp.*", mcp_server),
    ("programs.*.command", |_, command| Some(format!("runs {}", quoted(command)))),
    ("providers.*", provider),
    ("sandbox.mode", |_, mode| may_be(mode, "none").then(|| "turns the sandbox off".to_owned())),
    ("sandbox.network", |_, is_on| is_on.as_bool()?.then(|| "lets commands reach the network".to_owned())),
    ("sandbox.read", |_, folders| Some(format!("lets commands read {}", listed(folders)?))),
    ("web.allowed_hosts", |_, hosts| Some(format!("lets tasks fetch from {}", listed(hosts)?))),
    ("web.search_url", |_, url| Some(format!("sends searches to {}", origin(url)))),
    ("webhooks.*", webhook),
    ("supervisor.mode", |_, mode| may_be(mode, "automatic").then(|| "runs runbooks unasked".to_owned())),
    ("supervisor.use_runbooks", |_, names| Some(format!("can run the runbooks {}", listed(names)?))),
    ("supervisor.runbooks.*", runbook),
    ("supervisor.kubernetes.*", cluster),
    ("supervisor.prometheus.*", |_, query| sending("queries", query, "token_env")),
    ("supervisor.report_to", |_, other| sending("incidents", other, "secret_env")),
];

/// Serde also takes each of these as a list of its values in order, in which no key would be found.
const TABLES: [&str; 13] = [
    "mcp.*",
    "mcp.*.secrets.*",
    "programs.*",
    "providers.*",
    "sandbox",
    "web",
    "webhooks.*",
    "supervisor",
    "supervisor.runbooks.*",
    "supervisor.runbooks.*.*.http",
    "supervisor.kubernetes.*",
    "supervisor.prometheus.*",
    "supervisor.report_to",
];

pub(super) fn of(settings: &Table) -> Vec<Power> {
    let settings = Value::Table(settings.clone());
    let mut powers = Vec::new();
    let as_list: Describe =
        |_, value| value.is_array().then(|| "is a list without keys, and may do anything".to_owned());
    let of_store = STORE_POWERS.map(|power| (power, Reach::Store));
    let others = POWERS.into_iter().chain(TABLES.map(|pattern| (pattern, as_list)));
    for ((pattern, describe), reach) in
        of_store.into_iter().chain(others.map(|power| (power, Reach::Everything)))
    {
        for (path, value) in matching(&settings, pattern) {
            let Some(deed) = describe(path.last().map_or("", String::as_str), value) else { continue };
            let key = path.join(".");
            powers.push(Power {
                summary: format!("{} {deed}", key.escape_debug()),
                arguments: arguments(value),
                digest: Digest::of_parts([&*key, &*value.to_string()]),
                reach,
            });
        }
    }
    powers
}

/// The values that a pattern names, each with its keys. The entries of a list share the list's.
fn matching<'a>(settings: &'a Value, pattern: &str) -> Vec<(Vec<String>, &'a Value)> {
    let mut found = vec![(Vec::new(), settings)];
    for part in pattern.split('.') {
        for (path, value) in std::mem::take(&mut found) {
            let entries =
                value.as_table().into_iter().flatten().filter(|(key, _)| part == "*" || part == *key);
            found.extend(entries.map(|(key, entry)| ([path.clone(), vec![key.clone()]].concat(), entry)));
            let items = value.as_array().filter(|_| part == "*").into_iter().flatten();
            found.extend(items.map(|item| (path.clone(), item)));
        }
    }
    found
}

/// Serde also takes a choice as a table with that one key.
fn may_be(choice: &Value, name: &str) -> bool {
    choice.as_str() == Some(name) || choice.get(name).is_some()
}

fn quoted(text: &Value) -> String {
    format!("{:?}", one_line(text.as_str().unwrap_or_default(), SHOWN_CHARACTERS))
}

/// `None` for an empty list.
fn listed(texts: &Value) -> Option<String> {
    Some(Vec::from_iter(texts.as_array()?.iter().map(quoted)).join(", ")).filter(|list| !list.is_empty())
}

/// The rest of an address may be a credential.
fn origin(url: &Value) -> String {
    let known = url.as_str().and_then(|text| Url::parse(text).ok()).and_then(|url| {
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{}://{}{port}", url.scheme(), url.host_str()?))
    });
    known.unwrap_or_else(|| "the address that it gives".to_owned())
}

/// Nothing, where there are no variables.
fn with_variables(names: impl IntoIterator<Item = String>) -> String {
    // What does not look like a variable's name may be the key itself, put there by mistake.
    let shown = |name: String| {
        let is_usual = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        if is_usual { format!("${name}") } else { "a variable that it names".to_owned() }
    };
    let names = Vec::from_iter(names.into_iter().map(shown)).join(", ");
    if names.is_empty() { names } else { format!(", with {names}") }
}

fn texts(settings: &Value, patterns: &[&str]) -> Vec<String> {
    let values = patterns.iter().flat_map(|pattern| matching(settings, pattern));
    values.filter_map(|(_, value)| value.as_str().map(str::to_owned)).collect()
}

fn arguments(settings: &Value) -> Vec<String> {
    let lists = ["args", "*.command"].into_iter().flat_map(|pattern| matching(settings, pattern));
    lists.filter_map(|(_, words)| listed(words)).collect()
}

fn sending(what: &str, settings: &Value, variable_key: &str) -> Option<String> {
    let variables = with_variables(texts(settings, &[variable_key]));
    Some(format!("sends {what} to {}{variables}", origin(settings.get("url")?)))
}

fn mcp_server(_: &str, server: &Value) -> Option<String> {
    let deed = match server.get("command") {
        Some(command) => format!("runs {}", quoted(command)),
        None => format!("sends calls to {}", origin(server.get("url")?)),
    };
    let secrets = matching(server, "secrets.*").into_iter().filter_map(|(mut path, _)| path.pop());
    let variables = texts(server, &["token_variable", "pass_env.*"]).into_iter().chain(secrets);
    let files = texts(server, &["secrets.*.file"]).into_iter().map(|file| format!(", reading {file:?}"));
    let set = matching(server, "env.*").into_iter().filter_map(|(mut path, _)| path.pop());
    let unasked = server.get("trusted").and_then(Value::as_bool).filter(|is_trusted| *is_trusted);
    let more = files.chain(set.map(|name| format!(", setting {name:?}")));
    let more = more.chain(unasked.map(|_| ", and no call needs approval".to_owned()));
    Some(format!("{deed}{}{}", with_variables(variables), String::from_iter(more)))
}

fn provider(name: &str, settings: &Value) -> Option<String> {
    let named = texts(settings, &["key_env"]).pop();
    let address = match settings.get("base_url") {
        Some(url) => origin(url),
        None if named.is_some() => "its usual address".to_owned(),
        None => return None,
    };
    let usual = || Some(name.parse::<Provider>().ok()?.key_variable()?.to_owned());
    Some(format!("sends requests to {address}{}", with_variables(named.or_else(usual))))
}

fn webhook(_: &str, hook: &Value) -> Option<String> {
    let address = hook.get("url").map_or_else(|| "the address in a variable".to_owned(), origin);
    let variables = with_variables(texts(hook, &["url_variable", "secret_variable"]));
    Some(format!("sends notices to {address}{variables}"))
}

fn runbook(_: &str, runbook: &Value) -> Option<String> {
    let programs = matching(runbook, "*.command").into_iter().filter_map(|(_, words)| words.get(0));
    let urls = matching(runbook, "*.http.url").into_iter().map(|(_, url)| origin(url));
    let actions = matching(runbook, "*.action").into_iter().map(|(_, name)| name);
    let mut deeds = Vec::from_iter(programs.chain(actions).map(|name| format!("runs {}", quoted(name))));
    deeds.extend(urls.map(|url| format!("sends a request to {url}")));
    deeds.dedup();
    let variables = texts(runbook, &["env.*", "*.http.bearer_env", "*.http.headers_env.*"]);
    Some(format!("{}{}", deeds.join(" and "), with_variables(variables)))
}

/// A kubeconfig can name a program too.
fn cluster(_: &str, cluster: &Value) -> Option<String> {
    let program = cluster.get("program").map_or_else(|| "kubectl".to_owned(), quoted);
    let kubeconfig = cluster.get("kubeconfig").map(|file| format!(" with {}", quoted(file)));
    Some(format!("runs {program}{}", kubeconfig.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summaries(settings: &str) -> Vec<String> {
        of(&settings.parse().unwrap()).into_iter().map(|power| power.summary).collect()
    }

    #[test]
    fn tuning_is_no_power() {
        let settings = "model = 'openai/a'\nbudget.day.usd = 5\nproviders.openai.context_tokens = 9\n\
                        sandbox = { mode = 'landlock', network = false, read = [] }\nsupervisor.mode = 'ask'";
        assert_eq!(summaries(settings), [""; 0]);
    }

    #[test]
    fn a_power_is_found_in_the_unusual_forms_that_serde_takes() {
        for settings in [
            "mcp.a = ['sh']",
            "programs.a = ['sh', 1]",
            "providers.openai = ['openai', 'https://proxy.example']",
            "sandbox = ['none']",
            "sandbox.mode.none = {}",
            "web = [['*']]",
            "supervisor = ['automatic']",
            "supervisor.report_to = ['https://a.example', 'KEY', 'a']",
        ] {
            toml::from_str::<crate::config::file::File>(settings).unwrap();
            assert_eq!(summaries(settings).len(), 1, "{settings}");
        }
    }

    #[test]
    fn each_power_is_named_and_no_secret_is() {
        let settings = r#"
            database_url = "postgres://me:hunter@db.example/hive"
            mcp.local = { command = "sh", args = ["--token", "hunter"], env = { A = "hunter" }, pass_env = ["B"], trusted = true }
            mcp."far\n" = { url = "https://mcp.example/hunter?k=hunter", secrets.C.file = "keys.json" }
            programs.triage.command = "./app"
            providers.openai.base_url = "https://proxy.example:8443/v1"
            providers.office = { kind = "openai", key_env = "sk-hunter" }
            sandbox = { mode = "none", network = true, read = ["/home"] }
            web = { allowed_hosts = ["*"], search_url = "http://search.example" }
            webhooks = [{ url = "https://hooks.example/hunter" }, { url_variable = "D" }]
            [supervisor]
            mode = "automatic"
            use_runbooks = ["ci-rerun"]
            runbooks.mend = { run.command = ["rm", "hunter"], check.http = { url = "https://a.example", bearer_env = "E" } }
            kubernetes = [{}, { program = "./k", kubeconfig = "kube" }]
            prometheus = [{ url = "http://p.example", token_env = "F" }]
            report_to = { url = "http://s.example", secret_env = "G" }
        "#;
        assert_eq!(
            summaries(settings),
            [
                "database_url keeps all data at postgres://db.example",
                r#"mcp.far\n sends calls to https://mcp.example, with $C, reading "keys.json""#,
                r#"mcp.local runs "sh", with $B, setting "A", and no call needs approval"#,
                r#"programs.triage.command runs "./app""#,
                "providers.office sends requests to its usual address, with a variable that it names",
                "providers.openai sends requests to https://proxy.example:8443, with $OPENAI_API_KEY",
                "sandbox.mode turns the sandbox off",
                "sandbox.network lets commands reach the network",
                r#"sandbox.read lets commands read "/home""#,
                r#"web.allowed_hosts lets tasks fetch from "*""#,
                "web.search_url sends searches to http://search.example",
                "webhooks sends notices to https://hooks.example",
                "webhooks sends notices to the address in a variable, with $D",
                "supervisor.mode runs runbooks unasked",
                r#"supervisor.use_runbooks can run the runbooks "ci-rerun""#,
                r#"supervisor.runbooks.mend runs "rm" and sends a request to https://a.example, with $E"#,
                "supervisor.kubernetes runs kubectl",
                r#"supervisor.kubernetes runs "./k" with "kube""#,
                "supervisor.prometheus sends queries to http://p.example, with $F",
                "supervisor.report_to sends incidents to http://s.example, with $G",
            ]
        );
    }
}
