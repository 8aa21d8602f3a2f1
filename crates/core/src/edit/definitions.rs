//! Putting a few definitions, such as functions, in place of those of the same names in a program.
//!
//! It goes by indentation and not by a grammar, so it serves any language that is laid out in the usual way.

use std::ops::Range;

use super::indent::{indent, is_blank, joined, reindent};

const STATEMENTS: [&str; 16] = [
    "if", "elif", "else", "for", "while", "with", "try", "except", "catch", "match", "switch", "return",
    "assert", "raise", "await", "print",
];
const IMPORTS: [&str; 5] = ["import ", "from ", "use ", "using ", "#include"];
const CONTAINERS: [&str; 3] = ["class", "impl", "module"];
const COMMENTS: [&str; 5] = ["#", "//", "/*", "*", "--"];
const LONG_QUOTES: [&str; 2] = ["\"\"\"", "'''"];
/// Each is looked for in the whole program.
const MAX_STATEMENTS: usize = 200;

pub(super) fn has_definitions(program: &str) -> bool {
    let lines = Vec::from_iter(program.lines().map(str::to_owned));
    statements(&lines).into_iter().any(|part| has_body(&lines[part]))
}

/// `program` with the definitions in `code`, or `None` if it has none of their names. Imports and helpers that come
/// with them are added. What follows the last, such as an example of its use, is left out.
pub(super) fn merge(program: &str, code: &str) -> Option<String> {
    let mut lines = Vec::from_iter(program.lines().map(str::to_owned));
    let code = Vec::from_iter(code.lines().map(str::to_owned));
    let mut parts = Vec::from_iter(statements(&code).into_iter().map(|part| &code[part]));
    parts.retain(|part| !is_remark(heading(part)));
    match parts.iter().rposition(|part| has_body(part)) {
        Some(last) => parts.truncate(last + 1),
        // Without a function or a class, it is an example unless it only gives constants new values.
        None if parts.iter().all(|part| find(&lines, heading(part)).is_some()) => {}
        None => return None,
    }
    let (first, added) = replace_namesakes(&mut lines, &parts);
    let (imports, helpers): (Vec<_>, Vec<_>) = added.into_iter().partition(|part| is_import(heading(part)));
    let first = first?;
    let depth = indent(&lines[first]).to_owned();
    let spaced = |new: &&[String]| [reindent(new, indent(&new[0]), &depth), vec![String::new()]].concat();
    lines.splice(first..first, helpers.iter().flat_map(spaced));
    let top = place_for_imports(&lines);
    lines.splice(top..top, imports.iter().flat_map(|new| reindent(new, indent(&new[0]), "")));
    Some(joined(&lines, program))
}

/// Returns the first line that it replaced, and the definitions, assignments and imports that `program` lacks.
fn replace_namesakes<'a>(
    program: &mut Vec<String>,
    parts: &[&'a [String]],
) -> (Option<usize>, Vec<&'a [String]>) {
    let mut first = None::<usize>;
    let mut added = Vec::new();
    for new in parts.iter().take(MAX_STATEMENTS) {
        let heading = heading(new).trim();
        let is_wanted = is_definition(heading) || is_assignment(heading) || is_import(heading);
        if let Some(place) = find(program, heading) {
            first = Some(first.map_or(place.start, |first| first.min(place.start)));
            let merged = replacement(&program[place.clone()], new);
            program.splice(place, merged);
        } else if is_wanted && !is_remark(heading) && !program.iter().any(|line| line.trim() == heading) {
            added.push(*new);
        }
    }
    (first, added)
}

/// A class with the members of `new` in place of their namesakes, and its other members after them.
fn with_members(old: &[String], new: &[String]) -> Vec<String> {
    let start = |class: &[String]| (opening(class).unwrap_or(decorators(class)) + 1).min(class.len());
    let mut members = old[start(old)..].to_vec();
    let given = &new[start(new)..];
    let (_, added) =
        replace_namesakes(&mut members, &Vec::from_iter(statements(given).into_iter().map(|it| &given[it])));
    let is_member = |line: &String| !is_blank(line) && indent(line).len() > indent(&old[0]).len();
    let end = members.iter().rposition(is_member).map_or(0, |last| last + 1);
    let depth = members.iter().find(|line| is_member(line)).map(|line| indent(line).to_owned());
    let spaced = |new: &[String]| {
        let own = indent(&new[0]);
        [vec![String::new()], reindent(new, own, depth.as_deref().unwrap_or(own))].concat()
    };
    members.splice(end..end, added.into_iter().flat_map(spaced));
    [&old[..start(old)], &members].concat()
}

/// What takes the place of `old`. Its decorators, its docstring and the members that `new` leaves out all stay.
fn replacement(old: &[String], new: &[String]) -> Vec<String> {
    let mut new = reindent(new, indent(&new[0]), indent(&old[0]));
    if name(heading(old)).split(' ').any(|word| CONTAINERS.contains(&word)) && has_body(old) {
        return with_members(old, &new);
    }
    if let (Some(kept), None) = (docstring(old), docstring(&new)) {
        let at = body_start(&new);
        if let Some(depth) = new.get(at).map(|line| indent(line).to_owned()) {
            new.splice(at..at, reindent(kept, indent(&kept[0]), &depth));
        }
    }
    if decorators(&new) == 0 {
        new.splice(..0, old[..decorators(old)].iter().cloned());
    }
    new
}

