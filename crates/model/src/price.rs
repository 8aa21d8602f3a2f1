//! What tokens cost.

use hivewright_core::{
    Invalid,
    budget::{Spend, Usd},
    chat::Usage,
    invalid,
};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::size;

/// What Anthropic asks for keeping a token an hour, as a multiple of the price of input.
const LONG_CACHE_WRITE_FACTOR: f64 = 2.0;

/// Dollars per million tokens. The default is free.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// The rate for the prompt's tokens.
    #[serde(deserialize_with = "rate")]
    pub input: f64,
    /// The rate for tokens that are read from a cache. Default: `input`.
    #[serde(default, deserialize_with = "some_rate")]
    pub cached_input: Option<f64>,
    /// The rate for tokens that are written to a cache. Default: `input`, or 1.25 times that at Anthropic and
    /// OpenAI.
    #[serde(default, deserialize_with = "some_rate")]
    pub cache_write: Option<f64>,
    /// The rate for the reply's tokens.
    #[serde(deserialize_with = "rate")]
    pub output: f64,
    /// The rates for the whole of a call whose prompt is long. Those for the cache rise as that for input does.
    pub long_context: Option<LongContext>,
}

/// The rates for the whole of a call whose prompt is long. Those for the cache rise as that for input does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongContext {
    /// They apply to a prompt of more tokens than this.
    pub above_tokens: u64,
    /// The rate for the prompt's tokens.
    #[serde(deserialize_with = "rate")]
    pub input: f64,
    /// The rate for the reply's tokens.
    #[serde(deserialize_with = "rate")]
    pub output: f64,
}

impl Price {
    pub fn cost(&self, usage: Usage) -> Usd {
        let long = self.long_context.filter(|long| usage.input_tokens > long.above_tokens);
        let (input, output) = long.map_or((self.input, self.output), |long| (long.input, long.output));
        let rise = if self.input > 0.0 { input / self.input } else { 1.0 };
        let rate = |own: Option<f64>| own.map_or(input, |rate| rate * rise);
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let written = usage.cache_write_tokens.min(usage.input_tokens - cached);
        let millionths = (usage.input_tokens - cached - written) as f64 * input
            + cached as f64 * rate(self.cached_input)
            + written as f64 * rate(self.cache_write)
            + usage.output_tokens as f64 * output;
        Usd((millionths * 1e3).round() as u64)
    }

    /// For a call that asks for a cache which lasts an hour.
    pub fn with_long_cache(self) -> Self {
        let least = self.input * LONG_CACHE_WRITE_FACTOR;
        Self { cache_write: Some(self.cache_write.map_or(least, |own| own.max(least))), ..self }
    }

    /// What one call with this usage takes from a budget.
    pub(crate) fn spend(&self, usage: Usage) -> Spend {
        Spend {
            calls: 1,
            tokens: usage.input_tokens.saturating_add(usage.output_tokens),
            usd: self.cost(usage),
        }
    }

    /// What is set aside for a call that can use this much. In money it is the worst case.
    pub(crate) fn reservation(&self, most: Usage) -> Spend {
        let all_written = self.cost(Usage { cache_write_tokens: most.input_tokens, ..most });
        Spend { calls: 1, tokens: size::reserved_tokens(most), usd: self.cost(most).max(all_written) }
    }
}

fn checked(rate: f64) -> Result<f64, Invalid> {
    (rate.is_finite() && rate >= 0.0)
        .then_some(rate)
        .ok_or_else(|| invalid!("{rate} is not a price; give dollars per million tokens, zero or more"))
}

fn rate<'de, D: Deserializer<'de>>(given: D) -> Result<f64, D::Error> {
    checked(f64::deserialize(given)?).map_err(D::Error::custom)
}

fn some_rate<'de, D: Deserializer<'de>>(given: D) -> Result<Option<f64>, D::Error> {
    Option::deserialize(given)?.map(checked).transpose().map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cached_tokens_are_charged_once_at_their_own_rate() {
        let usage =
            Usage { input_tokens: 1000, cached_input_tokens: 400, output_tokens: 10, ..Usage::default() };
        let price = Price { input: 2.0, cached_input: Some(0.5), output: 8.0, ..Price::default() };
        assert_eq!(price.cost(usage), Usd(1_480_000));
        assert_eq!(Price { cached_input: None, ..price }.cost(usage), Usd(2_080_000));
    }

    fn tiered() -> Price {
        let long = json!({"above_tokens": 1000, "input": 4, "output": 12});
        let price =
            json!({"input": 2, "cached_input": 0.5, "cache_write": 2.5, "output": 8, "long_context": long});
        serde_json::from_value(price).unwrap()
    }

    #[test]
    fn cache_writes_have_their_own_rate_and_a_long_prompt_raises_every_rate() {
        let usage = Usage {
            input_tokens: 1000,
            cached_input_tokens: 400,
            cache_write_tokens: 200,
            output_tokens: 10,
        };
        assert_eq!(tiered().cost(usage), Usd((800 + 200 + 500 + 80) * 1000));
        assert_eq!(
            tiered().cost(Usage { input_tokens: 1001, ..usage }),
            Usd((1604 + 400 + 1000 + 120) * 1000)
        );
    }

    #[test]
    fn a_long_prompt_is_reserved_at_its_likely_size_in_tokens_and_at_its_worst_in_money() {
        let reserved = tiered().reservation(Usage { input_tokens: 1_050_000, ..Usage::default() });
        assert!((300_000..320_000).contains(&reserved.tokens), "{reserved:?}");
        assert_eq!(reserved.usd, Usd(1_050_000 * 5 * 1000));
    }

    #[test]
    fn a_price_that_would_defeat_a_budget_is_refused() {
        let read = serde_json::from_value::<Price>;
        assert!(read(json!({"input": 1, "output": 0})).is_ok());
        assert!(read(json!({"input": 1})).is_err());
        assert!(read(json!({"input": 1, "output": 2, "cached": 1})).is_err());
        assert!(read(json!({"input": 1, "output": 2, "cached_input": -1})).is_err());
        for input in [f64::NAN, f64::INFINITY] {
            assert!(checked(input).is_err());
        }
    }
}
