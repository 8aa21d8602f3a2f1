//! Which column gives which part of a case: the user's flags decide first, then the skill's variables, then the layout.

use super::advice::{self, flag, missing};
use super::layout::{Layout, Spreading};
use super::promptfoo::is_assertion_column;
use super::reading::Sources;
use super::turns::REQUEST_PARTS;
use crate::table::{Column, Table, is_named};
use crate::{Invalid, invalid};

const MAX_INPUTS: usize = 100;

/// The columns that the user named, each of which may be a dotted path.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Columns {
    pub input: Vec<String>,
    pub expected: Option<String>,
    pub group: Option<String>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) layout: Layout,
    pub(super) texts: Vec<Column>,
    /// The column whose keys `texts` are. Where it holds no object, it is the text itself.
    pub(super) spread: Option<Column>,
    /// By the template's spelling.
    pub(super) variables: Vec<(String, Column)>,
    pub(super) answer: Option<Column>,
    pub(super) groups: Vec<Column>,
    pub(super) notes: Vec<String>,
}

impl Plan {
    /// `names` are the skill's variables.
    pub(super) fn new(
        table: &Table,
        layout: Layout,
        columns: &Columns,
        names: &[&str],
        needs_answer: bool,
    ) -> Result<Self, Invalid> {
        if columns.input.len() > MAX_INPUTS {
            return Err(invalid!("--input is given more than {MAX_INPUTS} times; name fewer columns"));
        }
        let mut plan = Self { layout, ..Self::default() };
        plan.groups = match &columns.group {
            Some(name) => vec![table.find(name)?.ok_or_else(|| missing(table, name, "--group", None))?],
            None => plan.layout.groups.clone(),
        };
        plan.answer = plan.named_answer(table, columns)?;
        for name in &columns.input {
            let column = table.find(name)?.ok_or_else(|| plan.no_input(table, name, columns))?;
            if !plan.texts.iter().any(|earlier| earlier.holds(&column)) {
                plan.texts.push(column);
            }
        }
        if columns.input.is_empty() {
            plan.texts = plan.layout.inputs.clone();
        }
        plan.check_apart(columns)?;
        plan.fill_variables(table, names, columns)?;
        if plan.texts.is_empty() && plan.variables.is_empty() {
            return Err(plan.no_input(table, "input", columns));
        }
        let may_infer = plan.layout.assertions.is_empty() && !plan.layout.has_requests;
        match &columns.expected {
            _ if plan.answer.is_some() => {}
            Some(name) if table.find(name)?.is_none() => return Err(plan.no_answer(table, name)),
            None if may_infer && !plan.variables.is_empty() => plan.infer_answer(table, needs_answer),
            _ => {}
        }
        Ok(plan)
    }

    fn named_answer(&self, table: &Table, columns: &Columns) -> Result<Option<Column>, Invalid> {
        if let Some(name) = &columns.expected {
            return Ok(table.find(name)?.filter(|column| !is_assertion_column(column)));
        }
        match &self.layout.answers[..] {
            [] => table.exactly("expected"),
            [only] => Ok(Some(only.clone())),
            several => advice::named_answer(several).cloned().map(Some).ok_or_else(|| {
                invalid!(
                    "{} is ambiguous: any of {} could be the answer; name it with --expected",
                    table.name,
                    advice::listed(several)
                )
            }),
        }
    }

