//! A report as a sheet, with a row for each case.

use hivewright_core::evidence::Graded;
use hivewright_core::sheet;
use hivewright_core::text::word;

use super::document::{Document, Row};

const MEASURES: [&str; 7] = ["output", "score", "problem", "scores", "tokens", "cost_usd", "latency_ms"];

fn measures(answer: &Graded) -> [String; 7] {
    let number = |score: Option<_>| score.map(|score| f64::from(score).to_string()).unwrap_or_default();
    let scores = answer.scores.iter().map(|part| format!("{}: {}", part.name, number(part.score)));
    [
        answer.output.clone(),
        number(answer.score),
        answer.problem.clone().unwrap_or_default(),
        Vec::from_iter(scores).join("; "),
        answer.tokens.to_string(),
        f64::from(answer.cost_usd).to_string(),
        answer.latency_ms.to_string(),
    ]
}

/// The input is all that a judge is shown of it, so with a column of ratings the sheet can check one.
pub(super) fn write(document: &Document<'_>) -> Result<Vec<u8>, csv::Error> {
    let of_side = |side: &&str| match document.sides.len() {
        1 => MEASURES.map(str::to_owned),
        _ => MEASURES.map(|measure| format!("{side}_{measure}")),
    };
    let header =
        ["input", "expected"].map(str::to_owned).into_iter().chain(document.sides.iter().flat_map(of_side));
    let header = header.chain(["status", "id"].map(str::to_owned));
    let cells = |Row { case, answers, status }: &Row<'_>| {
        let given = [case.shown_input(), case.expected.clone().unwrap_or_default()];
        let answers = answers.iter().copied().flat_map(measures);
        Vec::from_iter(given.into_iter().chain(answers).chain([word(status), case.id().to_string()]))
    };
    sheet::csv([header.collect()].into_iter().chain(document.rows.iter().map(cells)))
}
