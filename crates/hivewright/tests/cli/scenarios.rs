//! Each bundled scenario, with a deliverable that is right and with ones that only look so.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;

const SALES: (&str, &str) = ("sales.csv", "region,units\nNorth,120\nNorth,300\nSouth,85\nWest,\n");
/// A judge fails any result that holds this.
const OFF_TOPIC: &str = "volcanoes";

/// Gives in turn the replies in the file that the context names, where `>>` parts them.
fn recites(request: &Value) -> Reply {
    if is_judging(request) {
        let answer = serde_json::from_str::<Value>(task(request)).unwrap()["answer"].to_string();
        return Ok(ruling(if answer.contains(OFF_TOPIC) { "fail" } else { "pass" }));
    }
    let path = task(request).lines().find_map(|line| line.strip_prefix("replies: ")).unwrap();
    let replies = std::fs::read_to_string(path).unwrap();
    let given = request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["role"] == "assistant")
        .count();
    Ok(replies.split(">>").nth(given).unwrap_or("Done.").to_owned())
}

/// What the task's result does not meet, or leaves in doubt.
fn faults(skill: &str, goal: &str, inputs: &[(&str, &str)], replies: &[&str]) -> String {
    let user = User::new(recites);
    user.write("hivewright.toml", "worker.repairs = 0");
    user.write("replies", replies.join(">>"));
    user.write("inputs/.hidden", "");
    inputs.iter().for_each(|(name, content)| user.write(&format!("inputs/{name}"), content));
    let context = format!("replies: {}", user.path("replies").display());
    let mut run =
        user.command(&["run", goal, "--skill", skill, "--input", "inputs", "--out", "out", "--json"]);
    let task: Value =
        serde_json::from_slice(&run.args(["--context", &context]).output().unwrap().stdout).unwrap();
    let criteria =
        task["criteria"].as_array().unwrap().iter().filter(|criterion| criterion["status"] != "met");
    let faults =
        String::from_iter(criteria.map(|it| format!("{} {}\n", text(&it["text"]), text(&it["detail"]))));
    assert_eq!(faults.is_empty(), task["status"] == "succeeded" && task["caveats"].is_null(), "{task}");
    faults
}

#[track_caller]
fn assert_faults(skill: &str, goal: &str, inputs: &[(&str, &str)], cases: &[(&[&str], &str)]) {
    for (replies, wanted) in cases {
        let found = faults(skill, goal, inputs, replies);
        assert!(found.contains(wanted) && found.is_empty() == wanted.is_empty(), "{replies:?}: {found}");
    }
}

#[test]
fn coding_needs_tests_that_call_the_program_and_pass() {
    let program = "def double(n):\n    return 2 * n\n";
    let test = |body: &str| format!("from app import double\n\ndef test_it():\n    {body}\n");
    let right = test("assert double(2) == 4");
    assert_faults(
        "coding",
        "Write a function that doubles.",
        &[],
        &[
            (&[program, &right], ""),
            (&[&program.replace('2', "3"), &right], "AssertionError"),
            (&[program, &test("assert True")], "never call the program"),
            (&[program, &test("double(2)")], "assert nothing"),
            (&[&format!("# {OFF_TOPIC}\n{program}"), &right], "does what was asked"),
        ],
    );
}

#[test]
fn a_web_service_must_start_and_answer() {
    let service = "class Service:\n    name = 'notes'\n    items = {}\n    last = 0\n    get = items.get\n    \
                   delete = items.pop\n    list = items.values\n    def create(self, data):\n        \
                   self.last += 1\n        self.items[self.last] = {'id': self.last}\n        \
                   return self.get(self.last)\n";
    let one_id = service.replace("+= 1", "= 1");
    let test = "from service import Service\n\ndef test_it():\n    assert Service().get(-1) is None\n";
    let broken = format!(
        "{service}    def __init__(self):\n        import sys\n        assert 'app' not in sys.argv[0]\n"
    );
    assert_faults(
        "coding",
        "Build a notes API.",
        &[],
        &[
            (&["Notes.", service, test], ""),
            (&["Notes.", &broken, test], "starts.py"),
            (&["Notes.", &one_id, test], "test.sh"),
        ],
    );
}

#[test]
fn a_cargo_or_go_project_with_no_tests_fails_the_check() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../skills/coding/scripts/test.sh");
    let user = User::new(recites);
    let passes = |project: &str| {
        let path = format!("{}:{}", user.path("bin").display(), std::env::var("PATH").unwrap());
        let mut check = Command::new("sh");
        check
            .arg(script)
            .current_dir(user.path(project))
            .env("PATH", path)
            .env("CARGO_TARGET_DIR", user.path("target"));
        check.output().unwrap().status.success()
    };
    user.write("rust/Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n");
    user.write("rust/src/main.rs", "fn main() {}");
    assert!(!passes("rust"));
    user.write("rust/src/main.rs", "fn main() {}\n#[test]\nfn runs() { main() }");
    assert!(passes("rust"));
    // What `go test -v` prints.
    user.write("go/go.mod", "module a");
    for (printed, is_pass) in [("?   \ta\t[no test files]", false), ("--- PASS: TestA (0.00s)", true)] {
        user.write("bin/go", format!("#!/bin/sh\necho '{printed}'"));
        assert!(Command::new("chmod").arg("+x").arg(user.path("bin/go")).status().unwrap().success());
        assert_eq!(passes("go"), is_pass);
    }
}

