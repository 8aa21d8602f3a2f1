//! `cases list`.

use std::collections::HashMap;

use hivewright_core::Digest;
use hivewright_core::case::{Case, Split};
use hivewright_core::case_file::Listed;
use hivewright_core::text::{one_line, word};
use serde::Serialize;

use super::context::Context;
use super::output::{Output, Result};
use super::terminal::table;

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    case: Listed,
    split: Split,
}

pub(super) async fn list(context: &Context, skill: &str) -> Result<Output> {
    context.live_version(skill).await?;
    let cases = context.store.cases(skill, None).await?;
    let mut sizes: HashMap<Digest, usize> = HashMap::new();
    for case in &cases {
        *sizes.entry(case.group_id()).or_default() += 1;
    }
    let entry = |case: &Case| {
        let shared = Some(case.group_id()).filter(|group| sizes[group] > 1);
        let group = case.group.clone().or_else(|| shared.map(|group| group.short().to_owned()));
        Entry { case: Listed { group, ..Listed::from(case) }, split: case.split() }
    };
    let entries = Vec::from_iter(cases.iter().map(entry));
    let row = |(case, entry): (&Case, &Entry)| {
        [
            case.id().short().to_owned(),
            word(&entry.split),
            one_line(entry.case.group.as_deref().unwrap_or_default(), 16),
            one_line(case.expected.as_deref().unwrap_or_default(), 30),
            one_line(&case.label(), 60),
        ]
    };
    let empty = format!("No cases yet. Add some with `hivewright cases import {skill} FILE`.");
    let text =
        table(["id", "split", "group", "expected", "input"], cases.iter().zip(&entries).map(row), &empty);
    Ok(Output::new(entries, text))
}
