//! The tables of a report, with a column for each side.

use std::cmp::Reverse;

use hivewright_core::evaluation::{Confusion, Figures, PartScore};
use hivewright_core::grader::{Grader, Graders};
use hivewright_core::text::one_line;

use super::document::{Table, percent};

/// With more labels, a grid is too wide to read, and the most common mistakes are listed.
const WIDEST_GRID: usize = 12;
const MISTAKES_LISTED: usize = 10;
const NAME_CHARS: usize = 40;
const OTHER: &str = "(other)";

/// A side's name, and its figures.
pub(super) type Column<'a> = (&'a str, &'a Figures);

fn plain(rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    Table { rows: rows.into_iter().collect(), is_confusion: false }
}

fn row(first: &str, rest: impl IntoIterator<Item = String>) -> Vec<String> {
    [one_line(first, NAME_CHARS)].into_iter().chain(rest).collect()
}

/// Quantities, patterns and commands may repeat from case to case, and are still not labels.
fn reads_no_label(grader: &Grader) -> bool {
    matches!(
        grader,
        Grader::Number { .. } | Grader::Regex { pattern: None } | Grader::Check { command: None }
    )
}

pub(super) fn all(sides: &[Column<'_>], graders: &Graders) -> Vec<Table> {
    let has_labels = !graders.iter().any(|each| reads_no_label(&each.grader));
    let confusions = sides.iter().filter(|_| has_labels).filter_map(|(name, figures)| {
        let corner = if sides.len() > 1 { format!("{name}: expected") } else { "expected".to_owned() };
        Some(confusion(&corner, figures.confusion.as_ref()?))
    });
    let mut tables = vec![
        totals(sides),
        parts("grader", sides, |figures| &figures.graders),
        parts("field", sides, |figures| &figures.fields),
    ];
    tables.extend(confusions);
    tables.retain(|table| table.rows.len() > 1);
    tables
}

fn totals(sides: &[Column<'_>]) -> Table {
    let header = ["score", "95% interval", "failed", "ungraded", "tokens", "cost", "median latency", "p95"];
    let figures = |(name, figures): &Column<'_>| {
        let cells = [
            percent(figures.score),
            format!("{} to {}", percent(figures.low), percent(figures.high)),
            figures.failed.to_string(),
            figures.missing.to_string(),
            figures.tokens.to_string(),
            if figures.cost_usd.0 > 0 { figures.cost_usd.to_string() } else { "-".to_owned() },
            format!("{} ms", figures.latency_ms.median),
            format!("{} ms", figures.latency_ms.p95),
        ];
        row(name, cells)
    };
    let mut table =
        plain([row("side", header.map(str::to_owned))].into_iter().chain(sides.iter().map(figures)));
    if sides.len() == 1 {
        table.rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    table
}

fn parts(kind: &str, sides: &[Column<'_>], of: fn(&Figures) -> &Vec<PartScore>) -> Table {
    let mut named: Vec<&PartScore> = Vec::new();
    for part in sides.iter().flat_map(|(_, figures)| of(figures)) {
        if named.iter().all(|known| known.name != part.name) {
            named.push(part);
        }
    }
    let scores = |part: &PartScore| {
        let score = |(_, figures): &Column<'_>| {
            let own = of(figures).iter().find(|own| own.name == part.name);
            own.map_or("-".to_owned(), |own| percent(own.score))
        };
        row(&part.name, [part.cases.to_string()].into_iter().chain(sides.iter().map(score)))
    };
    let header =
        row(kind, ["cases"].into_iter().chain(sides.iter().map(|(name, _)| *name)).map(str::to_owned));
    plain([header].into_iter().chain(named.into_iter().map(scores)))
}

fn confusion(corner: &str, Confusion { labels, counts }: &Confusion) -> Table {
    let answers =
        Vec::from_iter(labels.iter().map(|label| one_line(label, NAME_CHARS)).chain([OTHER.to_owned()]));
    let rows = labels.iter().zip(counts);
    if labels.len() <= WIDEST_GRID {
        let header = row(&format!("{corner} ↓ answered →"), answers);
        let rows = rows.map(|(label, counts)| row(label, counts.iter().map(usize::to_string)));
        return Table { rows: [header].into_iter().chain(rows).collect(), is_confusion: true };
    }
    let cells = rows.enumerate().flat_map(|(expected, (label, counts))| {
        let wrong = counts.iter().enumerate().filter(move |(given, count)| *given != expected && **count > 0);
        wrong.map(move |(given, count)| (label, given, *count))
    });
    let mut mistakes = Vec::from_iter(cells);
    mistakes.sort_by_key(|(.., count)| Reverse(*count));
    let listed = mistakes.into_iter().take(MISTAKES_LISTED);
    let listed = listed.map(|(label, given, count)| row(label, [answers[given].clone(), count.to_string()]));
    plain([row(corner, ["most often mistaken for", "cases"].map(str::to_owned))].into_iter().chain(listed))
}
