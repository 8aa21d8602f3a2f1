//! A strategy: everything that decides how Worm searches, and how Meta revises that.

use hivewright_core::text::checked;
use hivewright_core::{Invalid, invalid};
use serde::{Deserialize, Serialize};

use super::parameters::Parameters;
use super::policy;

const MAX_FILE_BYTES: usize = 16 * 1024;

/// Its JSON is a released format, whose hash names the version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Strategy {
    pub(crate) parameters: Parameters,
    /// Worm's prompt.
    pub(crate) reflect: String,
    /// Meta's prompt, by which this strategy's successor is written.
    pub(crate) revise: String,
    pub(crate) policy: String,
}

impl Strategy {
    pub const FILES: [&str; 4] = ["strategy.toml", "reflect.md", "revise.md", "policy.rhai"];

    /// Reads the texts of [`Self::FILES`], and tries the policy on a sample archive.
    pub fn parse(texts: [&str; 4]) -> Result<Self, Invalid> {
        let strategy = Self::read(texts)?;
        policy::try_out(&strategy.policy)?;
        Ok(strategy)
    }

    fn read(texts: [&str; 4]) -> Result<Self, Invalid> {
        let [parameters, reflect, revise, policy] = std::array::from_fn(|file| {
            let name = Self::FILES[file];
            let text = texts[file];
            if text.len() > MAX_FILE_BYTES {
                return Err(invalid!("{name} has {} bytes; the limit is {MAX_FILE_BYTES}", text.len()));
            }
            checked(name, text)?.ok_or_else(|| invalid!("{name} is empty"))
        });
        let parameters =
            Parameters::parse(&parameters?).map_err(|error| invalid!("strategy.toml: {error}"))?;
        Ok(Self { parameters, reflect: reflect?, revise: revise?, policy: policy? })
    }

    /// The texts of [`Self::FILES`].
    pub fn texts(&self) -> [String; 4] {
        let ended = |text: &String| format!("{text}\n");
        [self.parameters.to_toml(), ended(&self.reflect), ended(&self.revise), ended(&self.policy)]
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }
}

impl Default for Strategy {
    fn default() -> Self {
        Self::read([
            include_str!("../../strategy/strategy.toml"),
            include_str!("../../strategy/reflect.md"),
            include_str!("../../strategy/revise.md"),
            include_str!("../../strategy/policy.rhai"),
        ])
        .expect("the bundled strategy is valid")
    }
}
