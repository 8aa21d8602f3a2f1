//! Support-triage cases on the built-in model, beside llama.cpp's server with the same model.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::http::{Connection, request};
use crate::options::Options;
use crate::process::{Server, cpus, free_address, isolated};

const SKILL: &str = include_str!("../../../../skills/support-triage/SKILL.md");
const CASES: &str = include_str!("../../../../examples/support-triage.csv");
const WRITER: &str = "You answer the customers of an online shop. Write a full and polite reply.";

/// A message and its queue.
type Case = (String, String);

struct Work {
    name: &'static str,
    /// Solved cases that come before the message, and differ each time as the nearest ones would.
    examples: usize,
    is_label: bool,
    cases: usize,
}

const WORKS: [Work; 3] = [
    Work { name: "a label", examples: 0, is_label: true, cases: 24 },
    Work { name: "a label after three examples", examples: 3, is_label: true, cases: 8 },
    Work { name: "a reply of 32 tokens", examples: 0, is_label: false, cases: 8 },
];

/// One of the two servers, and what it has used so far.
struct Side<'a> {
    server: &'a Server,
    token: &'a str,
    /// What each request holds, apart from the conversation.
    body: Value,
    time: Duration,
    cpu: Duration,
    written: u64,
}

impl<'a> Side<'a> {
    fn new(server: &'a Server, token: &'a str, mut body: Value) -> Self {
        body["temperature"] = 0.into();
        body["max_tokens"] = 32.into();
        Self { server, token, body, time: Duration::ZERO, cpu: Duration::ZERO, written: 0 }
    }

    /// Answers the last of `cases`. Returns the reply and the prompt's length in tokens.
    async fn answer(&mut self, cases: &[Case], is_counted: bool) -> Result<(Value, Value)> {
        let mut body = self.body.clone();
        let messages = body["messages"].as_array_mut().context("a request needs messages")?;
        for (input, label) in cases {
            messages.push(json!({"role": "user", "content": input}));
            messages.push(json!({"role": "assistant", "content": label}));
        }
        messages.pop();
        let mut connection = Connection::open(self.server.address).await?;
        let cpu = self.server.cpu()?;
        let started = Instant::now();
        let reply = connection.ask(&request("/v1/chat/completions", self.token, Some(&body))).await?;
        let time = started.elapsed();
        let reply = serde_json::from_str::<Value>(&reply)?;
        if is_counted {
            self.time += time;
            self.cpu += self.server.cpu()? - cpu;
            self.written += reply["usage"]["completion_tokens"].as_u64().unwrap_or_default();
        }
        Ok((reply["choices"][0]["message"]["content"].clone(), reply["usage"]["prompt_tokens"].clone()))
    }
}

async fn compare(options: &Options, work: &Work, llama: &Server, threads: &str) -> Result<Ratio> {
    let cases: Vec<Case> =
        csv::Reader::from_reader(CASES.as_bytes()).deserialize().collect::<Result<_, _>>()?;
    let labels = BTreeSet::from_iter(cases.iter().map(|(_, label)| format!("{label:?}")));
    let labels = Vec::from_iter(labels);
    let triage = SKILL.splitn(3, "---").last().unwrap_or_default().trim();
    let instructions = if work.is_label { triage } else { WRITER };
    let hive = Hive::new(options, "")?.with("HIVEWRIGHT_MODEL", Some("local/360M"));
    let mut hive = hive.with("RAYON_NUM_THREADS", Some(threads)).with_hub();
    let system = json!({"role": "system", "content": instructions});
    let mut theirs = json!({"messages": [system], "cache_prompt": true});
    if work.is_label {
        hive.write("skill.toml", &format!("[output]\nlabels = [{}]\n", labels.join(", ")))?;
        theirs["grammar"] = format!("root ::= {}", labels.join(" | ")).into();
    }
    hive = hive.install("", instructions)?;
    let server = hive.serve()?;
    let ours = json!({"model": format!("skill/{}", hive.skill), "messages": []});
    let mut ours = Side::new(&server, &hive.token, ours);
    let mut theirs = Side::new(llama, "none", theirs);

    // The first case loads the model and fills the prompt cache. The sides then take turns, case by case.
    let count = if options.quick { work.cases / 4 } else { work.cases };
    let mut alike = 0;
    for (turn, cases) in cases.chunks(work.examples + 1).take(count + 1).enumerate() {
        let is_counted = turn > 0;
        let (our_reply, our_tokens) = ours.answer(cases, is_counted).await?;
        let (their_reply, their_tokens) = theirs.answer(cases, is_counted).await?;
        ensure!(
            our_tokens == their_tokens,
            "the prompts differ: {our_tokens} tokens against llama.cpp's {their_tokens}"
        );
        alike += usize::from(is_counted && our_reply == their_reply);
    }
    let each = |total: Duration| total.as_secs_f64() * 1000.0 / count as f64;
    println!("{}: {alike} of {count} replies are the same", work.name);
    for (name, side) in [("Hivewright", &ours), ("llama.cpp", &theirs)] {
        let time = each(side.time);
        let cpu = each(side.cpu);
        println!("  {name:<10} {time:>5.0} ms a case, {cpu:>5.0} ms of CPU, {} tokens written", side.written);
    }
    Ok(Ratio {
        work: format!("Built-in model, {}: times as long", work.name),
        ours: format!("{:.0} ms", each(ours.time)),
        against: format!("llama.cpp, {:.0} ms", each(theirs.time)),
        result: ours.time.div_duration_f64(theirs.time),
        target: Target::AtMost(1.0),
    })
}

fn llama(program: &Path, gguf: &Path, folder: &Path, threads: &str) -> Result<Server> {
    let mut command = isolated(program.canonicalize()?, folder);
    let address = free_address()?;
    command.arg("--model").arg(gguf.canonicalize()?);
    command.args(["--host", "127.0.0.1", "--port", &address.port().to_string(), "--offline", "--jinja"]);
    command.args(["--threads", threads, "--threads-batch", threads, "--n-gpu-layers", "0"]);
    Server::start(
        "llama.cpp",
        command.args(["--ctx-size", "4096", "--parallel", "1", "--cache-ram", "0"]),
        address,
    )
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let Some((program, gguf)) = options.llama_server.as_ref().zip(options.gguf.as_ref()) else {
        ensure!(options.rows.is_empty(), "it needs --llama-server and --gguf");
        println!("Left out: it needs --llama-server and --gguf.");
        return Ok(Vec::new());
    };
    let folder = options.scratch()?;
    let threads = options.threads.map_or_else(cpus, usize::from).to_string();
    let llama = llama(program, gguf, folder.path(), &threads)?;
    let mut ratios = Vec::new();
    println!("Threads on each side: {threads}");
    for work in &WORKS {
        ratios.push(compare(options, work, &llama, &threads).await?);
    }
    Ok(ratios)
}
