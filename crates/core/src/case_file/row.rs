//! One row as a case.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::links::{Beside, Links};
use super::plan::Plan;
use super::{promptfoo, turns};
use crate::case::Case;
use crate::input::Input;
use crate::table::{self, Column, Row};
use crate::text::checked;
use crate::{Invalid, invalid};

/// What a row gives the model, before the answer is taken from it.
enum Given {
    Text(String),
    Request(Value),
}

/// `None` for a row with nothing in the columns that are read. `answer_row` is the same row, unless the layout keeps
/// answers apart.
pub(super) fn case(
    plan: &Plan,
    row: &Row,
    answer_row: &Row,
    beside: Beside<'_>,
) -> Result<Option<Case>, Invalid> {
    let mut links = Links::new((!plan.layout.is_log).then_some(beside));
    let mut given = given(plan, row, &mut links)?;
    let answers = answers(plan, answer_row, &given)?;
    let mut answers = answers.iter().map(|answer| links.answer(answer)).collect::<Result<Vec<_>, _>>()?;
    if let Given::Request(body) = &mut given {
        if plan.answer.is_none() {
            turns::end_at_learned_reply(body)?;
        }
        // A conversation that ends in its answer must not show it to the model.
        let is_answer =
            |said: &str| plan.answer.is_none() || answers.iter().any(|answer| answer.trim() == said.trim());
        let said = turns::take_answer(body, is_answer)?;
        answers.extend(said.filter(|_| plan.answer.is_none()));
    }
    let mut input = match given {
        Given::Text(text) => Input::from(checked("the input", &text)?.unwrap_or_default()),
        Given::Request(body) => turns::input(body)?,
    };
    for (name, column) in &plan.variables {
        input.variables.insert(name.clone(), links.input(&column.text(row)?)?);
    }
    let graders = promptfoo::graders(&plan.layout, row)?;
    let has_values = input.variables.values().any(|value| !value.trim().is_empty());
    if input.text.is_empty() && !has_values && links.count() == 0 {
        let is_blank = answers.iter().all(|answer| answer.trim().is_empty()) && graders.is_empty();
        return if is_blank { Ok(None) } else { Err(invalid!("the input is empty")) };
    }
    if answers.is_empty() {
        answers.extend(promptfoo::answer(&graders));
    }
    let answers = answers.iter().filter_map(|answer| checked("the expected answer", answer).transpose());
    let mut answers = answers.collect::<Result<Vec<_>, _>>()?.into_iter();
    let mut case = Case {
        input,
        expected: answers.next(),
        alternatives: answers.collect(),
        graders,
        group: group(&plan.groups, row)?,
        ..Case::default()
    };
    links.attach_to(&mut case);
    Ok(Some(Case { input: case.input.checked()?, ..case }))
}

pub(super) fn group(columns: &[Column], row: &Row) -> Result<Option<String>, Invalid> {
    let name = |column: &Column| checked("the group", &column.text(row)?);
    columns.iter().find_map(|column| name(column).transpose()).transpose()
}

/// One column is the text as it is, and several are labelled paragraphs. A column of turns goes before the others.
fn given(plan: &Plan, row: &Row, links: &mut Links<'_>) -> Result<Given, Invalid> {
    let holds_no_object = |whole: &&Column| whole.text(row).is_ok_and(|text| table::members(&text).is_none());
    let whole = plan.spread.as_ref().filter(holds_no_object);
    let columns = whole.map_or(&plan.texts[..], std::slice::from_ref);
    let mut request = None;
    let mut texts: Vec<(&str, String)> = Vec::new();
    for column in columns {
        let text = column.text(row)?;
        match request.is_none().then(|| turns::request(&text)).flatten() {
            Some(body) => request = Some(body),
            // A history with no turns yet.
            None if columns.len() > 1 && text == "[]" => {}
            None => texts.push((column.key(), links.input(&text)?)),
        }
    }
    // A lone file needs no mention.
    if links.count() == 1 {
        let mention = links.mention_of_last();
        texts.retain(|(_, text)| *text != mention);
    }
    let text = match &texts[..] {
        [(_, only)] => only.clone(),
        several => {
            let filled = several.iter().filter(|(_, text)| !text.trim().is_empty());
            Vec::from_iter(filled.map(|(label, text)| format!("{label}: {}", text.trim()))).join("\n\n")
        }
    };
    let Some(mut body) = request else {
        if plan.layout.has_requests && !text.trim().is_empty() {
            return Err(invalid!(
                "its messages are not a list of turns, each with a known role and a content"
            ));
        }
        return Ok(Given::Text(text));
    };
    if let Some(messages) = body["messages"].as_array_mut().filter(|_| !text.trim().is_empty()) {
        messages.push(json!({ "role": "user", "content": text }));
    }
    for column in &plan.layout.request_parts {
        let text = column.text(row)?;
        if !text.trim().is_empty() {
            let json =
                serde_json::from_str(&text).ok().filter(|json: &Value| json.is_array() || json.is_object());
            body[column.name.to_lowercase()] = json.unwrap_or_else(|| text.as_ref().into());
        }
    }
    Ok(Given::Request(body))
}

/// The expected answer, then its alternatives.
fn answers(plan: &Plan, row: &Row, given: &Given) -> Result<Vec<String>, Invalid> {
    let Some(column) = &plan.answer else { return Ok(Vec::new()) };
    let text = column.text(row)?;
    if lists_alternatives(column)
        && let Ok(list) = serde_json::from_str::<Vec<&RawValue>>(&text)
    {
        let mut answers = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for item in list.into_iter().filter(|item| seen.insert(item.get())) {
            answers.push(table::json_cell(item).map_err(Invalid)?);
        }
        return Ok(answers);
    }
    let may_be_reply = plan.layout.has_replies || matches!(given, Given::Request(_));
    match may_be_reply.then(|| turns::reply(&text, plan.layout.is_log)).flatten() {
        Some(reply) => Ok(vec![reply?]),
        None if plan.layout.has_requests && plan.layout.is_log && is_envelope(&text) => {
            Err(invalid!("its response has no message from the assistant"))
        }
        None => Ok(vec![text.into_owned()]),
    }
}

/// Whether a text is an API's response, and not a model's answer that happens to be JSON.
fn is_envelope(text: &str) -> bool {
    let keys = ["choices", "usage", "error", "status_code"];
    table::members(text).is_some_and(|members| members.iter().any(|(key, _)| keys.contains(&key.as_str())))
}

/// OpenAI's evals and SQuAD list the accepted answers. Anywhere else a list may be the answer itself.
fn lists_alternatives(column: &Column) -> bool {
    ["ideal", "answers.text"].iter().any(|name| column.name.eq_ignore_ascii_case(name))
}
