//! Which models take a temperature. The name decides, not the provider, as gateways pass the setting on.

/// OpenAI's o-series, and GPT-5 onwards.
pub(super) fn is_openai_reasoner(model: &str) -> bool {
    let model = model.rsplit('/').next().unwrap_or(model);
    // A fine-tuned model is named `ft:BASE:OWNER::ID`.
    let model = model.strip_prefix("ft:").unwrap_or(model);
    let number_after = |prefix| model.strip_prefix(prefix)?.split(['-', '.', ':']).next()?.parse::<u8>().ok();
    // Azure spells GPT-3.5 as `gpt-35`.
    number_after("o").is_some() || number_after("gpt-").is_some_and(|major| major >= 5 && major != 35)
}

/// Claude refuses a temperature from version 4.7 on, and so do its previews that have no version.
fn is_recent_claude(model: &str) -> bool {
    let Some((_, rest)) = model.split_once("claude-") else { return false };
    // A date does not fit a `u8`, so it is not mistaken for a minor version.
    let mut numbers = rest.split(['-', '.', '@', ':']).filter_map(|part| part.parse::<u8>().ok());
    numbers.next().is_none_or(|major| (major, numbers.next().unwrap_or(0)) >= (4, 7))
}

/// The temperature to send, rounded so that 0.7 does not travel as 0.699999988.
pub(super) fn for_model(model: &str, wanted: f32) -> Option<f64> {
    let refused = is_openai_reasoner(model) || is_recent_claude(model);
    (!refused).then(|| (f64::from(wanted) * 1e4).round() / 1e4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_models_that_refuse_a_temperature_go_without() {
        for model in [
            "o3",
            "ft:o4-mini:acme::a1",
            "gpt-5.1",
            "openai/gpt-5-mini",
            "claude-opus-4-7",
            "claude-sonnet-5",
        ] {
            assert_eq!(for_model(model, 0.7), None, "{model}");
        }
        for model in
            ["gpt-4o", "gpt-4.1", "gpt-35-turbo", "gpt-oss-20b", "olmo-2", "claude-sonnet-4-20250514"]
        {
            assert_eq!(for_model(model, 0.7), Some(0.7), "{model}");
        }
    }
}
