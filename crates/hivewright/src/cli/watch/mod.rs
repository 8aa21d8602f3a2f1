//! `watch`.

use clap::Subcommand;

use super::{Context, Output, Result};

#[derive(Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) async fn run(self, _context: &Context) -> Result<Output> {
        match self {}
    }
}
