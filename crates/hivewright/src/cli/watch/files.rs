//! `watch inspect`, `watch ingest` and `watch detect`, which read a file.

use std::path::{Path, PathBuf};

use hivewright_core::Invalid;
use hivewright_core::text::{one_line, word};
use hivewright_supervisor::{Detector, Supervisor, detect, sources};
use jiff::Timestamp;
use serde_json::json;

use crate::cli::output::{Output, WatchResult};
use crate::cli::terminal::table;
use crate::files;

#[derive(clap::Args)]
pub(in crate::cli) struct Payload {
    /// github, gitlab, kubernetes, terraform, ansible, openlineage, dbt, alertmanager or event
    format: String,
    /// The file, or - for standard input
    file: PathBuf,
}

#[derive(clap::Args)]
pub(in crate::cli) struct Series {
    /// The file, or - for standard input
    file: PathBuf,
}

fn read(file: &Path) -> Result<Vec<u8>, Invalid> {
    files::read(if file == "-" { Path::new("/dev/stdin") } else { file }, sources::MOST_BYTES as u64)
}

impl Payload {
    pub(super) fn inspect(self) -> WatchResult {
        let events = sources::inspect(&self.format, &read(&self.file)?, Timestamp::now())?;
        let rows = events.iter().map(|event| {
            let risk = event.risk.as_ref().map(word).unwrap_or_default();
            [event.name.clone(), word(&event.state), word(&event.health), risk, one_line(&event.reason, 80)]
        });
        let text = table(
            ["NAME", "STATE", "HEALTH", "RISK", "REASON"],
            rows,
            "The file tells of no work or change.",
        );
        Ok(Output::new(events, text))
    }

    pub(super) async fn ingest(self, supervisor: &Supervisor) -> WatchResult {
        let events = supervisor.receive_admitted(&self.format, &read(&self.file)?).await?;
        Ok(Output::new(json!({ "events": events }), format!("Stored {events} events.")))
    }
}

impl Series {
    pub(super) fn detect(self) -> WatchResult {
        let points = detect::read_series(&files::name_of(&self.file), &read(&self.file)?)?;
        let mut detector = detect::Standard::default();
        let mut rows = Vec::with_capacity(points.len());
        let mut anomalies = Vec::new();
        for point in points {
            let reading = detector.observe(point.at, point.value);
            if reading.anomaly {
                anomalies.push([
                    point.timestamp.clone(),
                    point.value.to_string(),
                    format!("{:.3}", reading.score),
                ]);
            }
            rows.push(
                json!({ "timestamp": point.timestamp, "score": reading.score, "anomaly": reading.anomaly }),
            );
        }
        let count =
            format!("Anomalies: {} in {} rows. --json gives every row's score.", anomalies.len(), rows.len());
        let text = [table(["TIMESTAMP", "VALUE", "SCORE"], anomalies, ""), count].join("\n");
        Ok(Output { json: rows.into(), ..Output::new((), text.trim_start()) })
    }
}
