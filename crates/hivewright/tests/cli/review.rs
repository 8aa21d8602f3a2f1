//! `review`, and the gain that a user requires.

use serde_json::json;

use crate::support::script::fruit::names_colours;
use crate::support::script::*;
use crate::support::topics::{sorter, sorts};
use crate::support::user::*;

#[test]
fn ratings_are_asked_for_where_a_candidate_disagrees_and_make_only_search_cases() {
    let user = fruit::with_files(names_colours, 0);
    user.ok(&["skill", "new", "colour", "--prompt", "bad.txt"]);
    for n in 0..24 {
        user.ok(&["run", &format!("{n} {}", ["lime", "cherry"][n % 2]), "--skill", "colour"]);
    }
    assert_eq!(user.ok(&["review", "colour"])["tasks"], json!([]));
    user.ok(&["skill", "propose", "colour", "--prompt", "good.txt"]);
    let wanted = user.ok(&["review", "colour", "--limit", "3"])["tasks"].clone();
    assert_eq!(each(&wanted, "why"), ["candidate_disagrees"; 3]);
    assert_eq!((each(&wanted, "answer"), each(&wanted, "other_answer")), (vec!["red"; 3], vec!["green"; 3]));

    for task in each(&wanted, "task") {
        assert_eq!(user.ok(&["feedback", task, "--expected", "green"])["split"], "search");
    }
    assert_eq!(each(&user.ok(&["cases", "list", "colour"]), "split"), ["search"; 3]);
    let again = user.ok(&["review", "colour"]);
    assert!(each(&again["tasks"], "task").iter().all(|task| !each(&wanted, "task").contains(task)));
}

#[test]
fn ratings_are_asked_for_where_the_student_passed_a_request_on() {
    let user = sorter(sorts, 400);
    user.ok(&["distill", "sort", "--promote"]);
    user.ok(&["run", "parcel courier never arrived", "--skill", "sort"]);
    for country in ["Peru", "Chile", "Mali", "Laos", "Fiji", "Oman"] {
        user.ok(&["run", &format!("what is the capital of {country}"), "--skill", "sort"]);
    }
    let wanted = user.ok(&["review", "sort"]);
    let why = each(&wanted["tasks"], "why");
    assert!(!why.is_empty() && why.iter().all(|why| *why == "new_to_student"));
    assert_eq!(wanted["spend"]["calls"], 0);
}

#[test]
fn a_required_gain_is_given_in_points() {
    let user = User::with_skill(copies_examples);
    user.refused(&["evolve", "colour", "--min-gain", "0.02"], "in points");
    user.write("hivewright.toml", "replay.min_gain = 2");
    assert_eq!(user.ok(&["evolve", "colour"])["evidence"]["required_gain"], 0.02);
    assert_eq!(user.ok(&["candidate", "replay", "colour", "--min-gain", "90"])["verdict"], "rejected");
}
