//! Which answers a student can learn, and when two are the same.

use hivewright_core::chat::Constraint;
use hivewright_core::skill::Skill;
use hivewright_student::Answers;

fn of(answers: &[impl AsRef<str>]) -> Result<Answers, String> {
    let answers = Vec::from_iter(answers.iter().map(AsRef::as_ref));
    Answers::of(&Skill::default(), &answers).map_err(|error| error.to_string())
}

#[test]
fn labels_agree_whatever_their_case_and_spacing() {
    let answers = of(&["Billing", "billing ", "Delivery", "delivery"]).unwrap();
    assert!(answers.agree("Billing", " BILLING") && !answers.agree("Billing", "Delivery"));
    assert!(!answers.agree("refunds", "returns"), "two labels that it does not know are not the same");
}

#[test]
fn objects_agree_whatever_the_order_of_their_fields() {
    let answers =
        of(&[r#"{"queue":"bug","urgent":true}"#, r#"{"queue":"sales","urgent":false}"#].repeat(2)).unwrap();
    let own = r#"{"queue":"bug","urgent":false}"#;
    assert!(answers.agree(own, "```json\n{\"urgent\": false, \"queue\": \"Bug\"}\n```"));
    for other in [
        r#"{"queue":"bug"}"#,
        r#"{"queue":"bug","urgent":"false"}"#,
        r#"{"queue":"bug","urgent":false,"a":1}"#,
    ] {
        assert!(!answers.agree(own, other), "{other}");
    }
}

#[test]
fn free_text_is_refused_with_the_field_that_has_it() {
    let sentences = Vec::from_iter((0..30).map(|n| format!("Your order {n} is on its way.")));
    assert_eq!(
        of(&sentences).unwrap_err(),
        "30 of the 30 answers occur only once or are too long for a label"
    );
    let objects =
        Vec::from_iter(sentences.iter().map(|why| format!(r#"{{"queue":"delivery","why":"{why}"}}"#)));
    assert!(of(&objects).unwrap_err().contains("values of the field \"why\""));
}

#[test]
fn a_skills_own_labels_count_however_seldom_they_are_seen() {
    let skill =
        Skill { output: Some(Constraint::Labels(vec!["yes".into(), "no".into()])), ..Skill::default() };
    let answers = Answers::of(&skill, &["Yes", "maybe", "maybe"]).unwrap();
    assert!(answers.agree("yes", "YES") && !answers.agree("maybe", "maybe"));
}

#[test]
fn too_many_labels_are_refused() {
    let labels = |count: usize| Vec::from_iter((0..2 * count).map(|n| format!("label {}", n / 2)));
    assert!(of(&labels(1000)).is_ok());
    assert!(of(&labels(1001)).unwrap_err().contains("1001 different values"));
}
