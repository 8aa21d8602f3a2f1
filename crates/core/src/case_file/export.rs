//! Writing a skill's cases to a file that imports as the same cases.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::links::Linked;
use super::own::{self, MARK, VARIABLE_PREFIX};
use super::plan::Columns;
use crate::case::Case;
use crate::media::{self, Format, MediaFile};
use crate::table::{self, MAX_FILE_BYTES, MAX_ROWS, Wanted};
use crate::text::one_line;
use crate::{Digest, Invalid, invalid};

#[derive(Default)]
pub struct Export {
    pub bytes: Vec<u8>,
    /// The files that are to lie beside it, by their paths from its folder.
    pub files: BTreeMap<String, Digest>,
    /// How many cases it holds.
    pub cases: usize,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

/// The format follows the file's extension.
pub fn export(file_name: &str, all: Vec<Case>) -> Result<Export, Invalid> {
    let total = all.len();
    let mut cases = all;
    cases.retain(|case| media::are_numbered(&case.input.files) && !case.input.is_partial());
    let folder = &format!("{file_name}.files");
    let files = cases.iter().flat_map(|case| own::file_paths(case, folder));
    let files = BTreeMap::from_iter(files.map(|(path, digest)| (path, digest.clone())));
    let with_commands = cases.iter_mut().map(remove_commands).filter(|had_any| *had_any).count();
    let extension = file_name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    let bytes = match extension.as_deref() {
        Some("jsonl" | "ndjson") => cases
            .iter()
            .map(|case| format!("{}\n", Value::Object(own::record(case, folder))))
            .collect::<String>()
            .into(),
        Some("csv") => csv(&cases, folder).map_err(|error| invalid!("cannot write {file_name}: {error}"))?,
        _ => return Err(invalid!("cases are exported as .jsonl or .csv; rename {file_name}")),
    };
    let mut warnings = Vec::new();
    if cases.len() < total {
        warnings.push(format!(
            "Left out {} of the cases: a file of cases cannot hold a task's own files.",
            total - cases.len()
        ));
    }
    if with_commands > 0 {
        warnings.push(format!(
            "Left out the commands that check {with_commands} of the cases: a file of cases may not bring commands."
        ));
    }
    if cases.len() > MAX_ROWS || bytes.len() as u64 > MAX_FILE_BYTES {
        let most = MAX_FILE_BYTES >> 20;
        warnings.push(format!("To import it, split it into files of up to {MAX_ROWS} rows and {most} MiB."));
    } else if extension.as_deref() == Some("csv") {
        check_round_trip(file_name, &bytes, &cases, &files).map_err(|cause| {
            invalid!("CSV cannot hold these cases exactly: {cause}; export them as .jsonl")
        })?;
    }
    Ok(Export { bytes, files, cases: cases.len(), warnings })
}

/// Says whether it had any.
fn remove_commands(case: &mut Case) -> bool {
    let graders = case.graders.len();
    case.graders.retain(|grader| !own::runs_command(grader));
    let checks = std::mem::take(&mut case.requirements.checks);
    let hidden_checks = std::mem::take(&mut case.requirements.hidden_checks);
    case.graders.len() < graders || !checks.is_empty() || !hidden_checks.is_empty()
}

/// Texts are cells as they are, and lists and objects are JSON. If all the cases have the same variables, each has a
/// column.
fn csv(cases: &[Case], folder: &str) -> Result<Vec<u8>, csv::Error> {
    let shares_variables =
        cases.windows(2).all(|pair| pair[0].input.variables.keys().eq(pair[1].input.variables.keys()));
    let record = |case: &Case| {
        let mut record = Map::new();
        for (name, value) in own::record(case, folder) {
            match value {
                Value::Object(variables) if name == "variables" && shares_variables => {
                    record.extend(
                        variables
                            .into_iter()
                            .map(|(name, value)| (format!("{VARIABLE_PREFIX}{name}"), value)),
                    );
                }
                value => drop(record.insert(name, value)),
            }
        }
        record
    };
    let mut header: Vec<String> = Vec::new();
    for name in cases
        .iter()
        .flat_map(|case| record(case).into_iter().map(|(name, _)| name))
        .chain(["expected".to_owned()])
    {
        if !header.contains(&name) {
            header.push(name);
        }
    }
    header.sort_by_key(|name| name == MARK);
    let cells = |record: Map<String, Value>| {
        Vec::from_iter(header.iter().map(|name| match record.get(name) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => String::new(),
        }))
    };
    crate::sheet::csv([header.clone()].into_iter().chain(cases.iter().map(record).map(cells)))
}

fn check_round_trip(
    file_name: &str,
    bytes: &[u8],
    cases: &[Case],
    files: &BTreeMap<String, Digest>,
) -> Result<(), Invalid> {
    let beside = |path: &str| {
        let (format, digest) =
            Format::named(path).zip(files.get(path)).ok_or_else(|| invalid!("{path} is lost"))?;
        Ok(Linked::Media(MediaFile { format, digest: digest.clone(), size: 0 }))
    };
    let record = |case: &Case| own::record(case, "");
    let table = table::read(file_name, bytes, &Wanted::new(&["input", "expected"], &[]))?;
    let read = own::read(&table, &Columns::default(), &beside, &|_| Ok(()))?.cases;
    let differs = |(index, case): &(usize, &Case)| read.get(*index).map(record) != Some(record(case));
    match cases.iter().enumerate().find(differs) {
        Some((_, case)) => Err(invalid!(
            "{:?} has text that a sheet would change, such as a lone carriage return",
            one_line(&case.label(), 60)
        )),
        None => Ok(()),
    }
}
