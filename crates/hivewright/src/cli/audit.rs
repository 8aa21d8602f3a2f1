//! `audit`.

use clap::{Args, Subcommand};
use hivewright_core::text::one_line;
use hivewright_store::{AuditEntry, Verification};

use super::screen::{local_time, table};
use super::{Context, Output, Result};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// How many of the latest entries to show
    #[arg(long, default_value_t = 100)]
    limit: u32,
}

#[derive(Subcommand)]
enum Command {
    /// Check that no entry was edited or removed
    Verify,
}

impl Arguments {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        if let Some(Command::Verify) = self.command {
            return Ok(verified(&context.store.verify_audit().await?));
        }
        let entries = context.store.audit(self.limit).await?;
        Ok(Output::new(&entries, describe(&entries)))
    }
}

pub(super) fn verified(verification: &Verification) -> Output {
    let Verification { entries, head, broken_at, .. } = verification;
    let failure = broken_at
        .map(|seq| format!("the audit log is broken at entry {seq}: it was edited, removed or inserted"));
    let text = if verification.valid {
        format!("All {entries} audit entries are intact. Head: {head}")
    } else {
        String::new()
    };
    Output::new(verification, text).failing(failure)
}

pub(super) fn describe(entries: &[AuditEntry]) -> String {
    let row = |entry: &AuditEntry| {
        let AuditEntry { seq, at, actor, action, subject, reason, .. } = entry.clone();
        [seq.to_string(), local_time(at), actor, action, subject, one_line(&reason, 200)]
    };
    table(["#", "when", "who", "what", "subject", "why"], entries.iter().map(row), "Nothing has changed yet.")
}
