use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hivewright_core::text::word;
use hivewright_supervisor::sources::{built_in, inspect};
use jiff::SignedDuration;
use regex::{Captures, Regex};

use crate::{now, verdict};

fn ops() -> PathBuf {
    Path::new(&std::env::var_os("HIVEWRIGHT_TEST_DATA").expect("HIVEWRIGHT_TEST_DATA")).join("ops")
}

fn expectations() -> Vec<(&'static str, PathBuf, &'static str)> {
    let lines = include_str!("public-data.txt").lines().filter(|line| line.contains('|'));
    let cells = lines.map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    cells.map(|cells| (cells[0], ops().join(cells[1]), cells[2])).collect()
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(_) if path.ends_with("nab") => Vec::new(),
        Ok(entries) => entries.flatten().flat_map(|entry| files_in(entry.path())).collect(),
        Err(_) => vec![path],
    }
}

fn tally(format: &str, text: &str) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for event in inspect(format, text.as_bytes(), now()).expect("a readable file") {
        let row = format!("{} {}", verdict(&event).split(':').next().unwrap_or_default(), word(&event.risk));
        *counts.entry(row.trim_end().to_owned()).or_default() += 1;
    }
    counts.iter().map(|(row, count)| format!("{count} {row}")).collect::<Vec<_>>().join(", ")
}

#[test]
#[ignore = "reads the public data"]
fn public_data_files_each_give_their_stated_result() {
    let listed: BTreeSet<PathBuf> = expectations().into_iter().map(|(_, path, _)| path).collect();
    assert_eq!(listed, files_in(ops()).into_iter().collect());
    let placeholder = Regex::new(r"@now-(\d+)([mhd])").unwrap();
    let fill = |found: &Captures<'_>| {
        let minutes = BTreeMap::from([("m", 1), ("h", 60), ("d", 24 * 60)])[&found[2]];
        (now() - SignedDuration::from_mins(found[1].parse::<i64>().unwrap() * minutes)).to_string()
    };
    for (format, path, expected) in expectations() {
        let text = fs::read_to_string(&path).unwrap();
        let mut variants =
            vec![placeholder.replace_all(&text, fill).into_owned(), text.replace("expected-", "x-")];
        if path.extension().is_some_and(|extension| extension == "jsonl") {
            variants.push(text.lines().rev().collect::<Vec<_>>().join("\n"));
        }
        for text in variants.iter().chain([&text]) {
            assert_eq!(tally(format, text), expected, "{}", path.display());
        }
    }
}

#[test]
#[ignore = "reads the public data"]
fn public_data_files_are_refused_by_every_other_format() {
    for (format, path, _) in expectations() {
        let bytes = fs::read(&path).unwrap();
        for other in built_in().iter().filter(|other| other.name() != format) {
            assert!(other.read(&bytes, now()).is_err(), "{} as {}", path.display(), other.name());
        }
    }
}
