//! Two servers and a worker under load, while they, their database and their provider fail.
//!
//! The seed fixes the order of the faults and the dice of the clients and the provider. It cannot fix the timing.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::ledger::{self, failures, witness_endings};
use crate::load::Load;
use crate::node::Node;
use crate::provider::MISHAPS;
use crate::site::Site;
use crate::support::wait::wait_for;
use crate::{rest, wait_until};

const CANARIES: [&str; 3] = ["colour-a", "colour-b", "colour-c"];
const MOST_FAULTS: usize = 1000;

#[derive(Debug, Clone, Copy)]
enum Fault {
    /// SIGKILL, and no restart until others have its tasks.
    Kill(&'static str),
    /// SIGKILL, and a restart at once.
    Bounce(&'static str),
    /// SIGSTOP, and SIGCONT once others have its tasks.
    Pause(&'static str),
    /// PostgreSQL stops in this mode, and starts a second later.
    Database(&'static str),
}

const DECK: [Fault; 7] = [
    Fault::Kill("worker"),
    Fault::Kill("east"),
    Fault::Bounce("west"),
    Fault::Pause("worker"),
    Fault::Pause("west"),
    Fault::Database("fast"),
    Fault::Database("immediate"),
];

/// A fault, the running tasks that it is known to have hit, and how long the last of those took to move.
struct Blow(Fault, usize, Option<Duration>);

/// Holds up the victims' model calls until one has a task in hand, so that no fault falls on an idle process.
fn strike(site: &Site, nodes: &[Node], fault: Fault) -> Blow {
    let victims: Vec<&Node> = match fault {
        Fault::Kill(name) | Fault::Bounce(name) | Fault::Pause(name) => {
            nodes.iter().filter(|node| node.name == name).collect()
        }
        Fault::Database(_) => nodes.iter().collect(),
    };
    let victim = victims[0];
    let first = site.provider.books().calls.len();
    site.provider.books().held.extend(victims.iter().map(|node| node.name.clone()));
    let held = || -> BTreeSet<String> {
        let books = site.provider.books();
        books.calls[first..].iter().filter(|call| call.was_held).flat_map(|call| call.job.clone()).collect()
    };
    wait_until("a victim to run a task", || !held().is_empty());
    rest(200);
    let jobs = held();
    let struck = Instant::now();
    let release = || site.provider.books().held.clear();
    let moved = || {
        release();
        let last = wait_for("another process to take the tasks over", || {
            let books = site.provider.books();
            let others =
                || books.calls[first..].iter().filter(|call| call.from != victim.name && call.at > struck);
            let taken = |job| Some(others().find(|call| call.job.as_ref() == Some(job))?.at);
            jobs.iter().map(taken).collect::<Option<Vec<_>>>()?.into_iter().max()
        });
        last - struck
    };
    let delay = match fault {
        Fault::Pause(_) => Some(victim.paused(moved)),
        Fault::Kill(_) | Fault::Bounce(_) => {
            victim.kill();
            release();
            let delay = matches!(fault, Fault::Kill(_)).then(moved);
            victim.start();
            delay
        }
        Fault::Database(mode) => {
            site.database.postgres().control(&["stop", "-m", mode]);
            release();
            rest(1000);
            site.database.postgres().control(&["start"]);
            None
        }
    };
    Blow(fault, jobs.len(), delay)
}

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// `STORM_TASKS` asks for the long form, which keeps the default lease.
#[test]
#[ignore = "needs PostgreSQL's programs, which scripts/test finds"]
fn no_task_is_lost_or_finished_twice_and_no_candidate_is_promoted_twice() {
    let size = variable("STORM_TASKS");
    let seed = variable("STORM_SEED").unwrap_or(1);
    // The provider fails both arms alike, and a chance gap between them is not what is tested here.
    let site = Site::on_postgres(&format!(
        "APP_AUTO_ROLLBACK_ERROR_RISE = 0.5\ncanary.timeout_rate = 0.5\ncalls.timeout_seconds = 3\n{}",
        if size.is_some() { "" } else { "server.lease_seconds = 4" }
    ));
    let candidates = CANARIES.map(|skill| site.canary(skill));
    witness_endings(&site.database);
    site.provider.books().dice = Some(fastrand::Rng::with_seed(seed));
    let nodes = [site.serve("east"), site.serve("west"), site.start("worker", &["worker"])];

    let load = Load::default();
    let started = Instant::now();
    let mut dice = fastrand::Rng::with_seed(seed);
    let undecided =
        || site.database.lines("SELECT skill FROM candidates WHERE state = 'canary' ORDER BY skill");
    let shuffled = || {
        let mut deck = DECK;
        dice.shuffle(&mut deck);
        deck
    };
    let blows = load.during(&nodes[..2], seed, || {
        let mut blows = Vec::new();
        for fault in std::iter::repeat_with(shuffled).flatten().take(MOST_FAULTS) {
            // One canary at a time gets ratings, and the faults go on until all are decided.
            *load.rated_skill.lock().unwrap() = undecided().pop();
            blows.push(strike(&site, &nodes, fault));
            rest(1000);
            assert!(nodes.iter().all(Node::is_alive), "a process ended by itself after {fault:?}");
            let is_enough = blows.len() >= DECK.len() && load.accepted() as u64 >= size.unwrap_or(300);
            if is_enough && (undecided().is_empty() || blows.len() >= 12 * DECK.len()) {
                break;
            }
        }
        blows
    });

    let promises = load.promises();
    let tasks = ledger::settle(&site, &nodes[0], &promises);
    let failed = failures(&promises, &tasks);
    let mishaps = site.provider.books().mishaps.clone();
    let answered = promises.iter().filter(|promise| promise.answer.is_some()).count();
    let rated = promises.iter().filter(|promise| promise.was_rated).count();
    println!(
        "Seed {seed}, {:.0?}: {} accepted, {answered} of them by the gateway",
        started.elapsed(),
        promises.len()
    );
    println!("{rated} rated; {} failed: {failed:?}\nProvider: {mishaps:?}", failed.len());
    for Blow(fault, hit, delay) in &blows {
        let moved = delay.map(|delay| format!(", which had moved after {delay:.1?}")).unwrap_or_default();
        println!("{fault:?} hit at least {hit} running tasks{moved}");
    }
    assert!(promises.len() as u64 >= size.unwrap_or(300) && answered > 0 && rated > 0);
    assert_eq!(mishaps.len(), MISHAPS.len());
    // A task may fail when four attempts in a row do. Giving up on work is no way to pass.
    assert!(failed.len() * 100 <= promises.len());
    for (skill, candidate) in CANARIES.iter().zip(candidates) {
        assert_promoted_once(&site, skill, &candidate);
    }
}

#[track_caller]
pub(crate) fn assert_promoted_once(site: &Site, skill: &str, candidate: &str) {
    let promoters =
        format!("SELECT actor FROM audit WHERE action = 'candidate.promoted' AND subject = '{candidate}'");
    assert_eq!(site.database.lines(&promoters), ["queen"], "{skill}");
    assert_eq!(site.database.number(&format!("SELECT COUNT(*) FROM versions WHERE skill = '{skill}'")), 2);
    assert_eq!(site.user.ok(&["skill", "show", skill])["version"], 2);
}
