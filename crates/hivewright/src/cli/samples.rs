//! `samples`: the files that the guides work on, for someone who has only the binary.

use std::path::Path;

use hivewright_core::invalid;
use hivewright_core::skill::folder::{File, Files};
use serde_json::json;

use super::output::{Output, Result};
use crate::{bundled, files};

const PROMPT: &str = "Which queue should handle this message: billing, delivery or account?\n";
const TEMPLATE: &str =
    "Pick the queue for a customer's message.\n\nQueues that are open: {{Open}}\nMessage: {{Message}}\n";
/// Enough for a proof, and few enough for the built-in model to be quick.
const MESSAGES_READ: usize = 480;
const QUEUES: [&str; 3] = ["billing", "delivery", "account"];

pub(super) fn write(dir: &Path) -> Result<Output> {
    let messages = bundled::support_messages()?;
    let rows = messages.iter().take(MESSAGES_READ).enumerate().filter_map(|(row, case)| {
        let queue = QUEUES.iter().position(|&queue| case.expected.as_deref() == Some(queue))?;
        // The right queue is always open, and so is one of the others.
        let mut open = QUEUES.to_vec();
        open.remove((queue + 1 + row % 2) % QUEUES.len());
        Some([case.input.text.clone(), QUEUES[queue].to_owned(), open.join(", ")])
    });
    let rows = Vec::from_iter(rows);
    let mut sheet = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut sheet);
    for row in [["Message", "Queue", "Open"].map(String::from)].iter().chain(&rows) {
        writer.write_record(row).map_err(|error| invalid!("cannot write the samples: {error}"))?;
    }
    drop(writer);
    let samples = [("prompt.txt", PROMPT.into()), ("template.txt", TEMPLATE.into()), ("tickets.csv", sheet)];
    let samples = samples.map(|(name, bytes)| (name.to_owned(), File { bytes, executable: false }));
    files::write_folder(dir, &Files::from(samples))?;
    let text = format!(
        "Wrote prompt.txt, template.txt, and tickets.csv with {} messages that a model wrote and labelled. Next:\n\n  \
         cd {}\n  \
         hivewright skill new triage --prompt template.txt\n  \
         hivewright cases import triage tickets.csv --expected Queue\n  \
         hivewright evolve triage --promote",
        rows.len(),
        dir.display()
    );
    Ok(Output::new(json!({ "path": dir.to_string_lossy(), "messages": rows.len() }), text))
}
