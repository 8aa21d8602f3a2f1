//! Asking a model which of two answers is better. Models favour a position, so each pair is asked in both orders, and
//! an answer wins only if it wins both times.

use serde_json::json;

use super::ruling::{ask, no_verdict, verdict_and_reason};
use crate::Score;
use crate::chat::Request;

const INSTRUCTIONS: &str = include_str!("pairwise.md");
const SCHEMA: &str = include_str!("pairwise.schema.json");
pub(crate) const FLIPPED: &str = "the judge chose by position, so it is a tie";

/// With `answer` first, and then with it second.
pub fn requests(
    rubric: &str,
    input: &str,
    answer: &str,
    rival: &str,
    max_output_tokens: u32,
) -> [Request; 2] {
    [(answer, rival), (rival, answer)].map(|(first, second)| {
        let material = json!({ "input": input, "first": first, "second": second });
        ask(format!("{INSTRUCTIONS}{rubric}"), &material, SCHEMA, max_output_tokens)
    })
}

pub fn tie() -> Score {
    Score::share(1, 2)
}

/// The score of `answer`, which is 1 for a win, a half for a tie and 0 for a loss, with the reason for a loss.
pub fn read(requests: &[Request; 2], replies: &[String; 2]) -> (Option<Score>, Option<String>) {
    let rulings = [0, 1].map(|order| verdict_and_reason(&requests[order], &replies[order]));
    let is_verdict = |verdict: &str| matches!(verdict, "first" | "second" | "tie");
    if let Some(order) = rulings.iter().position(|(verdict, _)| !is_verdict(verdict)) {
        return (None, Some(no_verdict(&replies[order])));
    }
    let [(as_first, reason), (as_second, _)] = rulings;
    match (as_first.as_str(), as_second.as_str()) {
        ("first", "second") => (Some(Score::ONE), None),
        ("second", "first") => {
            (Some(Score::ZERO), reason.map(|reason| format!("shown first, it lost: {reason}")))
        }
        ("first", "first") | ("second", "second") => (Some(tie()), Some(FLIPPED.to_owned())),
        _ => (Some(tie()), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preference_counts_only_if_it_survives_the_swap() {
        let asked = requests("It is kind.", "Hello", "Hi!", "What?", 100);
        for (verdicts, score) in [
            (["first", "second"], Some(1.0)),
            (["second", "first"], Some(0.0)),
            (["first", "first"], Some(0.5)),
            (["second", "second"], Some(0.5)),
            (["first", "tie"], Some(0.5)),
            (["first", "both"], None),
        ] {
            let replies = verdicts.map(|verdict| json!({ "reason": "So.", "verdict": verdict }).to_string());
            assert_eq!(read(&asked, &replies).0.map(Score::get), score, "{verdicts:?}");
        }
    }
}