/// The lines of the one definition, or outermost assignment, with the name in `wanted`. Of several, it is the one with
/// the very same first line.
fn find(program: &[String], wanted: &str) -> Option<Range<usize>> {
    if !is_definition(wanted) && !is_assignment(wanted) {
        return None;
    }
    let quoted = quoted(program);
    let outermost = program.iter().find(|line| !is_blank(line)).map(|line| indent(line))?;
    let is_same = |at: &usize| {
        let line = &program[*at];
        let is_alike = if is_assignment(line) { indent(line) == outermost } else { is_definition(line) };
        !quoted[*at] && name(line) == name(wanted) && is_alike
    };
    let mut same = Vec::from_iter((0..program.len()).filter(is_same));
    if same.len() > 1 {
        same.retain(|at| program[*at].trim() == wanted.trim());
    }
    let [at] = same[..] else { return None };
    let start = at - program[..at].iter().rev().take_while(|line| is_decorator(line)).count();
    Some(start..end(program, &quoted, at))
}

/// The statements at the depth of the first line, each with its body.
fn statements(lines: &[String]) -> Vec<Range<usize>> {
    let quoted = quoted(lines);
    let mut found = Vec::<Range<usize>>::new();
    let after = |found: &[Range<usize>]| found.last().map_or(0, |last| last.end);
    while let Some(start) = (after(&found)..lines.len()).find(|at| !is_blank(&lines[*at])) {
        let heading = (start + decorators(&lines[start..])).min(lines.len() - 1);
        found.push(start..end(lines, &quoted, heading));
    }
    found
}

/// Where the statement that begins at `start` ends.
fn end(lines: &[String], quoted: &[bool], start: usize) -> usize {
    let depth = indent(&lines[start]).len();
    let goes_on = |at: &usize| {
        let line = &lines[*at];
        let closes = line.trim_start().starts_with([')', ']', '}', '{']) || line.trim() == "end";
        quoted[*at] || is_blank(line) || indent(line).len() > depth || (closes && indent(line).len() == depth)
    };
    // A line that is commented out often stands at the margin.
    let is_comment = |at: &usize| lines[*at].starts_with('#') || lines[*at].starts_with("//");
    let reached = (start + 1..lines.len()).take_while(|at| goes_on(at) || is_comment(at));
    let last = reached.filter(|at| goes_on(at) && !is_blank(&lines[*at])).last();
    last.unwrap_or(start) + 1
}

/// Whether each line begins inside a string of several lines.
fn quoted(lines: &[String]) -> Vec<bool> {
    let mut open = None;
    let step = |line: &String| {
        let was_open = open.is_some();
        let is_odd = |quotes: &&str| line.matches(quotes).count() % 2 == 1;
        open = match open {
            Some(quotes) => Some(quotes).filter(|quotes| !is_odd(quotes)),
            None => LONG_QUOTES.into_iter().find(is_odd),
        };
        was_open
    };
    lines.iter().map(step).collect()
}

/// The words before a line's parameters or value, such as `def area`. A Go method's include its receiver.
fn name(line: &str) -> &str {
    let line = line.trim();
    let from = if line.starts_with("func (") { line.find(')').unwrap_or(0) } else { 0 };
    line[..line[from..].find(['(', '=', ':', '{', ';']).map_or(line.len(), |end| from + end)].trim_end()
}

fn is_definition(line: &str) -> bool {
    let starts_with_word = |(first, _): (&str, &str)| {
        first.chars().all(|c| c.is_alphanumeric() || c == '_') && !STATEMENTS.contains(&first)
    };
    !is_import(line) && name(line).split_once(' ').is_some_and(starts_with_word)
}

fn is_assignment(line: &str) -> bool {
    line.trim_start()[name(line).len()..].trim_start().starts_with('=')
}

/// Whether a statement is a function, a class or the like, and not a value.
fn has_body(statement: &[String]) -> bool {
    let heading = heading(statement);
    is_definition(heading) && (statement.len() > 1 || !is_assignment(heading))
}

fn is_import(line: &str) -> bool {
    IMPORTS.iter().any(|word| line.trim_start().starts_with(word))
}

fn is_remark(line: &str) -> bool {
    !is_import(line) && COMMENTS.iter().chain(&LONG_QUOTES).any(|mark| line.trim_start().starts_with(mark))
}

fn is_decorator(line: &str) -> bool {
    line.trim_start().starts_with('@') || line.trim_start().starts_with("#[")
}

fn decorators(statement: &[String]) -> usize {
    statement.iter().take_while(|line| is_decorator(line)).count()
}

fn heading(statement: &[String]) -> &str {
    statement.get(decorators(statement)).map_or("", String::as_str)
}

/// The line after which its body begins, in a language that marks that.
fn opening(statement: &[String]) -> Option<usize> {
    statement.iter().position(|line| line.trim_end().ends_with([':', '{']))
}

fn body_start(statement: &[String]) -> usize {
    opening(statement).map_or(statement.len(), |opening| opening + 1)
}

fn docstring(definition: &[String]) -> Option<&[String]> {
    let body = &definition[body_start(definition)..];
    let first = &body[statements(body).into_iter().next()?];
    LONG_QUOTES.iter().any(|quotes| first[0].trim_start().starts_with(quotes)).then_some(first)
}

/// After the last import, or else before the first statement that is no remark.
fn place_for_imports(program: &[String]) -> usize {
    let statements = statements(program);
    let last = statements.iter().rfind(|part| is_import(&program[part.start]));
    let is_code = |part: &&Range<usize>| {
        !is_remark(&program[part.start]) && !program[part.start].starts_with("package ")
    };
    last.map(|part| part.end).or_else(|| Some(statements.iter().find(is_code)?.start)).unwrap_or(0)
}
