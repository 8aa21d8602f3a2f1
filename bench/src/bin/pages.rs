//! How long the dashboard takes to serve each page from a store with many tasks. No model is called: the store is
//! filled directly, and each time runs from sending a request to having read the whole reply.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hivewright_core::brief::Brief;
use hivewright_core::case::{Case, Split};
use hivewright_core::chat::Reply;
use hivewright_core::evidence::{Graded, Pair};
use hivewright_core::gate::{Conditions, Rules};
use hivewright_core::skill::Skill;
use hivewright_core::task::{Task, TaskStatus, Work};
use hivewright_core::trajectory::{Entry, Record};
use hivewright_core::{CandidateId, Score, TaskId};
use hivewright_store::{Actor, Store};
use hivewright_supervisor::event::{Event, State};
use hivewright_supervisor::{Settings, Supervisor};
use jiff::{SignedDuration, Timestamp};

const SKILLS: usize = 10;
const PAIRS: usize = 200;
const CALLS: u32 = 100;
const WORKFLOWS: usize = 1000;
const RARE_WORDS: f64 = 50_000.0;
/// Tasks to a transaction.
const BATCH: usize = 10_000;
const TOKEN: &str = "benchmark";
const TARGET_MS: f64 = 50.0;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 1_000_000)]
    tasks: usize,
    /// All of one skill
    #[arg(long, default_value_t = 200_000)]
    cases: usize,
    /// Requests for each page
    #[arg(long, default_value_t = 50)]
    requests: usize,
}

fn rare_word(rank: u64) -> String {
    let mut random = fastrand::Rng::with_seed(rank);
    (0..random.usize(2..10)).map(|_| random.lowercase()).collect()
}

/// Half of its words are eight that nearly every text has. The others follow Zipf's law.
fn sentence(n: usize, words: usize) -> String {
    const COMMON: [&str; 8] = ["order", "refund", "parcel", "late", "card", "please", "退款", "address"];
    let mut random = fastrand::Rng::with_seed(n as u64);
    let mut word = || match random.usize(..2 * COMMON.len()) {
        common if common < COMMON.len() => COMMON[common].to_owned(),
        _ => rare_word(RARE_WORDS.powf(random.f64()) as u64),
    };
    (0..words).fold(format!("{n}:"), |text, _| text + " " + &word())
}

/// Twenty seconds after the one before it, with about 200 characters of goal and 400 of answer.
fn task(n: usize, of: usize) -> Task {
    Task {
        id: TaskId::generate(),
        status: if n % 20 == 19 { TaskStatus::Failed } else { TaskStatus::Succeeded },
        skill: format!("skill-{}", n % SKILLS),
        version: 1,
        reason: "it was named".into(),
        choosing: Default::default(),
        awaits_skill: false,
        model: "none".into(),
        brief: Brief { input: sentence(n, 30).as_str().into(), ..Brief::default() },
        handling: Default::default(),
        work: Work {
            output: Some(sentence(n, 60)),
            score: n.is_multiple_of(7).then_some(Score::ONE),
            ..Work::default()
        },
        origin: Default::default(),
        deliverables: Vec::new(),
        created_at: Timestamp::now() - SignedDuration::from_secs(20 * (of - n) as i64),
    }
}

async fn replayed_candidate(store: &Store, count: usize) -> Result<CandidateId> {
    let live = store.live_version("skill-0").await?;
    let cases =
        (0..count).map(|n| Case::new(&sentence(n, 20), Some("billing"))).collect::<Result<Vec<_>, _>>()?;
    store.import_cases(&live.name, &cases, &Actor::Scout, "the benchmark").await?;
    let edit = Skill { instructions: sentence(1, 100), ..store.skill(&live.digest).await? };
    let id = store.propose(&live, &edit, &[], None, &Actor::Worm).await?.id;
    let graded = |is_right: bool| Graded {
        output: "billing".into(),
        score: Some(is_right.into()),
        ..Graded::default()
    };
    let held_out = cases.into_iter().filter(|case| case.split() == Split::HeldOut).zip(0..PAIRS);
    let pairs =
        Vec::from_iter(held_out.map(|(case, n)| Pair::new(case, graded(n % 2 == 0), graded(n % 5 > 0))));
    let conditions =
        Conditions { model: "none".into(), baseline_model: "none".into(), ..Conditions::default() };
    let replay =
        store.begin_replay(&id, &live.digest, &conditions, count / 2, Rules::default(), None).await?;
    store.add_pairs(&replay.id, 0, &pairs, true).await?;
    Ok(id)
}

async fn long_task(store: &Store) -> Result<TaskId> {
    let ended = task(0, 0);
    let queued = Task { status: TaskStatus::Queued, ..ended.clone() };
    let claim = store.submit(&queued, Some("benchmark")).await?.context("the task was not claimed")?;
    let mut steps = hivewright_store::Steps::default();
    for position in 0..CALLS {
        let entry = Entry::Reply(Reply { text: sentence(0, 100), latency_ms: 900, ..Reply::default() });
        steps.add(Record { lane: "work".into(), position, entry }, Vec::new());
    }
    Ok(store.hand_back(&claim, ended, steps).await?.id)
}

