#![allow(clippy::unwrap_used)]

use hivewright_core::content::figures::Facts;
use hivewright_core::content::{prose, quotations};

fn is_sound(document: &str) -> bool {
    let mut facts = Facts::default();
    facts.add_rows("region | sales | share\nNorth | 1234567.8 | 0.256\nSouth Bay | 3700.66 | 0.744");
    facts.add_text("The year 2024.");
    facts.problem(document, true).is_none()
}

#[test]
fn a_figure_may_be_rounded_and_written_in_any_usual_way() {
    for document in [
        "North sold $1,234,568 in 2024, or 25.6%.",
        "12. North: 1.2 million [14]",
        "South Bay's 3.700,7 put it in the top 2 for Q3, see https://example.com/99.",
        "South Bay sold about 3,700.",
        "| North | 1234567.8 | 26 % |",
    ] {
        assert!(is_sound(document), "{document}");
    }
}

#[test]
fn a_figure_that_is_invented_or_another_rows_is_not_sound() {
    for document in [
        "North sold 1,234,000.",
        "North sold 3,701.",
        "South Bay sold 3,700.",
        "Sales grew 12%.",
        "About 1,000,000 were sold.",
        "Fine.",
    ] {
        assert!(!is_sound(document), "{document}");
    }
}

#[test]
fn a_quotation_must_be_in_a_source_and_one_that_is_not_is_shown_the_nearest() {
    let sources = ["It rained. The bees' dance shows\nthe way to food, and how far it is.".to_owned()];
    let problem = |document| quotations::problem(document, &sources, "Why do the bees dance?");
    assert_eq!(
        problem(
            "“The bees’ dance shows the way … how far it is” is \"waggle\" on \"Why do the bees dance?\""
        ),
        None
    );
    assert!(problem("Bees dance.").unwrap().starts_with("Nothing is quoted"));
    assert!(problem("> The dance shows the way to food and water").unwrap().contains("The source says"));
}

#[test]
fn a_true_quotation_about_something_else_is_no_answer() {
    let sources = ["The mill at Ashby closed in May. Ann Reed ran the mill at Corby.".to_owned()];
    let problem = |document| quotations::problem(document, &sources, "Who ran the mill at Corby?");
    let stray = problem("# Who ran the mill at Corby?\n> The mill at Ashby closed in May.");
    assert!(stray.unwrap().contains("Ann Reed"));
    assert_eq!(problem("> Ann Reed ran the mill\nShe ran Corby's, the one at Corby."), None);
}

#[test]
fn a_text_is_held_to_its_length_its_headings_and_words_of_its_own() {
    let instructions = "Write a post that has a title and three good points.";
    let problem = |text: &str, goal| prose::problem(text, &["Users".into()], goal, instructions);
    let text = "# Spec\n## 2. Users\n### Members\nThey book classes.\n## Other\nNine words more are here to be counted too.";
    assert_eq!(problem(text, "About 20 words."), None);
    assert!(problem(text, "A 200-word post.").unwrap().contains("Write more"));
    assert!(problem(text, "At most 15 words.").unwrap().contains("Shorten"));
    assert!(problem("## Users\n## Other\nSome words.", "").unwrap().contains("## Users"));
    assert!(problem(&format!("## Users\n{instructions}"), "").unwrap().contains("copies"));
    assert!(problem(&format!("{text} [Insert name]"), "").unwrap().contains("placeholder"));
    assert!(problem(&[text; 3].join("\n"), "").unwrap().contains("repeats"));
}
