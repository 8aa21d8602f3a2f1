//! Reading the `mcpServers` file of another program, such as Claude Desktop, Cursor or VS Code.

use std::collections::BTreeMap;
use std::path::Path;

use hivewright_core::{Invalid, invalid};
use regex::Captures;
use serde_json::Value;

use super::McpServer;
use super::secrets::{
    REFERENCE, SECRET_NAME, SECRET_VALUE, SecretSource, plain, read_json, referred, variable_name,
};

const LISTS: [&str; 4] = ["/mcpServers", "/servers", "/mcp/servers", "/context_servers"];
const SHORT_PREFIX: usize = 6;

/// Each server that is not disabled, or why it cannot be used. A value that may be a secret is left in the file, which
/// `path` must name wherever the server is started from.
pub fn import_mcp(
    path: &Path,
    bytes: &[u8],
) -> Result<BTreeMap<String, Result<McpServer, Invalid>>, Invalid> {
    let shown = path.display().to_string();
    let document = read_json(&shown, bytes)?;
    let list = LISTS.into_iter().find_map(|list| Some((list, document.pointer(list)?.as_object()?)));
    let (list, servers) =
        list.ok_or_else(|| invalid!("{shown} has no \"mcpServers\" or \"servers\" object"))?;
    let read = |(name, entry): (&String, &Value)| {
        let importer =
            Importer { path, name, pointer: format!("{list}/{}", escaped(name)), secrets: BTreeMap::new() };
        (name.clone(), importer.server(entry))
    };
    Ok(servers.iter().filter(|(_, entry)| entry["disabled"] != true).map(read).collect())
}

fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

struct Importer<'a> {
    path: &'a Path,
    name: &'a str,
    pointer: String,
    secrets: BTreeMap<String, SecretSource>,
}

impl Importer<'_> {
    fn server(mut self, entry: &Value) -> Result<McpServer, Invalid> {
        if entry["type"] == "sse" || entry["transport"] == "sse" {
            return Err(invalid!("it uses the older SSE transport; give its streamable HTTP address"));
        }
        if let Some(key) = ["cwd", "envFile"].into_iter().find(|key| entry[key].is_string()) {
            return Err(invalid!("{key:?} is not supported; use absolute paths and \"env\""));
        }
        let mut server =
            McpServer { command: entry["command"].as_str().map(str::to_owned), ..McpServer::default() };
        if server.command.as_ref().is_some_and(|command| command.contains(" -")) {
            return Err(invalid!("its \"command\" has arguments in it; move them to \"args\""));
        }
        let address = ["url", "serverUrl", "httpUrl"].into_iter().find(|key| entry[key].is_string());
        if server.command.is_some() == address.is_some() {
            return Err(invalid!("it needs either \"command\" or \"url\""));
        }
        server.url = address.map(|key| self.value(&entry[key], key, "url", false));
        let arguments = entry["args"].as_array().map_or(&[][..], Vec::as_slice);
        for (position, argument) in arguments.iter().enumerate() {
            let flag = |at: Option<usize>| arguments.get(at?)?.as_str().filter(|text| text.starts_with('-'));
            let before = flag(position.checked_sub(1)).filter(|flag| !flag.contains('='));
            let own = argument.as_str().and_then(|text| Some(text.split_once('=')?.0));
            let is_secret = own.into_iter().chain(before).any(|flag| SECRET_NAME.is_match(flag));
            let variable = format!("argument_{}", position + 1);
            server.args.push(self.value(argument, &format!("args/{position}"), &variable, is_secret));
        }
        for (key, value) in
            entry["env"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            let value = self.value(value, &format!("env/{}", escaped(key)), key, SECRET_NAME.is_match(key));
            server.env.insert(key.clone(), value);
        }
        for (key, value) in entry["headers"].as_object().into_iter().flatten() {
            let value = self.value(value, &format!("headers/{}", escaped(key)), key, true);
            server.headers.insert(key.clone(), value);
        }
        Ok(McpServer { secrets: self.secrets, ..server })
    }

    /// The value as it is kept: a secret becomes a reference to `variable`, and to its `place` in the entry.
    fn value(&mut self, value: &Value, place: &str, variable: &str, is_secret: bool) -> String {
        let text = plain(value);
        let rest = REFERENCE.replace_all(&text, "");
        // What stands beside a reference, as in `Bearer ${TOKEN}`, is not the secret itself.
        let is_secret =
            is_secret && (rest == text || rest.trim_start_matches("Bearer").trim().len() > SHORT_PREFIX);
        if !is_secret && !SECRET_VALUE.is_match(&rest) {
            let refer = |found: &Captures<'_>| {
                self.secrets.insert(referred(found), SecretSource::default());
                format!("${{{}}}", referred(found))
            };
            return REFERENCE.replace_all(&text, refer).into_owned();
        }
        // Under its own name, a variable of the user's could be handed to the server in its place.
        let name = variable_name(&format!("{}_{variable}", self.name));
        let source = SecretSource {
            file: Some(self.path.to_owned()),
            pointer: Some(format!("{}/{place}", self.pointer)),
        };
        self.secrets.insert(name.clone(), source);
        format!("${{{name}}}")
    }
}
