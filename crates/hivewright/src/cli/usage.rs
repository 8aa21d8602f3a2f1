//! Where to begin, and what to type in place of a command line that cannot be read.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use hivewright_model::Provider;

use crate::config::{Config, Role};

pub(super) const GETTING_STARTED: &str = "\
Where to begin:
  See it work, with no key     hivewright demo
  Get files to try it on       hivewright samples
  Test a change to a prompt    hivewright compare OLD NEW --cases FILE
  Improve a prompt             hivewright skill new NAME --prompt FILE
  Answer it locally            hivewright distill NAME
  Turn a goal into files       hivewright run \"GOAL\" --out DIR
  Serve an application         hivewright serve --help
  Watch a cron job             hivewright watch exec --cron \"0 2 * * *\" -- COMMAND";

pub(super) const OWN_MODEL: &str = "\
To use your own model, set HIVEWRIGHT_MODEL to openai/MODEL, anthropic/MODEL, gemini/MODEL or deepseek/MODEL, with
that provider's usual key variable; to ollama/MODEL; or to openai-compatible/MODEL, with HIVEWRIGHT_BASE_URL.";

/// Said before the work begins, since the built-in model takes many minutes to fail at it.
pub(super) fn warn_if_too_small_for_files(config: &Config) {
    if config.models[&Role::Worker].provider == Provider::Local {
        tracing::warn!("the built-in model is slow at making files, and seldom succeeds.\n{OWN_MODEL}");
    }
}

/// clap's own tip goes by spelling alone, and would answer a goal with `audit`.
pub(super) fn with_tip(mut error: clap::Error) -> clap::Error {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.display().to_string()).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_stray_word = error.get(ContextKind::InvalidArg).is_some_and(|it| !it.to_string().starts_with('-'));
    let tip = match (error.kind(), &words[..]) {
        (ErrorKind::InvalidSubcommand, [first, ..]) if first.contains(' ') => {
            "a goal follows `run`: hivewright run \"GOAL\""
        }
        (ErrorKind::UnknownArgument, ["run", ..]) if is_stray_word => {
            "put the goal in quotes, and name a skill with --skill: hivewright run \"GOAL\" --skill NAME"
        }
        (ErrorKind::UnknownArgument, ["skill", "new", ..]) if is_stray_word => {
            "give the prompt as --prompt FILE or --instructions \"TEXT\""
        }
        (ErrorKind::UnknownArgument, ["watch", "exec", ..]) if is_stray_word => {
            "put -- before the command, and quotes around the schedule: --cron \"0 2 * * *\" -- ./backup.sh"
        }
        _ => return error,
    };
    error.remove(ContextKind::SuggestedSubcommand);
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}
