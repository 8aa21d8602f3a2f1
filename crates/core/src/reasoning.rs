//! Telling a model's reasoning from its answer, where a server leaves both in one text.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

/// What opens reasoning, and what closes it.
const TAGS: [(&str, &str); 10] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let tags = TAGS.iter().flat_map(|(open, close)| [regex::escape(open), regex::escape(close)]);
    Regex::new(&Vec::from_iter(tags).join("|")).expect("the pattern is valid")
});

#[derive(Debug, PartialEq, Eq)]
pub struct Separated {
    pub reasoning: String,
    pub answer: String,
}

/// `None` where the text has no reasoning in it. A tag inside JSON or backticks is a part of the answer.
pub fn separate(text: &str) -> Option<Separated> {
    let mut thoughts = Vec::new();
    let mut answer = String::new();
    let mut rest = text;
    let mut in_code = false;
    while let Some(tag) = TAG.find(rest) {
        let before = &rest[..tag.start()];
        let after = &rest[tag.end()..];
        if answer.is_empty() && !before.trim().is_empty() && serde_json::from_str::<IgnoredAny>(rest).is_ok()
        {
            break;
        }
        in_code ^= before.matches('`').count() % 2 == 1;
        let close = TAGS.iter().find(|(open, _)| *open == tag.as_str()).map(|(_, close)| *close);
        match close {
            // The chat template opened it. Reasoning may leave a backtick open, so only one just before it counts.
            None if thoughts.is_empty() && answer.is_empty() && !before.ends_with('`') => {
                thoughts.push(before);
                in_code = false;
                rest = after;
            }
            Some(close) if !in_code => {
                let opens_reply = answer.is_empty() && before.trim().is_empty();
                // Reasoning that is never closed was cut off. In mid-answer, such a tag is only mentioned.
                let Some((thought, following)) =
                    after.split_once(close).or(opens_reply.then_some((after, "")))
                else {
                    break;
                };
                answer += if opens_reply { "" } else { before };
                thoughts.push(thought);
                rest = following;
            }
            _ => {
                answer += &rest[..tag.end()];
                rest = after;
            }
        }
    }
    (!thoughts.is_empty()).then(|| Separated {
        reasoning: thoughts.join("\n").trim().to_owned(),
        answer: (answer + rest).trim().to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_set_apart_however_it_is_marked() {
        for (text, reasoning, answer) in [
            ("<think>billing or delivery?</think>delivery", "billing or delivery?", "delivery"),
            ("\n<thinking>a</thinking>\n<think>b</think>\n\nc", "a\nb", "c"),
            ("is it `billing?\n</think>\n\ndelivery", "is it `billing?", "delivery"),
            ("<think>billing, or", "billing, or", ""),
            ("Well. [THINK]hm[/THINK]Yes.", "hm", "Well. Yes."),
            ("<|channel|>analysis<|message|>hm<|channel|>final<|message|>4", "hm", "4"),
            (r#"<think>a</think>{"tag": "<think>b</think>"}"#, "a", r#"{"tag": "<think>b</think>"}"#),
        ] {
            assert_eq!(
                separate(text),
                Some(Separated { reasoning: reasoning.into(), answer: answer.into() })
            );
        }
    }

    #[test]
    fn an_answer_about_the_tags_is_left_alone() {
        for text in [
            " plain ",
            "Remove the <think> tag.",
            "It ends at `</think>`, and </think> is dropped.",
            "```xml\n<thought>a</thought>\n```",
            r#"{"lesson": "Stop at </think>."}"#,
        ] {
            assert_eq!(separate(text), None, "{text}");
        }
    }
}
