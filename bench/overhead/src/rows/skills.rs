//! A gateway request's CPU with many skills in use, and with a large pool of examples.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::ratio::{Ratio, Target};
use crate::hive::Hive;
use crate::http::{Connection, request};
use crate::load::{INSTRUCTIONS, instant_model};
use crate::options::Options;
use crate::process::Server;
use crate::words::message;

const WORDS: usize = 110;
const LARGE_POOL: usize = 2000;
const SMALL_POOL: usize = 20;

fn add_skill(hive: &Hive, name: &str, examples: usize, random: &mut fastrand::Rng) -> Result<()> {
    let folder = hive.folder().join(name);
    std::fs::create_dir(&folder)?;
    let skill = format!("---\nname: {name}\ndescription: A benchmark.\n---\n{INSTRUCTIONS}\n");
    std::fs::write(folder.join("SKILL.md"), skill)?;
    let example = |n| {
        json!({ "input": message(random, WORDS), "output": format!("label {}", n % 10) }).to_string() + "\n"
    };
    std::fs::write(folder.join("pool.jsonl"), String::from_iter((0..examples).map(example)))?;
    hive.run(&["skill", "add", name]).map(drop)
}

/// Sends a new message to each of `skills` in turn, one at a time. The first half of the requests is a warm-up.
async fn cpu_ms(hive: &Hive, server: &Server, skills: &[String], requests: u32) -> Result<f64> {
    let mut connection = Connection::open(server.address).await?;
    let mut random = fastrand::Rng::with_seed(2);
    let mut before = Duration::ZERO;
    for (number, skill) in (0..2 * requests).zip(skills.iter().cycle()) {
        if number == requests {
            before = server.cpu()?;
        }
        let messages = json!([{ "role": "user", "content": message(&mut random, WORDS) }]);
        let body = json!({ "model": format!("skill/{skill}"), "messages": messages });
        connection.ask(&request("/v1/chat/completions", &hive.token, Some(&body))).await?;
    }
    Ok((server.cpu()? - before).as_secs_f64() * 1000.0 / f64::from(requests))
}

pub(crate) async fn measure(options: &Options) -> Result<Vec<Ratio>> {
    let model = instant_model()?;
    let hive = Hive::new(options, "")?.on(&model).install("", INSTRUCTIONS)?;
    let mut random = fastrand::Rng::with_seed(1);
    let many = Vec::from_iter((0..options.size(300, 10)).map(|number| format!("small-{number}")));
    many.iter().try_for_each(|name| add_skill(&hive, name, SMALL_POOL, &mut random))?;
    let large = ["large".to_owned()];
    add_skill(&hive, &large[0], LARGE_POOL, &mut random)?;
    let server = hive.serve()?;
    let requests = options.size(3000, 300);
    let one = cpu_ms(&hive, &server, &many[..1], requests).await?;
    let mut ratios = Vec::new();
    for (work, skills) in [
        (format!("{} skills in use", many.len()), &many[..]),
        (format!("A pool of {LARGE_POOL} examples"), &large),
    ] {
        let ours = cpu_ms(&hive, &server, skills, requests).await?;
        ratios.push(Ratio {
            work: format!("{work}: times the CPU of a request"),
            ours: format!("{ours:.2} ms"),
            against: format!("One skill with {SMALL_POOL} examples, {one:.2} ms"),
            result: ours / one,
            target: Target::AtMost(2.0),
        });
    }
    Ok(ratios)
}
