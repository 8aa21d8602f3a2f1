//! Tools that run commands and a skill's scripts in the sandbox.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use hivewright_core::chat::ToolSpec;
use hivewright_core::toolkit::Effect;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tool::{parse, spec};
use crate::{Finished, Sandbox, Tool, ToolError, Workspace};

/// `shell`, which runs any command.
pub fn shell_tool(sandbox: Arc<Sandbox>) -> Arc<dyn Tool> {
    Arc::new(Shell(sandbox))
}

/// `run_script`, which runs only `scripts`, given by their paths in the workspace.
pub fn script_tool(sandbox: Arc<Sandbox>, scripts: Vec<String>) -> Arc<dyn Tool> {
    Arc::new(Scripts { sandbox, paths: scripts })
}

struct Shell(Arc<Sandbox>);

#[async_trait]
impl Tool for Shell {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"command": {"type": "string"}});
        let parameters = json!({"type": "object", "properties": properties, "required": ["command"]});
        spec("shell", "Run a shell command in the workspace.", parameters)
    }

    fn effect(&self) -> Effect {
        effect_of(&self.0)
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            #[serde(alias = "cmd")]
            command: String,
        }
        report(&self.0.run(workspace, &parse::<Arguments>(arguments)?.command).await?)
    }
}

struct Scripts {
    sandbox: Arc<Sandbox>,
    paths: Vec<String>,
}

impl Scripts {
    /// A script goes by its file name, unless another has the same.
    fn name_of<'a>(&self, path: &'a str) -> &'a str {
        let name = Path::new(path).file_name();
        let is_unique = self.paths.iter().filter(|other| Path::new(other).file_name() == name).count() == 1;
        name.and_then(|name| name.to_str()).filter(|_| is_unique).unwrap_or(path)
    }

    fn names(&self) -> Vec<&str> {
        self.paths.iter().map(|path| self.name_of(path)).collect()
    }

    /// A skill's instructions may well spell a script `scripts/x.py`, so the end of its path is enough.
    fn find(&self, script: &str) -> Result<&str, ToolError> {
        let mut found =
            self.paths.iter().filter(|path| !script.is_empty() && Path::new(path).ends_with(script));
        match (found.next(), found.next()) {
            (Some(path), None) => Ok(path),
            _ => Err(ToolError(format!("no script is named {script:?}; use {}", self.names().join(", ")))),
        }
    }
}

#[async_trait]
impl Tool for Scripts {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "script": {"type": "string", "enum": self.names()},
            "args": {"type": "array", "items": {"type": "string"}},
        });
        let parameters = json!({"type": "object", "properties": properties, "required": ["script"]});
        spec("run_script", "Run one of the skill's scripts.", parameters)
    }

    fn effect(&self) -> Effect {
        effect_of(&self.sandbox)
    }

    async fn call(&self, workspace: &Workspace, arguments: Value) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            script: String,
            args: Option<Vec<Value>>,
        }
        let Arguments { script, args } = parse(arguments)?;
        let path = self.find(&script)?;
        let mut words = interpreter(path, &workspace.read(path)?);
        words.push(workspace.path().join(path).display().to_string());
        words.extend(args.into_iter().flatten().flat_map(words_of));
        report(&self.sandbox.run_program(workspace, &words, None).await?)
    }
}

/// Models often write a number where the schema asks for text, or an option and all that follows it as one argument.
fn words_of(argument: Value) -> Vec<String> {
    let Value::String(text) = argument else { return vec![argument.to_string()] };
    let is_option = |word: &str| {
        word.starts_with('-')
            && word.trim_start_matches('-').starts_with(char::is_alphabetic)
            && !word.contains('=')
    };
    let is_joined = text.split_once(' ').is_some_and(|(first, _)| is_option(first));
    is_joined.then(|| shlex::split(&text)).flatten().unwrap_or_else(|| vec![text])
}

/// What goes before a script's path. The `#!` line is read here because archives often lose the executable
/// bit, without which the kernel would not honour it.
fn interpreter(path: &str, script: &[u8]) -> Vec<String> {
    if let Some(rest) = script.strip_prefix(b"#!") {
        let line = String::from_utf8_lossy(rest.split(|byte| *byte == b'\n').next().unwrap_or_default());
        return line.trim().splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect();
    }
    let program = match Path::new(path).extension().and_then(|extension| extension.to_str()) {
        Some("py") => "python3",
        Some("sh") => crate::sandbox::shell(),
        Some("js" | "mjs" | "cjs") => "node",
        Some("rb") => "ruby",
        Some("pl") => "perl",
        _ => return Vec::new(),
    };
    vec![program.to_owned()]
}

fn effect_of(sandbox: &Sandbox) -> Effect {
    if sandbox.is_contained() { Effect::Workspace } else { Effect::OutsideWrite }
}

fn report(finished: &Finished) -> Result<String, ToolError> {
    if finished.succeeded() { Ok(finished.to_string()) } else { Err(ToolError(finished.to_string())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_argument_that_begins_with_an_option_and_goes_on_is_split() {
        assert_eq!(words_of(json!("--name 'A B' -n 2")), ["--name", "A B", "-n", "2"]);
        for whole in ["two words", "- an item", "-5 degrees", "--name=A B"] {
            assert_eq!(words_of(json!(whole)), [whole]);
        }
    }
}
