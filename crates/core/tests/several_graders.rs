//! A skill's weighted graders, a case's own, and promptfoo's assertions.
#![allow(clippy::unwrap_used)]

use hivewright_core::Score;
use hivewright_core::case::Case;
use hivewright_core::grader::promptfoo::{from_assert, from_cell};
use hivewright_core::grader::{Check, Grader, Graders, Weighted, suggest, total};
use hivewright_core::template::Variables;
use serde_json::{Value, json};

fn graders(json: Value) -> Graders {
    serde_json::from_value(json).unwrap()
}

fn case(expected: Option<&str>, graders: Vec<Weighted>) -> Case {
    Case { graders, ..Case::new("question", expected).unwrap() }
}

fn cell(text: &str) -> Weighted {
    from_cell(text, &Variables::from([("city".into(), "Oslo".into())])).unwrap()
}

fn score(graders: &Graders, case: &Case, answer: &str) -> f64 {
    let by_rule = |check: &Check<'_>| match check {
        Check::Rule(rule) => rule(answer).get(),
        _ => panic!("it needs a judge or a sandbox"),
    };
    let parts = case.check(graders).unwrap().unwrap();
    let scores = parts
        .iter()
        .map(|part| (part.grader, Score::try_from(part.checks.iter().map(by_rule).fold(0.0, f64::max)).ok()));
    total(&Vec::from_iter(scores)).unwrap().get()
}

#[test]
fn one_grader_keeps_the_json_of_the_first_release() {
    for stored in [r#"{"kind":"equality"}"#, r#"{"kind":"number","tolerance":0.0,"relative":false}"#] {
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Graders>(stored).unwrap()).unwrap(), stored);
    }
    let error = serde_json::from_value::<Graders>(json!([{"kind": "f1", "wieght": 2}])).unwrap_err();
    assert!(error.to_string().contains("wieght"), "{error}");
}

#[test]
fn the_score_is_the_weighted_mean_unless_a_required_grader_fails() {
    let all = graders(json!([
        {"kind": "contains", "weight": 3},
        {"kind": "length", "max_words": 2},
        {"kind": "excludes", "text": "sorry", "weight": 0, "required": true},
    ]));
    let case = case(Some("billing"), Vec::new());
    let scores =
        ["billing", "it is billing", "delivery", "sorry, billing"].map(|answer| score(&all, &case, answer));
    assert_eq!(scores, [1.0, 0.75, 0.25, 0.0]);
    assert_eq!(total(&[(&all[0], Some(Score::ONE)), (&all[1], None)]), None);
    assert_eq!(total(&[(&all[0], None), (&all[2], Some(Score::ZERO))]), Some(Score::ZERO));
}

#[test]
fn alternatives_and_graders_are_stored_and_leave_the_id_alone() {
    let plain = case(Some("Mumbai"), Vec::new());
    let either = Case { alternatives: vec!["Bombay".into()], ..plain.clone() };
    assert_eq!(
        ["Mumbai", "bombay", "Pune"].map(|answer| score(&Graders::default(), &either, answer)),
        [1.0, 1.0, 0.0]
    );
    for other in [either, case(Some("Mumbai"), vec![cell("contains: M")])] {
        assert_eq!(serde_json::from_value::<Case>(json!(other)).unwrap(), other);
        assert!(other.id() == plain.id() && !other.is_graded_like(&plain));
    }
}

#[test]
fn a_cases_graders_replace_the_skills_but_an_expected_answer_is_always_read() {
    let skill = Graders::default();
    assert_eq!(score(&skill, &case(None, vec![cell("contains: refund")]), "a refund"), 1.0);
    let both = case(Some("full refund"), vec![cell("contains: refund")]);
    assert_eq!(
        ["full refund", "a refund", "Full Refund"].map(|answer| score(&skill, &both, answer)),
        [1.0, 0.5, 0.0]
    );
    assert_eq!(score(&skill, &case(Some("b c"), vec![Grader::F1 {}.into()]), "c b"), 1.0);
    let corrected = case(Some("billing"), vec![cell("delivery")]);
    assert_eq!(["billing", "delivery"].map(|answer| score(&skill, &corrected, answer)), [1.0, 0.0]);
}

#[test]
fn a_case_brings_a_command_only_where_the_skill_takes_them_from_cases() {
    let case = case(None, vec![Grader::Check { command: Some("true".into()) }.into()]);
    for skill in [json!({"kind": "equality"}), json!({"kind": "check", "command": "true"})] {
        assert!(case.check(&graders(skill)).is_err_and(|error| error.0.contains("check grader")));
    }
    assert!(case.check(&graders(json!({"kind": "check"}))).is_ok());
}

