//! `skill rename`, `skill archive` and `skill unarchive`.

use clap::Subcommand;

use super::context::Context;
use super::output::{Output, Result};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Give a skill a new name; its versions, cases and history follow it
    Rename {
        /// The skill's name now
        old: String,
        /// Lower-case letters, digits and hyphens
        new: String,
    },
    /// Take a skill out of use, and keep all that is known of it
    Archive {
        /// The skill's name
        name: String,
    },
    /// Put an archived skill back in use
    Unarchive {
        /// The skill's name
        name: String,
    },
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<Output> {
        let library = crate::bundled::library();
        let Context { store, person, .. } = context;
        Ok(match self {
            Self::Rename { old, new } => Output::new(
                library.rename(store, &old, &new, person).await?,
                format!("{old} is now {new}. Tasks and gateway requests that name {old} still reach it."),
            ),
            Self::Archive { name } => Output::new(
                library.archive(store, &name, person).await?,
                format!(
                    "{name} is archived, and takes no new tasks. To undo: hivewright skill unarchive {name}"
                ),
            ),
            Self::Unarchive { name } => {
                Output::new(store.set_archived(&name, false, person).await?, format!("{name} is in use."))
            }
        })
    }
}
