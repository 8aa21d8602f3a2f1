//! A report as Markdown, short enough for a comment on a pull request.

use hivewright_core::evidence::Graded;
use hivewright_core::text::{one_line, word};

use super::document::{Document, Row, percent};

/// GitHub refuses a comment of over 65,536 characters.
const MOST_BYTES: usize = 60_000;
const MOST_ROWS: usize = 100;
const CELL_CHARS: usize = 200;

/// One line that shows as it is written. A word that a forge would turn into a mention, a reference or a link is code.
fn text(said: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '|' => "&#124;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' | '#' | '!' => format!("\\{c}"),
        c if c.is_control() => "\u{FFFD}".to_owned(),
        c => c.to_string(),
    };
    let spell = |word: &str| {
        let escaped = String::from_iter(word.chars().map(escape));
        if word.contains(['@', '#'])
            || word.starts_with(['!', '/'])
            || word.contains("://")
            || word.contains("www.")
        {
            format!(
                "<code>{}</code>",
                escaped.replace(':', "&#58;").replace('.', "&#46;").replace('@', "&#64;")
            )
        } else {
            escaped
        }
    };
    Vec::from_iter(said.split_whitespace().map(spell)).join(" ")
}

fn line(cells: &[String]) -> String {
    format!("| {} |\n", Vec::from_iter(cells.iter().map(|cell| text(cell))).join(" | "))
}

fn header(cells: &[String]) -> String {
    format!("\n{}|{}\n", line(cells), "---|".repeat(cells.len()))
}

fn answer(answer: &Graded) -> [String; 2] {
    let problem = answer.problem.as_ref().map(|problem| format!(" ({})", one_line(problem, CELL_CHARS)));
    let score = answer.score.map_or("-".to_owned(), |score| percent(score.get()));
    [one_line(&answer.output, CELL_CHARS) + &problem.unwrap_or_default(), score]
}

fn cells(Row { case, answers, status }: &Row<'_>) -> Vec<String> {
    let given = [case.label(), case.expected.clone().unwrap_or_default()];
    let given = given.map(|text| one_line(&text, CELL_CHARS));
    [word(status)].into_iter().chain(given).chain(answers.iter().copied().flat_map(answer)).collect()
}

pub(super) fn write(document: &Document<'_>) -> String {
    let mut page = format!("### {}\n\n**{}**\n", text(&document.title), text(&document.headline));
    for note in &document.notes {
        page += &format!("\n- {}\n", text(note));
    }
    let has_room = |page: &str, part: &str| page.len() + part.len() <= MOST_BYTES;
    for (first, rest) in document.tables.iter().filter_map(|table| table.rows.split_first()) {
        let table = header(first) + &String::from_iter(rest.iter().map(|row| line(row)));
        if has_room(&page, &table) {
            page += &table;
        }
    }
    let notable = document.notable();
    if notable.is_empty() {
        return page;
    }
    let names = document.sides.iter().flat_map(|side| [*side, "score"]);
    page +=
        &header(&Vec::from_iter(["case", "input", "expected"].into_iter().chain(names).map(str::to_owned)));
    let mut left = notable.len();
    for row in notable.into_iter().take(MOST_ROWS).map(|row| line(&cells(row))) {
        if !has_room(&page, &row) {
            break;
        }
        page += &row;
        left -= 1;
    }
    if left > 0 {
        page += &format!("\n… and {left} more. A report in any other format has every case.\n");
    }
    page
}