/// Chains of ten workflows, of which every fiftieth has failed. Returns an incident's id.
async fn watched(store: &Store) -> Result<String> {
    let supervisor = Supervisor::new(store.clone(), Settings::default())?;
    let event = |n: usize| Event {
        depends_on: Vec::from_iter((!n.is_multiple_of(10)).then(|| format!("job-{}", n - 1))),
        ..Event::new(
            "event",
            format!("job-{n}"),
            "1",
            Timestamp::now(),
            if n % 50 == 5 { State::Failed } else { State::Complete },
        )
    };
    supervisor.ingest((0..WORKFLOWS).map(event).collect()).await?;
    supervisor.tick().await?;
    Ok(supervisor.incidents(false, 1).await?.pop().context("no incident was opened")?.id)
}

/// Fills the store, and returns the pages to time.
async fn fill(home: &Path, tasks: usize, cases: usize) -> Result<Vec<String>> {
    let store = Store::sqlite(&home.join("hivewright.db")).await?;
    for n in 0..SKILLS {
        let skill = Skill {
            name: format!("skill-{n}"),
            description: sentence(n, 10),
            instructions: sentence(n, 100),
            ..Skill::default()
        };
        store.add_skill(&skill, &[], &Actor::Scout).await?;
    }
    for first in (0..tasks).step_by(BATCH) {
        store
            .record_tasks(&Vec::from_iter((first..tasks.min(first + BATCH)).map(|n| task(n, tasks))))
            .await?;
    }
    let middle = task(tasks / 2, tasks).created_at.as_microsecond();
    let candidate = replayed_candidate(&store, cases).await?;
    let case = Case::new(&sentence(0, 20), None)?.id();
    let task = long_task(&store).await?;
    let incident = watched(&store).await?;
    let operation =
        store.queue_operation(hivewright_store::OperationKind::Eval, "skill-1", &Actor::Scout).await?.id;
    let began = Instant::now();
    while store.update_search_index(BATCH as u32).await? {}
    println!("The search index took {:.0} seconds to build.", began.elapsed().as_secs_f64());
    store.close().await;
    let halfway = tasks / 2;
    let rare = rare_word(5000);
    let pages = format!(
        "/ /approvals /start /tasks /tasks?cursor={middle}. /tasks?skill=skill-0&status=cancelled \
         /tasks?skill=skill-0&status=failed /tasks?status=failed /tasks?q=late+parcel /tasks?q=late+parcel&cursor={halfway}. \
         /tasks?q=refu /tasks?q=退款 /tasks?q={rare}+order /tasks?q=nowhere /tasks?q=order&skill=skill-3 /tasks/{task} /rate \
         /skills /skills/skill-0 /skills/skill-0/cases /skills/skill-0/cases?q=late+card /skills/skill-0/cases?side=held_out \
         /skills/skill-0/cases/{case} /skills/skill-0/runs /skills/skill-0/edit /candidates /candidates?q=worm \
         /candidates/{candidate} /operations/{operation} /meta /workflows /workflows?q=job+55 /workflows/job-9 /incidents \
         /incidents?q=job&status=open /incidents/{incident} /audit /audit?q=skill /settings"
    );
    Ok(pages.split(' ').map(str::to_owned).collect())
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// The server and its address.
fn serve(home: &Path) -> Result<(Server, String)> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("hivewright"));
    command
        .args(["serve", "--listen", "127.0.0.1:0"])
        .current_dir(home)
        .env_clear()
        .env("HIVEWRIGHT_HOME", home);
    command.envs([
        ("HIVEWRIGHT_TOKEN", TOKEN),
        ("HIVEWRIGHT_MODEL", "openai-compatible/none"),
        (
            "HIVEWRIGHT_BASE_URL",
            &format!("http://{}/v1", std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?),
        ),
    ]);
    let mut server = Server(command.stderr(Stdio::piped()).spawn()?);
    let mut log =
        BufReader::new(server.0.stderr.take().context("it has no log")?).lines().map_while(Result::ok);
    let url = log
        .find_map(|line| Some(line.split_once("Listening on ")?.1.to_owned()))
        .context("it did not start")?;
    std::thread::spawn(move || log.for_each(drop));
    Ok((server, url))
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { tasks, cases, requests } = Arguments::parse();
    let home = tempfile::tempdir()?;
    ensure!(tasks > 0 && cases > 0 && requests > 0, "--tasks, --cases and --requests must be at least 1");
    let pages = fill(home.path(), tasks, cases).await?;
    let (_server, url) = serve(home.path())?;
    let http = reqwest::Client::builder().no_proxy().build()?;
    println!(
        "{tasks} tasks, {cases} cases, {requests} requests a page\n{:<48} {:>9} {:>9} {:>9} {:>6}",
        "page", "median ms", "p95 ms", "most ms", "KB"
    );
    let mut slowest: f64 = 0.0;
    for page in pages {
        let mut times = Vec::new();
        let mut bytes = 0;
        for _ in 0..requests {
            let started = Instant::now();
            let reply = http.get(format!("{url}{page}")).bearer_auth(TOKEN).send().await?;
            bytes = reply.error_for_status()?.bytes().await?.len();
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        times.sort_by(f64::total_cmp);
        let [median, p95, most] = [50, 95, 100].map(|percent| times[(requests * percent).div_ceil(100) - 1]);
        println!("{page:<48} {median:>9.1} {p95:>9.1} {most:>9.1} {:>6}", bytes / 1000);
        slowest = slowest.max(p95);
    }
    println!("The slowest page's p95 is {slowest:.1} ms, against a target of {TARGET_MS} ms.");
    Ok(())
}
