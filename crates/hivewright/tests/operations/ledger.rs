//! Holding a store to what its servers promised.

use std::collections::{BTreeMap, HashMap, HashSet};

use hivewright_core::Digest;
use serde_json::Value;

use crate::database::Database;
use crate::node::Node;
use crate::site::Site;
use crate::support::script::text;
use crate::wait_until;

const ENDED: &str = "IN ('succeeded', 'failed', 'cancelled')";
/// Three replies and two results.
const BUILD_STEPS: usize = 5;

/// A task that a server acknowledged.
#[derive(Default)]
pub(crate) struct Promise {
    pub(crate) id: String,
    /// What the gateway answered, if it came that way.
    pub(crate) answer: Option<String>,
    /// The task, when it was first seen to have ended.
    pub(crate) first_seen: Option<Value>,
    pub(crate) was_rated: bool,
    /// A server said that there is no such task.
    pub(crate) was_missing: bool,
}

pub(crate) fn has_ended(task: &Value) -> bool {
    ["succeeded", "failed", "cancelled"].contains(&text(&task["status"]))
}

/// Has the database itself note every committed write that leaves a task ended, whatever the product counts.
pub(crate) fn witness_endings(database: &Database) {
    let when = format!("WHEN (NEW.status {ENDED})");
    let note = "INSERT INTO endings (task_id) VALUES (NEW.id);";
    database.run("CREATE TABLE endings (task_id TEXT)");
    for change in ["INSERT", "UPDATE"] {
        let trigger = format!("CREATE TRIGGER ending_{change} AFTER {change} ON tasks FOR EACH ROW {when}");
        database.run(&match database {
            Database::Sqlite(_) => format!("{trigger} BEGIN {note} END"),
            Database::Postgres(_) => format!(
                "CREATE OR REPLACE FUNCTION ending() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {note} RETURN NULL; END $$;
                 {trigger} EXECUTE FUNCTION ending()"
            ),
        });
    }
}

/// Every task, by its id, once none is left to run.
pub(crate) fn ended_tasks(site: &Site, server: &Node) -> HashMap<String, Value> {
    let is_drained = |(_, reply): (u16, String)| reply.contains(r#""journal_bytes":0,"#);
    wait_until("the journal to be drained", || server.ask("/ready", None).is_some_and(is_drained));
    let open = format!("SELECT COUNT(*) FROM tasks WHERE status NOT {ENDED}");
    wait_until("every task to end", || site.database.number(&open) == 0);
    let mut tasks = HashMap::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page = server.get(&format!("/api/v1/tasks?limit=500{after}"));
        let items = page["items"].as_array().unwrap();
        tasks.extend(items.iter().map(|task| (text(&task["id"]).to_owned(), task.clone())));
        cursor = page["next"].as_str().map(|next| format!("&cursor={next}"));
    }
    tasks
}

fn broken(promise: &Promise, task: Option<&Value>, rated: &HashSet<String>) -> Option<&'static str> {
    let Some(task) = task else { return Some("lost") };
    let is_done = task["status"] == "succeeded" && promise.answer.is_none();
    let goal = text(&task["goal"]);
    let output = task["output"].as_str().unwrap_or_default();
    let file = &task["files"]["job.txt"]["digest"];
    let checks = [
        (promise.was_missing, "not found just after it was acknowledged"),
        (promise.was_rated && !rated.contains(&promise.id), "its feedback is lost"),
        (promise.first_seen.as_ref().is_some_and(|seen| seen != task), "changed after it ended"),
        (promise.answer.as_ref().is_some_and(|answer| answer != output), "stored with another answer"),
        (is_done && !output.starts_with(&format!("{goal} #")), "has a wrong answer"),
        (is_done && task["skill"] == "build" && file != Digest::of(goal).as_str(), "has a wrong file"),
    ];
    checks.into_iter().find_map(|(is_broken, how)| is_broken.then_some(how))
}

/// Each kind of fault that is found, with up to three of the things that have it.
pub(crate) fn faults(
    site: &Site,
    promises: &[Promise],
    tasks: &HashMap<String, Value>,
) -> BTreeMap<&'static str, Vec<String>> {
    let rated = site.database.lines("SELECT task_id FROM feedback").into_iter().collect();
    let mut faults = BTreeMap::<_, Vec<String>>::new();
    for promise in promises {
        if let Some(how) = broken(promise, tasks.get(&promise.id), &rated) {
            let task = tasks.get(&promise.id).map_or_else(|| promise.id.clone(), Value::to_string);
            faults.entry(how).or_default().push(task);
        }
    }
    let steps = r#"SELECT COUNT(*) FROM trajectories WHERE task_id = tasks.id
                   AND (body LIKE '{"kind":"reply"%' OR body LIKE '{"kind":"observation"%')"#;
    let miscounted = |column: &str, rows: &str| {
        format!(
            "SELECT '{column}' WHERE (SELECT COALESCE(SUM({column}), 0) FROM tallies) <> (SELECT COUNT(*) FROM {rows})"
        )
    };
    let queries = [
        ("ended twice", "SELECT task_id FROM endings GROUP BY task_id HAVING COUNT(*) > 1".into()),
        ("never ended", "SELECT id FROM tasks EXCEPT SELECT task_id FROM endings".into()),
        ("left in the queue", "SELECT task_id FROM jobs".into()),
        (
            "has no sample",
            "SELECT id FROM tasks WHERE status <> 'cancelled' EXCEPT SELECT task_id FROM samples".into(),
        ),
        (
            "has a step too many or too few",
            format!(
                "SELECT id FROM tasks WHERE skill = 'build' AND status = 'succeeded' AND ({steps}) <> {BUILD_STEPS}"
            ),
        ),
        ("miscounted", miscounted("succeeded", "tasks WHERE status = 'succeeded'")),
        ("miscounted", miscounted("failed", "tasks WHERE status = 'failed'")),
        ("miscounted", miscounted("scored", "samples WHERE score IS NOT NULL")),
    ];
    for (how, query) in queries {
        site.database.lines(&query).into_iter().for_each(|found| faults.entry(how).or_default().push(found));
    }
    faults.values_mut().for_each(|examples| examples.truncate(3));
    faults
}

/// Waits for the work to end, and fails on any fault. Returns the tasks.
#[track_caller]
pub(crate) fn settle(site: &Site, server: &Node, promises: &[Promise]) -> HashMap<String, Value> {
    let tasks = ended_tasks(site, server);
    let found = faults(site, promises, &tasks);
    assert!(found.is_empty(), "{found:#?}");
    assert_eq!(site.user.ok(&["audit", "verify"])["valid"], true);
    tasks
}

/// Why the acknowledged tasks that did not succeed failed.
pub(crate) fn failures<'a>(promises: &[Promise], tasks: &'a HashMap<String, Value>) -> Vec<&'a str> {
    let failed =
        promises.iter().map(|promise| &tasks[&promise.id]).filter(|task| task["status"] != "succeeded");
    failed.map(|task| task["error"].as_str().unwrap_or("cancelled")).collect()
}
