//! What a model's name says about it. The name decides, not the provider, as gateways pass settings on.

/// Google's stand-in for the signature of a call that Gemini did not make.
pub(super) const GEMINI_NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// Major and minor.
type Version = (u8, u8);

/// The version that follows `family`, as in `gpt-5.6-sol`.
fn dotted(model: &str, family: &str) -> Option<Version> {
    let model = model.rsplit('/').next().unwrap_or(model);
    // A fine-tuned model is named `ft:BASE:OWNER::ID`.
    let model = model.strip_prefix("ft:").unwrap_or(model);
    let number = model.strip_prefix(family)?.split(['-', ':']).next()?;
    let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
    Some((major.parse().ok()?, minor.parse().unwrap_or(0)))
}

pub(super) fn gpt(model: &str) -> Option<Version> {
    // Azure spells GPT-3.5 as `gpt-35`.
    dotted(model, "gpt-").filter(|&(major, _)| major != 35)
}

pub(super) fn gemini(model: &str) -> Option<Version> {
    dotted(model, "gemini-")
}

/// A preview that has no version counts as the newest.
pub(super) fn claude(model: &str) -> Option<Version> {
    let (_, rest) = model.split_once("claude-")?;
    // A date does not fit a `u8`, so it is not mistaken for a minor version.
    let mut numbers = rest.split(['-', '.', '@', ':']).filter_map(|part| part.parse().ok());
    Some((numbers.next().unwrap_or(u8::MAX), numbers.next().unwrap_or(0)))
}

/// OpenAI's o-series, and GPT-5 onwards.
pub(super) fn is_openai_reasoner(model: &str) -> bool {
    dotted(model, "o").is_some() || gpt(model) >= Some((5, 0))
}

/// From GPT-4o on, but for the small reasoners and those that are made for sound.
pub(super) fn is_openai_with_sight(model: &str) -> bool {
    let is_blind = ["o1-mini", "o3-mini", "audio"].iter().any(|name| model.contains(name));
    !is_blind && (model.contains("gpt-4o") || gpt(model) >= Some((4, 1)) || is_openai_reasoner(model))
}

/// False for models that refuse a temperature, and for Gemini from 3 on, which can loop at a low one.
pub(super) fn takes_temperature(model: &str) -> bool {
    !(is_openai_reasoner(model)
        || claude(model) >= Some((4, 7))
        || gemini(model) >= Some((3, 0))
        || dotted(model, "kimi-k") >= Some((2, 5)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_models_that_refuse_a_temperature_or_loop_on_one_go_without() {
        for model in [
            "o3",
            "ft:o4-mini:acme::a1",
            "gpt-5.1",
            "openai/gpt-5-mini",
            "claude-opus-4-7",
            "claude-sonnet-5",
            "models/gemini-3.1-pro",
            "moonshotai/kimi-k2.6",
        ] {
            assert!(!takes_temperature(model), "{model}");
        }
        for model in [
            "gpt-4o",
            "gpt-4.1",
            "gpt-35-turbo",
            "gpt-oss-20b",
            "olmo-2",
            "claude-sonnet-4-20250514",
            "gemini-2.5-flash",
            "kimi-k2-0905-preview",
        ] {
            assert!(takes_temperature(model), "{model}");
        }
    }
}
