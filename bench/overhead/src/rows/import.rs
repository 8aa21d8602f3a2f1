//! The longest that a request or its feedback waits while another process imports a large file.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use futures::future::try_join_all;
use serde_json::json;

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::http::{Connection, request};
use crate::load::{Chat, Form, INSTRUCTIONS, ensure_recorded, instant_model};
use crate::options::Options;
use crate::words::message;

const CLIENTS: usize = 8;
const BETWEEN_REQUESTS: Duration = Duration::from_millis(100);

/// Rates each reply, until `is_over`. Returns each id, with how long the reply and the rating took.
async fn client(
    hive: &Hive,
    chat: &Chat,
    is_over: impl Fn() -> bool,
) -> Result<Vec<(String, [Duration; 2])>> {
    let mut connection = Connection::open(chat.address).await?;
    let mut served = Vec::new();
    while !is_over() {
        let sent = Instant::now();
        let id = chat.send(&mut connection).await?;
        let answered = Instant::now();
        let rating =
            request(&format!("/api/v1/tasks/{id}/feedback"), &hive.token, Some(&json!({ "score": 1 })));
        connection.ask(&rating).await?;
        served.push((id, [answered - sent, answered.elapsed()]));
        tokio::time::sleep(BETWEEN_REQUESTS).await;
    }
    Ok(served)
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let rows = options.size(200_000, 5000);
    let model = instant_model()?;
    let hive =
        Hive::new(options, "")?.on(&model).with("HIVEWRIGHT_DATABASE_URL", options.database_url.as_deref());
    let hive = hive.install("", INSTRUCTIONS)?;
    let other = format!("{}-other", hive.skill);
    hive.run(&["skill", "new", &other, "--instructions", "Sort it."])?;
    let mut random = fastrand::Rng::with_seed(1);
    let lines = (0..rows).map(|row| format!("{},label {}\n", message(&mut random, 30), row % 10));
    std::fs::write(hive.folder().join("cases.csv"), format!("input,expected\n{}", String::from_iter(lines)))?;
    let server = hive.serve()?;
    let chat = Chat::with_skill(&hive, &server, Form::Plain);

    let began = Instant::now();
    let mut command = hive.command();
    command.args(["cases", "import", &other, "cases.csv", "--json"]);
    let import = std::thread::spawn(move || crate::process::output(&mut command));
    let served = try_join_all((0..CLIENTS).map(|_| client(&hive, &chat, || import.is_finished()))).await?;
    let report = import.join().map_err(|_| anyhow!("the import's thread panicked"))??;
    let report: serde_json::Value = serde_json::from_slice(&report)?;
    ensure!(report["imported"] == rows, "the import gave {report}");
    println!("The import took {:.1?}.", began.elapsed());
    let (ids, waits): (Vec<_>, Vec<_>) = served.into_iter().flatten().unzip();
    ensure_recorded(&hive, &server, &ids).await?;
    let ratio = |(position, kind): (usize, &str)| {
        let longest = waits.iter().map(|waits| waits[position]).max().unwrap_or_default().as_secs_f64();
        Ratio {
            work: format!("Importing {rows} rows: the longest wait for {kind}, in seconds"),
            ours: format!("{:.0} ms", longest * 1000.0),
            against: String::new(),
            result: longest,
            target: Target::AtMost(2.0),
        }
    };
    Ok(["a reply", "feedback"].into_iter().enumerate().map(ratio).collect())
}
