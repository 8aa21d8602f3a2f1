//! `judge`, and what a proof says of the judge that it rests on.

use serde_json::{Value, json};

use crate::support::script::*;
use crate::support::user::*;

const LESSON: &str = "An answer that says maybe is a fail.";

/// As the judge it fails "no", and "maybe" too once it is told to. As Worm it tells it to.
fn lenient(request: &Value) -> Reply {
    let told = system(request);
    if told.starts_with("You grade an answer") {
        let shown: Value = serde_json::from_str(task(request)).unwrap();
        let answer = text(&shown["answer"]);
        let fails = answer == "no" || (answer == "maybe" && told.contains(LESSON));
        return Ok(
            json!({ "reason": format!("It says {answer}."), "verdict": if fails { "fail" } else { "pass" } })
                .to_string(),
        );
    }
    if task(request).starts_with("Instructions:") {
        let lessons = [json!({ "kind": "mistake", "text": LESSON })];
        return reflection("missing_knowledge", json!({ "lessons": lessons }));
    }
    Ok(if told.contains("Agree") { "yes" } else { "no" }.to_owned())
}

fn with_judge(ratings: usize) -> User {
    let user = User::new(lenient);
    user.write_skill("reply", "Reply.", "[grader]\nkind = 'judge'\nrubric = 'It agrees.'");
    user.ok(&["skill", "add", "reply"]);
    let kinds = ["yes,pass", "maybe,fail", "yes,PASS", "no,fail"];
    user.write(
        "ratings.csv",
        sheet("input,output,rating", (0..ratings).map(|n| format!("{n}?,{}", kinds[n % 4]))),
    );
    user
}

#[test]
fn a_check_gives_kappa_and_the_disagreements_and_a_proof_cites_it() {
    let user = with_judge(40);
    user.write("cases.csv", sheet("input", (0..80).map(|n| format!("{n}?"))));
    user.ok(&["cases", "import", "reply", "cases.csv"]);
    user.ok(&["skill", "propose", "reply", "--instructions", "Agree."]);
    let proof = user.ok(&["candidate", "replay", "reply"]);
    assert_eq!(json!([proof["verdict"], proof["judge_checked"]]), json!(["passed", false]));
    assert!(text(&proof["summary"]).contains("unchecked judge"));

    let check = user.ok(&["judge", "check", "reply", "--ratings", "ratings.csv"]);
    assert_eq!(json!([check["ratings"], check["agreement"], check["kappa"]]), json!([40, 0.75, 0.5]));
    assert_eq!(each(&check["disagreements"], "reason"), ["It says maybe."; 10]);
    assert!(
        text(&user.ok(&["candidate", "show", "reply"])["summary"]).contains("kappa of 0.50 on 40 ratings")
    );
    let other = user
        .command(&["eval", "reply", "--limit", "2"])
        .env("HIVEWRIGHT_JUDGE_MODEL", "openai-compatible/b")
        .output();
    assert!(String::from_utf8(other.unwrap().stdout).unwrap().contains("unchecked judge"));
}

#[test]
fn a_rubric_is_evolved_under_the_gate_and_then_grades_in_the_very_words_that_were_proved() {
    let user = with_judge(400);
    let evolved = user.ok(&["judge", "evolve", "reply", "--ratings", "ratings.csv", "--promote"]);
    assert_eq!(json!([evolved["verdict"], evolved["rubric"]["check"]["kappa"]]), json!(["passed", 1.0]));
    assert!(evolved["rubric"]["check"]["ratings"].as_u64().unwrap() < 300);
    let proved = user.requests().into_iter().rfind(|request| system(request).contains(LESSON)).unwrap();
    user.write("cases.csv", "input\nWell?\n");
    let run = user.ok(&["eval", "reply", "--cases", "cases.csv"]);
    assert!(run["version"] == 2 && run["notes"].to_string().contains("kappa of 1.00"), "{run}");
    assert_eq!(system(user.requests().last().unwrap()), system(&proved));
    assert_eq!(user.ok(&["judge", "evolve", "reply", "--ratings", "ratings.csv"])["id"], json!(null));
}

#[test]
fn each_of_a_skills_rubrics_is_evolved_on_its_own_ratings() {
    let user = with_judge(12);
    let grader = |name| format!("[[grader]]\nkind = 'judge'\nname = '{name}'\nrubric = 'It has {name}.'\n");
    user.write_skill("both", "Reply.", grader("Good tone") + &grader("facts"));
    user.ok(&["skill", "add", "both"]);
    let evolve = ["judge", "evolve", "both", "--ratings", "ratings.csv"];
    user.refused(&evolve, "--name");
    for name in ["Good tone", "facts"] {
        user.ok(&[&evolve[..], &["--name", name]].concat());
    }
    assert_eq!(
        each(&user.ok(&["skill", "list"]), "name"),
        ["both", "both-facts-judge", "both-good-tone-judge", "reply"]
    );
}

#[test]
fn feedback_on_tasks_serves_as_ratings_and_a_few_leave_the_judge_unchecked() {
    let user = with_judge(0);
    user.refused(&["judge", "check", "reply"], "no ratings");
    for (goal, score) in [("One?", "0"), ("Two?", "1")] {
        let task = user.ok(&["run", goal, "--skill", "reply"]);
        user.ok(&["feedback", text(&task["id"]), "--score", score]);
    }
    let check = user.ok(&["judge", "check", "reply"]);
    assert_eq!(json!([check["ratings"], check["kappa"], check["recorded"]]), json!([2, 0.0, false]));
}

#[test]
fn ratings_are_read_as_people_write_them_or_refused_by_cause() {
    let user = with_judge(0);
    let check = ["judge", "check", "--rubric", "It agrees.", "--ratings", "r.csv"];
    user.write(
        "r.csv",
        "Our ratings\nQuestion;Answer;Rating\na;yes;5\nb;no;1\n;;\nc;maybe;\nd;yes;4\nd;yes;2\n",
    );
    user.refused(&check, "--pass-at");
    assert_eq!(user.ok(&[&check[..], &["--pass-at", "4"]].concat())["ratings"], 2);
    user.write("r.csv", "input,output,rating\na,yes,👍\nb,no,Yes\n");
    user.refused(&check, "both passes and fails");
    user.write("r.csv", "input,output,rating\na,yes,meh\n");
    user.refused(&check, "meh");
    user.write("r.csv", "input,output,score\na,yes,1\n");
    user.refused(&check, "--rating");
}
