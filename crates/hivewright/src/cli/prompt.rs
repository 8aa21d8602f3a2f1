//! A prompt as people bring it: a file or a string, often written as a template.

use std::path::{Path, PathBuf};

use clap::Args;
use hivewright_core::text::{checked, one_line};
use hivewright_core::{Invalid, invalid};

use crate::files;

#[derive(Args)]
#[group(multiple = false)]
pub(super) struct Prompt {
    /// A text file that holds the prompt
    #[arg(long, value_name = "FILE")]
    prompt: Option<PathBuf>,
    /// The prompt itself
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
}

impl Prompt {
    /// `None` where neither flag was given.
    pub(super) fn read(self) -> Result<Option<String>, Invalid> {
        let Some(text) = self.prompt.as_deref().map(read_file).transpose()?.or(self.instructions) else {
            return Ok(None);
        };
        if let Some(name) = placeholder(&text) {
            tracing::warn!(
                "nothing fills in {{{name}}}: the prompt is the system message, and each input follows as the \
                 user's. If it stands for the input, leave it out."
            );
        }
        Ok(Some(checked("the prompt", &text)?.unwrap_or_default()))
    }
}

fn read_file(path: &Path) -> Result<String, Invalid> {
    let name = path.to_string_lossy();
    if !path.exists() && name.contains(char::is_whitespace) {
        let name = one_line(&name, 60);
        return Err(invalid!("there is no file {name:?}; pass the prompt itself with --instructions"));
    }
    files::read_text(path)
}

/// The first name in braces, as in `{input}`, `{{ input }}` or `${input}`.
fn placeholder(text: &str) -> Option<&str> {
    let names = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.trim()));
    names
        .filter(|name| name.len() <= 40 && name.starts_with(char::is_alphabetic))
        .find(|name| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))
}