#[test]
fn promptfoos_assertions_keep_their_meaning() {
    for (text, passes, fails) in [
        ("Paris", "Paris", "paris"),
        ("note: hi", "note: hi", "hi"),
        ("equals: {{ city }}", "Oslo", "Oslo."),
        ("contains: refund", "a refund", "a Refund"),
        ("icontains:refund", "a Refund", "no"),
        ("not-contains: sorry", "Sorry", "sorry"),
        (r#"contains-any: a1, "b, 2""#, "b, 2", "b"),
        (r#"contains-all: "C:\\x", "a \"b\"", "c ""d""""#, r#"C:\x a "b" c "d""#, r#"C:\\x a "b" c "d""#),
        ("icontains-all: A1, B2", "b2 a1", "a1"),
        ("starts-with: Yes", "Yes, it is", "Oh. Yes"),
        (r"regex: ^(\d+)\b", "12é", "١٢"),
        ("is-json", "[1]", "```json\n[1]\n```"),
        ("is-json: {required: [a]}", r#"{"a": 1}"#, "{}"),
        ("not-is-json", "hi", "1"),
        (r#"contains-json: {"required": ["a"]}"#, r#"{ so {"b": 1} and {"a": 1}."#, r#"{"b": {"a": 1}}"#),
    ] {
        let case = case(None, vec![cell(text)]);
        assert_eq!(
            [passes, fails].map(|answer| score(&Graders::default(), &case, answer)),
            [1.0, 0.0],
            "{text}"
        );
    }
    assert_eq!(cell("grade: Is kind").grader, Grader::Judge { rubric: "Is kind".into() });
}

#[test]
fn a_promptfoo_test_passes_only_if_every_assertion_with_a_weight_does() {
    let entries = [
        json!({"type": "equals", "value": {"a": 1, "b": "x"}, "weight": 9}),
        json!({"type": "contains", "value": 1.0}),
        json!({"type": "not-contains", "value": " "}),
        json!({"type": "contains", "value": "absent", "weight": 0}),
    ];
    let case =
        case(None, entries.iter().map(|entry| from_assert(entry, &Variables::new()).unwrap()).collect());
    let answers = [r#"{"b":"x","a":1}"#, r#"{"b":"X","a":1}"#, r#"{"a": 1, "b": "x"}"#];
    assert_eq!(answers.map(|answer| score(&Graders::default(), &case, answer)), [1.0, 0.0, 0.0]);
}

#[test]
fn text_that_is_not_json_differs_from_any_object() {
    let entry = json!({"type": "not-equals", "value": {"a": 1}});
    let case = case(None, vec![from_assert(&entry, &Variables::new()).unwrap()]);
    let answers = ["hello", r#"{"a": 2}"#, r#"{"a": 1}"#];
    assert_eq!(answers.map(|answer| score(&Graders::default(), &case, answer)), [1.0, 1.0, 0.0]);
}

#[test]
fn an_assertion_that_cannot_be_honoured_is_refused_by_name() {
    for (text, cause) in [
        ("javascript: output.length > 1", "\"javascript\" runs code"),
        ("fn:true", "\"fn\" runs code"),
        ("similar(0.8): hello", "\"similar\" is not supported"),
        ("file://check.py", "check.py"),
        ("contains: {{ town }}", "{{ town }}"),
        ("contains:", "needs some text"),
        (r#"contains-any: a, "b, c"#, "closing quote"),
        (r#"contains-any: "a" b, c"#, "closing quote"),
        ("regex: (?=a)", "not a regular expression"),
    ] {
        let error = from_cell(text, &Variables::new()).unwrap_err();
        assert!(error.0.contains(cause), "{error}");
    }
    for (entry, cause) in
        [(json!({"type": "vibes"}), "vibes"), (json!({"type": "is-json", "transform": "x"}), "transform")]
    {
        assert!(from_assert(&entry, &Variables::new()).unwrap_err().0.contains(cause));
    }
}

#[test]
fn a_grader_is_suggested_where_the_present_one_would_fail_right_answers() {
    let suggested = |present: &Graders, answer: &str| {
        let numbered = |text: &str, n: usize| text.replace('N', &(n + 10).to_string());
        let cases = (0..20)
            .map(|n| Case::new(&numbered("Ship N left in May.", n), Some(&numbered(answer, n))).unwrap());
        let suggestion = suggest(present, &Vec::from_iter(cases))?;
        let written = toml::from_str::<toml::Table>(&suggestion.toml).unwrap()["grader"].clone();
        assert_eq!(written.clone().try_into::<Grader>().unwrap(), suggestion.grader);
        written["kind"].as_str().map(str::to_owned)
    };
    for (answer, kind) in [
        ("Twice 6 is 12.\n#### N", Some("number")),
        ("1,0N", Some("number")),
        (r#"{"ship": N}"#, Some("json")),
        ("ship N", Some("f1")),
        ("It left in May, and so it will not be back in port for N more days.", Some("judge")),
        ("May", None),
        ("3", None),
        ("order-N", None),
    ] {
        assert_eq!(suggested(&Graders::default(), answer).as_deref(), kind, "{answer}");
    }
    assert_eq!(suggested(&Grader::F1 {}.into(), "1,0N"), None);
}

#[test]
fn two_assertions_that_name_different_answers_must_both_hold() {
    let case = case(Some("red"), vec![cell("red"), cell("green")]);
    assert_eq!(case.check(&Graders::default()).unwrap().unwrap().len(), 2);
}
