//! Fitting the largest student there can be, on the most answers that are read, and how soon it then answers.

use std::future::ready;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::http::{Connection, request};
use crate::model::{self, Model};
use crate::options::Options;
use crate::process::{Server, kib};
use crate::words::message;

const LABELS: usize = 77;
const CLIENTS: u32 = 20;
/// To an encoder these are about 20 tokens, as a customer's message is.
const WORDS: usize = 8;

/// Sends new messages one after another. Returns how long each reply took, in milliseconds.
async fn client(hive: &Hive, server: &Server, seed: u32, count: u32) -> Result<Vec<f64>> {
    let mut connection = Connection::open(server.address).await?;
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut times = Vec::new();
    for _ in 0..count {
        let text = format!("topic{} {}", random.usize(..LABELS), message(&mut random, WORDS));
        let body = json!({"model": format!("skill/{}", hive.skill), "messages": [{"role": "user", "content": text}]});
        let sent = Instant::now();
        connection.ask(&request("/v1/chat/completions", &hive.token, Some(&body))).await?;
        times.push(sent.elapsed().as_secs_f64() * 1000.0);
    }
    Ok(times)
}

/// Promotes a student that answers everything, and returns the peak memory of that in GiB.
fn distill(hive: &Hive) -> Result<f64> {
    let mut command = hive.command();
    command.args(["distill", &hive.skill, "--agreement", "0", "--promote"]).stderr(Stdio::null());
    let mut child = command.spawn()?;
    let mut peak = 0.0;
    while child.try_wait()?.is_none() {
        peak = kib(&format!("/proc/{}/status", child.id()), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    ensure!(hive.run(&["skill", "show", &hive.skill])?["version"] == 2, "no student was promoted");
    Ok(peak / 1024.0 / 1024.0)
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let rows = options.size(100_000, 2000);
    let model = Model::start(|request| {
        let topic = request.said_by("user").last().and_then(|text| text.split(' ').next());
        ready(model::text(topic.unwrap_or_default()))
    })?;
    let hive = Hive::new(options, "")?.on(&model).with_hub().install("", "Name the topic.")?;
    let server = hive.serve()?;
    try_join_all((0..CLIENTS).map(|seed| client(&hive, &server, seed, rows / CLIENTS))).await?;
    drop(server);

    let began = Instant::now();
    let peak = distill(&hive)?;
    let took = began.elapsed();

    let server = hive.serve()?;
    let count = options.size(2000, 200);
    let mut times = client(&hive, &server, CLIENTS, count).await?;
    let answered = &hive.run(&["skill", "show", &hive.skill])?["student_status"]["answered"];
    ensure!(*answered == count, "the student answered only {answered} of {count} requests");
    times.sort_by(f64::total_cmp);
    let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    println!("The server then held {:.0} MiB.", server.resident_kib()? / 1024.0);
    Ok(vec![
        Ratio {
            work: format!("`distill` on {rows} recorded answers: peak memory in GiB"),
            ours: format!("{peak:.2} GiB, in {took:.0?}"),
            against: String::new(),
            result: peak,
            target: Target::AtMost(4.0),
        },
        Ratio {
            work: "Its answer through the gateway: the median in milliseconds".to_owned(),
            ours: format!("{p50:.1} ms, and {p99:.1} ms at p99"),
            against: String::new(),
            result: p50,
            target: Target::AtMost(15.0),
        },
    ])
}
