//! What tokens cost.

use hivewright_core::{
    Invalid,
    budget::{Spend, Usd},
    chat::Usage,
    invalid,
};
use serde::{Deserialize, Serialize};

/// Dollars per million tokens. The default is free.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Price {
    pub input: f64,
    /// Without it, cached tokens cost as much as the others.
    pub cached_input: Option<f64>,
    pub output: f64,
}

impl Price {
    pub fn cost(&self, usage: Usage) -> Usd {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let millionths = (usage.input_tokens - cached) as f64 * self.input
            + cached as f64 * self.cached_input.unwrap_or(self.input)
            + usage.output_tokens as f64 * self.output;
        Usd((millionths * 1e3).round() as u64)
    }

    /// What one call with this usage takes from a budget.
    pub(crate) fn spend(&self, usage: Usage) -> Spend {
        Spend {
            calls: 1,
            tokens: usage.input_tokens.saturating_add(usage.output_tokens),
            usd: self.cost(usage),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    input: f64,
    cached_input: Option<f64>,
    output: f64,
}

impl TryFrom<Unchecked> for Price {
    type Error = Invalid;

    fn try_from(Unchecked { input, cached_input, output }: Unchecked) -> Result<Self, Invalid> {
        match [input, output].into_iter().chain(cached_input).find(|rate| !rate.is_finite() || *rate < 0.0) {
            Some(rate) => {
                Err(invalid!("{rate} is not a price; give dollars per million tokens, zero or more"))
            }
            None => Ok(Self { input, cached_input, output }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cached_tokens_are_charged_once_at_their_own_rate() {
        let usage =
            Usage { input_tokens: 1000, cached_input_tokens: 400, output_tokens: 10, ..Usage::default() };
        let price = Price { input: 2.0, cached_input: Some(0.5), output: 8.0 };
        assert_eq!(price.cost(usage), Usd(1_480_000));
        assert_eq!(Price { cached_input: None, ..price }.cost(usage), Usd(2_080_000));
    }

    #[test]
    fn a_price_that_would_defeat_a_budget_is_refused() {
        let read = serde_json::from_value::<Price>;
        assert!(read(json!({"input": 1, "output": 0})).is_ok());
        assert!(read(json!({"input": 1})).is_err());
        assert!(read(json!({"input": 1, "output": 2, "cached": 1})).is_err());
        assert!(read(json!({"input": 1, "output": 2, "cached_input": -1})).is_err());
        for input in [f64::NAN, f64::INFINITY] {
            assert!(Price::try_from(Unchecked { input, cached_input: None, output: 1.0 }).is_err());
        }
    }
}
