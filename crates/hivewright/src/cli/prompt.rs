//! A prompt as people bring it: a file or a string, often written as a template.

use std::path::{Path, PathBuf};

use clap::Args;
use hivewright_core::text::{checked, one_line};
use hivewright_core::{Invalid, invalid, template};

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
        let variables = template::names(&text);
        if !variables.is_empty() {
            let names = one_line(&variables.join(", "), 200);
            tracing::info!(
                "The prompt's variables are filled from columns of the same names, or by --var: {names}"
            );
        }
        Ok(Some(checked("the prompt", &text)?.unwrap_or_default()))
    }
}

pub(super) fn read_file(path: &Path) -> Result<String, Invalid> {
    let name = path.to_string_lossy();
    if !path.exists() && name.contains(char::is_whitespace) {
        let name = one_line(&name, 60);
        return Err(invalid!("there is no file {name:?}; pass the prompt itself with --instructions"));
    }
    files::read_text(path)
}
