//! The memory of gateway requests that wait for a slow model.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::http::Connection;
use crate::load::{Chat, Form, INSTRUCTIONS, ensure_recorded, replies};
use crate::model::Model;
use crate::options::Options;

/// Requests are sent this many at a time, so that no listener's backlog overflows.
const BATCH: u32 = 100;
const PATIENCE: Duration = Duration::from_secs(300);

/// A request takes two sockets in the server, and two here.
fn most_requests() -> Result<u32> {
    let limits = std::fs::read_to_string("/proc/self/limits")?;
    let limit = limits.split("Max open files").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(limit.and_then(|limit| limit.parse().ok()).unwrap_or(u32::MAX).saturating_sub(200) / 2)
}

async fn kib_each(options: &Options, form: Form, requests: u32) -> Result<f64> {
    let gate = Arc::new(RwLock::new(()));
    let reply = replies();
    let waited_at = gate.clone();
    let model = Model::start(move |request| {
        let reply = reply(&request);
        let gate = waited_at.clone();
        async move {
            drop(gate.read().await);
            reply
        }
    })?;
    let hive =
        Hive::new(options, "[calls]\ntimeout_seconds = 900\n")?.on(&model).install("", INSTRUCTIONS)?;
    let server = hive.serve()?;
    let chat = Arc::new(Chat::with_skill(&hive, &server, form));
    let send = |chat: Arc<Chat>| async move { chat.send(&mut Connection::open(chat.address).await?).await };
    send(chat.clone()).await?;

    let idle = server.resident_kib()?;
    let shut = gate.write().await;
    let mut clients = JoinSet::new();
    let arrive = async {
        while model.calls() <= requests {
            let unsent = requests - clients.len() as u32;
            if model.calls() > clients.len() as u32 {
                (0..unsent.min(BATCH)).for_each(|_| drop(clients.spawn(send(chat.clone()))));
            }
            if let Some(early) = clients.try_join_next() {
                bail!("request {} did not wait for the model", early??);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, arrive).await.context("not all requests reached the model")??;
    let loaded = server.resident_kib()?;
    drop(shut);

    let ids = tokio::time::timeout(PATIENCE, clients.join_all()).await.context("a request got no reply")?;
    let [idle_mib, loaded_mib, peak_mib] = [idle, loaded, server.peak_kib()?].map(|kib| kib / 1024.0);
    let form = form.name();
    println!(
        "{idle_mib:.0} MiB idle, {loaded_mib:.0} with {requests} {form} waiting, {peak_mib:.0} at the peak"
    );
    ensure_recorded(&hive, &server, &ids.into_iter().collect::<Result<Vec<_>>>()?).await?;
    Ok((loaded - idle) / f64::from(requests))
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let wanted = options.size(10_000, 1000);
    let requests = wanted.min(most_requests()?);
    let mut ratios = Vec::new();
    if requests < wanted {
        println!("The limit on open files allows only {requests} requests; `ulimit -n` raises it.");
    }
    for form in Form::BOTH {
        let result = kib_each(options, form, requests).await?;
        ratios.push(Ratio {
            work: format!("{requests} waiting requests, {}: KiB each", form.name()),
            ours: format!("{result:.1} KiB"),
            against: String::new(),
            result,
            target: Target::AtMost(50.0),
        });
    }
    Ok(ratios)
}
