//! `--reason`.

use hivewright_store::NO_REASON;

#[derive(clap::Args)]
pub(super) struct Why {
    /// Why, for the audit log
    #[arg(long, default_value = NO_REASON, hide_default_value = true)]
    pub(super) reason: String,
}
