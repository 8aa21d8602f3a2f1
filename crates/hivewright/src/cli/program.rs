//! `--program`.

use std::num::NonZeroU64;
use std::sync::Arc;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use hivewright_colony::Colony;

use super::context::Context;
use super::output::Result;
use crate::config::ProgramSettings;
use crate::program::UsersProgram;

#[derive(Args)]
pub(super) struct ProgramFlags {
    /// Grade your own program, which reads a case as JSON on stdin, calls the skill as the model skill/NAME, and prints
    /// its answer
    #[arg(long, value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    program: Option<String>,
    /// The most that it may take for one case, apart from waiting for a model [default: 60]
    #[arg(long, value_name = "SECONDS", requires = "program")]
    program_timeout: Option<NonZeroU64>,
}

impl ProgramFlags {
    pub(super) fn are_given(&self) -> bool {
        self.program.is_some()
    }

    pub(super) fn colony(&self, context: &Context) -> Result<Colony> {
        let mut colony = context.colony()?;
        if let Some(command) = self.program.clone() {
            let settings = ProgramSettings { command, timeout_seconds: self.program_timeout };
            colony.programs_mut().for_every_skill = Some(Arc::new(UsersProgram::new(
                settings,
                context.store.clone(),
                context.config.key_variables(),
            )));
        }
        Ok(colony)
    }
}
