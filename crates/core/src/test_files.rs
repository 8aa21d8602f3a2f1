//! Telling a project's tests from its code, by their names.

use crate::toolkit::Snapshot;

const WORDS: [&str; 7] = ["test", "tests", "spec", "specs", "conftest", "testcases", "testdata"];
const NAMES: [&str; 3] = ["check", "checks", "cases"];

fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.split('.').next().unwrap_or(name);
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    words.any(|word| WORDS.contains(&word.to_lowercase().as_str()))
        || NAMES.contains(&stem)
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

/// The tests among `files`. Where every name looks like a test's, as `primality_test.py` does, none is one.
pub fn among(files: &Snapshot) -> Vec<&str> {
    let tests = Vec::from_iter(files.keys().map(String::as_str).filter(|path| is_test(path)));
    if tests.len() == files.len() { Vec::new() } else { tests }
}
