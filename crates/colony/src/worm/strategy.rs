//! Worm's prompt and parameters, as data.

use hivewright_core::skill::delta::Caps;
use hivewright_core::{Invalid, invalid};
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Strategy {
    pub(super) parameters: Parameters,
    #[serde(skip)]
    pub(super) reflect: String,
    /// Follows `reflect` for a skill with tools.
    #[serde(skip)]
    pub(super) reflect_on_tools: String,
}

/// Each is explained in the bundled `strategy.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Parameters {
    pub(super) study_cases: usize,
    pub(super) study_batches: usize,
    pub(super) enough_failures: usize,
    pub(super) first_rung_cases: usize,
    pub(super) rungs: u8,
    pub(super) nearest_counts: Vec<usize>,
    pub(super) fixed_examples: usize,
    pub(super) reflections: usize,
    added_tokens: usize,
    prompt_tokens: usize,
    pub(super) reflection_tokens: usize,
}

impl Strategy {
    /// Reads the texts of `strategy.toml` and `reflect.md`.
    fn parse(parameters: &str, reflect: &str) -> Result<Self, Invalid> {
        let strategy: Self =
            toml::from_str(parameters).map_err(|error| invalid!("strategy.toml: {error}"))?;
        Ok(Self {
            reflect: reflect.trim().to_owned(),
            reflect_on_tools: include_str!("../../strategy/reflect-on-tools.md").to_owned(),
            ..strategy
        })
    }
}

impl Default for Strategy {
    fn default() -> Self {
        Self::parse(include_str!("../../strategy/strategy.toml"), include_str!("../../strategy/reflect.md"))
            .expect("the bundled strategy is valid")
    }
}

impl Parameters {
    pub(super) fn caps(&self) -> Caps {
        Caps { added: self.added_tokens, total: self.prompt_tokens }
    }

    /// These parameters with smaller samples, if need be, so that a whole search fits in about `cases` graded cases.
    pub(super) fn within(&self, cases: usize) -> Self {
        let variants = self.nearest_counts.len() + 2 * self.reflections + 3;
        // Each rung costs about as much as the first, and the study runs twice: without a constraint and with one.
        let planned = 2 * self.study_cases + self.first_rung_cases * variants * usize::from(self.rungs);
        let scaled = |size: usize| (size.saturating_mul(cases) / planned.max(1)).max(2).min(size);
        Self {
            study_cases: scaled(self.study_cases),
            first_rung_cases: scaled(self.first_rung_cases),
            ..self.clone()
        }
    }
}
