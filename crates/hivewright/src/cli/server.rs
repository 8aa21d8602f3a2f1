//! `serve`, `loop` and `token`.

use std::sync::Arc;

use clap::{Args, Subcommand};
use hivewright_colony::unattended::{self, SkillStatus};
use hivewright_core::text::{one_line, word};
use hivewright_store::{NO_REASON, Role, Token};
use serde_json::json;

use super::context::Context;
use super::output::{Output, Result};
use super::reason::Why;
use super::skill::NO_SKILLS;
use super::terminal::{local_time, table};
use crate::{server, tokens};

const SETUP_HELP: &str = "\
To put an application behind it:
  1. Make its prompt a skill:  hivewright skill new NAME --prompt FILE
  2. Make its API key:         hivewright token create app --role approver
  3. Give its OpenAI client the base URL http://127.0.0.1:7420/v1 and the model skill/NAME.
  4. Post {\"score\": 0 to 1} or {\"expected\": TEXT} to /api/v1/tasks/ID/feedback, with each reply's id.
`hivewright loop status` then says what the next improvement waits for.";

#[derive(Args)]
#[command(after_help = SETUP_HELP)]
pub(super) struct Serve {
    /// The address to listen on [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR", env = "HIVEWRIGHT_LISTEN")]
    listen: Option<String>,
}

impl Serve {
    pub(super) async fn run(self, Context { config, store, terminal, .. }: &Context) -> Result<Output> {
        let colony = config.colony(store.clone(), Arc::new(()), terminal.bars())?;
        let address = server::serve(config.clone(), colony, self.listen).await?;
        Ok(Output::new(json!({ "listened": address }), ""))
    }
}

#[derive(Subcommand)]
pub(super) enum Loop {
    /// Show what each skill's next round waits for
    Status,
    /// Stop new rounds, widening and automatic promotion; rollback goes on
    Pause {
        #[command(flatten)]
        why: Why,
    },
    /// Let the loop go on
    Resume,
}

impl Loop {
    pub(super) async fn run(self, Context { config, store, person, .. }: &Context) -> Result<Output> {
        match self {
            Self::Status => {}
            Self::Pause { why: Why { reason } } => store.set_paused(true, person, &reason).await?,
            Self::Resume => store.set_paused(false, person, NO_REASON).await?,
        }
        let status = unattended::status(store, &config.unattended).await?;
        let row = |skill: &SkillStatus| {
            let last = skill
                .last_round
                .as_ref()
                .map(|round| format!("{}: {}", local_time(round.at), one_line(&round.note, 100)));
            [
                skill.skill.clone(),
                skill.waiting_for.clone().unwrap_or_else(|| "nothing".to_owned()),
                last.unwrap_or_default(),
            ]
        };
        let state = if status.paused {
            "The loop is paused; `hivewright loop resume` lets it go on."
        } else {
            "The loop runs while `hivewright serve` does."
        };
        let skills = table(["skill", "waits for", "last round"], status.skills.iter().map(row), NO_SKILLS);
        let weights = status.weights.0.iter().map(|it| {
            [
                word(&it.signal),
                format!("{:.2}", it.weight),
                format!("{:.1} of {:.1}", it.promotions, it.rounds),
            ]
        });
        let weights = table(["signal", "weight", "rounds that ended in a promotion"], weights, "");
        Ok(Output::new(&status, format!("{state}\n\n{skills}\n\n{weights}")))
    }
}

#[derive(Subcommand)]
pub(super) enum Tokens {
    /// Make a token, and show it once
    Create {
        /// The token's name, which the audit log shows
        name: String,
        /// Each role may do more than the one before; an application whose feedback is to be learned from is an approver
        #[arg(long, value_name = "viewer|submitter|approver|admin", value_parser = role)]
        role: Role,
    },
    /// List the tokens
    List,
    /// Stop a token from working
    Revoke {
        /// The token's name
        name: String,
    },
}

fn role(text: &str) -> serde_json::Result<Role> {
    serde_json::from_value(json!(text))
}

impl Tokens {
    pub(super) async fn run(self, Context { config, store, person, .. }: &Context) -> Result<Output> {
        match self {
            Self::Create { name, role } => {
                let made = tokens::create(store, &name, role, person).await?;
                tracing::info!("Keep this token now: only its hash is stored.");
                if (Role::Submitter..config.server.trusted_role).contains(&role) {
                    tracing::info!(
                        "Its feedback counts as evidence, but Worm does not learn from it. For that, give it the \
                         role {}, or set trusted_role = \"{}\" under [server] in hivewright.toml.",
                        word(&config.server.trusted_role),
                        word(&role)
                    );
                }
                Ok(Output::new(&made, &made.token))
            }
            Self::List => {
                let all = store.tokens().await?;
                let row = |token: &Token| {
                    let state = if token.revoked { "revoked" } else { "in use" };
                    [token.name.clone(), word(&token.role), local_time(token.created_at), state.to_owned()]
                };
                let empty = "No tokens yet. Make one with `hivewright token create NAME --role ROLE`.";
                Ok(Output::new(&all, table(["name", "role", "made", ""], all.iter().map(row), empty)))
            }
            Self::Revoke { name } => {
                Ok(Output::new(store.revoke_token(&name, person).await?, format!("{name} is revoked.")))
            }
        }
    }
}
