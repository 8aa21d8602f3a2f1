//! The product's messages as a page says them: with its own remedies, and not a terminal's.

use std::sync::LazyLock;

use serde::Deserialize;

/// A sentence is given a capital only if it starts with one of these. Any other word may be a name, such as a file's.
const PLAIN_WORDS: [&str; 16] = [
    "a", "an", "the", "this", "that", "there", "it", "its", "no", "only", "you", "give", "name", "version",
    "feedback", "cannot",
];

#[derive(Default, Deserialize)]
struct Remedies {
    clauses: Vec<(String, String)>,
    phrases: Vec<(String, String)>,
}

static REMEDIES: LazyLock<Remedies> =
    LazyLock::new(|| toml::from_str(include_str!("../../../web/remedies.toml")).unwrap_or_default());

fn clause(text: &str) -> Option<String> {
    let known = REMEDIES.clauses.iter().find(|(part, _)| text.contains(part));
    let text = known.map_or(text, |(_, remedy)| remedy).to_owned();
    let text = REMEDIES.phrases.iter().fold(text, |text, (phrase, words)| text.replace(phrase, words));
    Some(text).filter(|text| !text.is_empty() && !text.contains("`hivewright "))
}

pub(in crate::server) fn for_page(message: &str) -> String {
    let sentence = |text: &str| {
        Some(Vec::from_iter(text.split("; ").filter_map(clause)).join("; ")).filter(|it| !it.is_empty())
    };
    let sentences = Vec::from_iter(message.trim().trim_end_matches('.').split(". ").filter_map(sentence));
    let mut text = if sentences.is_empty() { message.to_owned() } else { sentences.join(". ") };
    if text.split(' ').next().is_some_and(|word| PLAIN_WORDS.contains(&word)) {
        text[..1].make_ascii_uppercase();
    }
    if !text.is_empty() && !text.ends_with(['.', '?', '!']) {
        text.push('.');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_names_its_own_remedies_and_keeps_names_as_they_are() {
        for (message, expected) in [
            (
                "tickets.xlsx has no column \"input\" (found: Message); pass --input Message",
                "tickets.xlsx has no column \"input\" (found: Message); choose the input column Message.",
            ),
            ("there is no task \"x\"; `hivewright task list` shows them", "There is no task \"x\"."),
            (
                "cand_1 is proposed; prove it with `hivewright candidate replay cand_1`, or pass --override REASON",
                "cand_1 is proposed; replay it on held-out cases first.",
            ),
            ("It is no better. If it differs, try --labels-only. Add rows.", "It is no better. Add rows."),
            ("ann rejected it: keep --verbose. It passed.", "ann rejected it: keep --verbose. It passed."),
        ] {
            assert_eq!(for_page(message), expected);
        }
    }
}