#[test]
fn an_office_documents_figures_are_worked_out_again() {
    let query = "SELECT region, sum(units) FROM sales GROUP BY region";
    let table = |north, south| {
        format!(
            "# Sales\nIn all, 505 units.\n\n| Region | Units |\n|-|-|\n| North | {north} |\n| South | {south} |"
        )
    };
    assert_faults(
        "office",
        "Report the units by region.",
        &[SALES],
        &[
            (&[query, &table(420, 85)], ""),
            (&[query, &table(450, 85)], "450 in"),
            (&[query, &table(85, 420)], "420 in \"South"),
            (&[query, "# Sales\nThey were good."], "no figure"),
        ],
    );
}

#[test]
fn research_must_quote_what_its_sources_say() {
    let notes = [("notes.txt", "A hive holds up to 60,000 bees in summer.")];
    let report = |quoted, answer| format!("\"{quoted}\" (notes.txt)\n\nSo {answer}.");
    assert_faults(
        "research",
        "How many bees are in a hive?",
        &notes,
        &[
            (&[&report("A hive holds up to 60,000 bees", "60,000")], ""),
            (&[&report("A hive always holds 60,000 bees", "60,000")], "in no source"),
            (&[&report("A hive holds up to 60,000 bees", "80,000")], "80,000 in"),
        ],
    );
}

#[test]
fn a_fix_must_pass_the_projects_tests_or_is_said_to_be_unchecked() {
    let program = ("sum.py", "def add(a, b):\n    return a - b\n");
    let tests = "import unittest\nfrom sum import add\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(add(2, 1), 3)\n";
    let fix = |sign| format!("```\ndef add(a, b):\n    return a {sign} b\n```");
    assert_faults(
        "debug",
        "It subtracts.",
        &[program, ("test_sum.py", tests)],
        &[(&[&fix("+")], ""), (&[&fix("*")], "2 != 3")],
    );
    assert_faults("debug", "It subtracts.", &[program], &[(&[&fix("*")], "no tests were found")]);
    let blind = tests.replace("add(2, 1), 3", "add(0, 0), 0");
    let inputs = [program, ("test_sum.py", &blind)];
    assert_faults("debug", "It subtracts.", &inputs, &[(&[&fix("*")], "no check failed before")]);
}

#[test]
fn a_cleaned_table_must_be_what_its_query_gives() {
    let query = "SELECT * FROM sales WHERE units IS NOT NULL";
    let [saved, logged, table] = [
        write("transform.sql", query),
        write("log.md", "3 rows."),
        write("cleaned.csv", "region,units\nNorth,420\n"),
    ]
    .map(Result::unwrap);
    assert_faults(
        "data",
        "Drop the rows with no units.",
        &[SALES],
        &[
            (&[query, "4 rows became 3."], ""),
            (&[query, "40 rows became 3."], "40 in"),
            (&[&saved, &logged, &table], "another table"),
        ],
    );
}

#[test]
fn either_skill_for_tables_writes_the_file_that_the_goal_names() {
    const QUERY: &str = "SELECT region, sum(units) AS units FROM sales GROUP BY region";
    for skill in ["tables", "data"] {
        let user = User::new(|request| match system(request).starts_with("You clean") {
            true => Ok(if last(request).contains("short list") { "4 rows became 3." } else { QUERY }.into()),
            false => {
                let name = if task(request).contains("as save_as") { "totals.csv" } else { "" };
                let arguments = json!({ "file": SALES.0, "query": QUERY, "save_as": name });
                in_turn(request, &[Ok(json!({ "name": "sql", "arguments": arguments }).to_string())])
            }
        });
        user.write(SALES.0, SALES.1);
        let goal = "Total the units in sales.csv by region, into totals.csv";
        let check = "grep North,420 totals.csv";
        let task =
            user.ok(&["run", goal, "--skill", skill, "--input", SALES.0, "--out", "out", "--check", check]);
        assert!(user.read("out/totals.csv").contains("South,85") && !user.path("out/cleaned.csv").exists());
        let is_run_again = task["criteria"].to_string().contains("transform.sql gives totals.csv");
        assert_eq!(is_run_again, skill == "data");
    }
}

#[test]
fn a_query_on_the_table_that_is_to_be_made_is_told_how_to_make_it() {
    let user = builder("sql", |request| {
        in_turn(request, &[call("sql", json!({ "file": "totals.csv", "query": "SELECT 1" }))])
    });
    user.write(SALES.0, SALES.1);
    user.build(0, &["--no-plan", "--input", SALES.0]);
    let requests = user.requests();
    let told = results(&requests[1])[0];
    assert!(told.contains("The files are: sales.csv") && told.contains("totals.csv as save_as"), "{told}");
}

#[test]
fn a_text_must_be_finished_and_on_its_subject() {
    let post = |subject| {
        format!("# On {subject}\nA pot of {subject} needs sun, water and a little patience from you.")
    };
    assert_faults(
        "content",
        "Write about 15 words on herbs.",
        &[],
        &[
            (&["- Sun", "Draft.", &post("herbs")], ""),
            (&["- Sun", "Draft.", "Herbs."], "Write more"),
            (&["- Sun", "Draft.", &post(OFF_TOPIC)], "on its subject"),
        ],
    );
}

#[test]
fn a_specification_must_have_its_parts_and_be_of_the_product() {
    let headings = ["Problem", "Users", "Requirements", "Out of scope", "Success measures"];
    let spec =
        |subject| String::from_iter(headings.map(|heading| format!("## {heading}\nAll about {subject}.\n")));
    let empty = String::from_iter(headings.map(|heading| format!("## {heading}\nTBD\n")));
    assert_faults(
        "product",
        "Specify bookings.",
        &[],
        &[
            (&[&spec("bookings")], ""),
            (&[&empty], "with text under it"),
            (&[&spec(OFF_TOPIC)], "specifies the product"),
        ],
    );
}