    fn is_answer(&self, column: &Column) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.is(column))
    }

    /// The model must not be given the answer.
    fn check_apart(&mut self, columns: &Columns) -> Result<(), Invalid> {
        let Some(both) = self.texts.iter().position(|column| self.is_answer(column)) else { return Ok(()) };
        if columns.input.is_empty() && self.texts.len() > 1 {
            self.texts.remove(both);
            return Ok(());
        }
        Err(invalid!(
            "--input and --expected are both the column {:?}; name two columns",
            self.texts[both].name
        ))
    }

    fn fill_variables(&mut self, table: &Table, names: &[&str], columns: &Columns) -> Result<(), Invalid> {
        let spreads = columns.input.is_empty() && self.layout.spreading == Spreading::Always;
        let holds_answer = |column: &Column| self.answer.as_ref().is_some_and(|answer| column.holds(answer));
        let keys = match &self.texts[..] {
            [only] if spreads || holds_answer(only) => table.all_children(only)?,
            [only] if !names.is_empty() && !self.layout.is_log => table.children(only),
            _ => Vec::new(),
        };
        let must_spread = spreads || self.texts.iter().any(holds_answer);
        let given = table.exactly("variables")?.filter(|_| !names.is_empty());
        let given = given.map(|column| table.children(&column)).unwrap_or_default();
        let keyed = self.texts.iter().chain(&keys).chain(&given).map(|column| (column.key(), column));
        let places =
            Vec::from_iter(keyed.chain(self.layout.variables.iter().map(|(key, column)| (&**key, column))));
        for name in names {
            let inside =
                self.texts.iter().map(|text| &*text.name).chain(["vars"]).filter(|_| name.contains('.'));
            let mut paths = inside.map(|parent| format!("{parent}.{name}")).chain([(*name).to_owned()]);
            let found = match places.iter().find(|(key, _)| is_named(key, name)) {
                Some((_, column)) => Some((*column).clone()),
                None => paths.find_map(|path| table.find(&path).transpose()).transpose()?,
            };
            let found =
                found.filter(|column| !self.answer.as_ref().is_some_and(|answer| column.holds(answer)));
            self.variables.extend(found.map(|column| ((*name).to_owned(), column)));
        }
        let fills = |column: &Column| self.variables.iter().any(|(_, variable)| column.holds(variable));
        if !keys.is_empty() && !is_request(&keys) && (must_spread || keys.iter().any(fills)) {
            self.spread = std::mem::replace(&mut self.texts, keys).pop();
            let answer = &self.answer;
            self.texts.retain(|key| !answer.as_ref().is_some_and(|answer| key.holds(answer)));
        }
        let is_filler = |column: &Column| self.variables.iter().any(|(_, variable)| variable.is(column));
        let was_spread = self.spread.is_some();
        self.texts.retain(|column| !(is_filler(column) || was_spread && fills(column)));
        if self.spread.as_ref().is_some_and(is_filler) {
            self.texts.clear();
            self.spread = None;
        }
        Ok(())
    }

    fn infer_answer(&mut self, table: &Table, needs_answer: bool) {
        let unused = self.unused(table);
        // A conversation may end in its own answer.
        let is_needed = needs_answer && self.texts.is_empty();
        self.answer =
            if is_needed { advice::plain_answer(&unused) } else { advice::named_answer(&unused) }.cloned();
        if let Some(answer) = &self.answer {
            self.notes.push(format!(
                "The column {:?} is taken as the expected answer; --expected names another.",
                answer.name
            ));
        }
    }

    pub(super) fn unused(&self, table: &Table) -> Vec<Column> {
        let variables = self.variables.iter().map(|(_, column)| column);
        let layout = self.layout.assertions.iter().chain(&self.layout.request_parts);
        let used = self.texts.iter().chain(variables).chain(&self.answer).chain(&self.groups).chain(layout);
        let used = Vec::from_iter(used);
        table.columns().filter(|column| !used.iter().any(|used| column.holds(used))).collect()
    }

    fn no_input(&self, table: &Table, name: &str, columns: &Columns) -> Invalid {
        let unused = self.unused(table);
        let input = advice::plain_input(&unused).map(|column| flag("--input", column));
        let answer =
            advice::named_answer(&unused).filter(|_| self.answer.is_none() && columns.expected.is_none());
        let answer = answer.map(|column| format!(" {}", flag("--expected", column))).unwrap_or_default();
        missing(table, name, "--input", input.map(|input| input + &answer))
    }

    pub(super) fn no_answer(&self, table: &Table, name: &str) -> Invalid {
        let flags = advice::plain_answer(&self.unused(table)).map(|column| flag("--expected", column));
        missing(table, name, "--expected", flags)
    }

    pub(super) fn sources(&self, table: &Table) -> Sources {
        let name = |column: &Column| column.name.clone();
        Sources {
            input: self.texts.iter().map(name).collect(),
            variables: self
                .variables
                .iter()
                .map(|(variable, column)| (variable.clone(), name(column)))
                .collect(),
            expected: self.answer.iter().chain(&self.layout.assertions).map(name).collect(),
            group: self.groups.iter().map(name).collect(),
            unused: self.unused(table).iter().map(name).collect(),
        }
    }
}

/// Whether these are the keys of a chat request, which is read whole.
fn is_request(keys: &[Column]) -> bool {
    let has = |name: &str| keys.iter().any(|column| column.key() == name);
    let is_part = |column: &Column| column.key() == "messages" || REQUEST_PARTS.contains(&column.key());
    has("messages") && (has("model") || keys.iter().all(is_part))
}
