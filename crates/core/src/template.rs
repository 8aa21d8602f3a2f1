//! Variables in instructions: `{{name}}` or `{name}`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Each variable's value, by its name.
pub type Variables = BTreeMap<String, String>;

/// The fields of a JSON object as variables. A value that is not text is written as JSON, and null supplies nothing.
pub fn from_json(fields: impl IntoIterator<Item = (String, Value)>) -> Variables {
    let variable = |(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name, text)),
        other => Some((name, other.to_string())),
    };
    fields.into_iter().filter_map(variable).collect()
}

/// A name is words joined by single spaces, dots or hyphens, so JSON's braces hold none.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"([\p{L}_]\w*(?:[ .\-]\w+)*)";
    Regex::new(&format!(r"\{{\{{ *{name} *\}}\}}|\{{{name}\}}")).expect("the pattern is valid")
});
/// More are a remark in braces. A count in the pattern would copy Unicode's tables for each word, and take megabytes.
const MOST_WORDS: usize = 8;

fn placeholders(template: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let found = template.contains('{').then(|| PLACEHOLDER.captures_iter(template)).into_iter().flatten();
    found
        .filter_map(|found| Some((found.get(0)?.range(), found.get(1).or(found.get(2))?.as_str())))
        .filter(|(_, name)| name.split([' ', '.', '-']).count() <= MOST_WORDS)
}

/// The names in `template`, each once, in the order in which they first appear.
pub fn names(template: &str) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    placeholders(template).map(|(_, name)| name).filter(|name| seen.insert(*name)).collect()
}

/// `template` with each value in place of its name. A value is never read for names, and a name with no value stays.
pub(crate) fn fill(template: &str, variables: &Variables) -> String {
    if variables.is_empty() {
        return template.to_owned();
    }
    let mut filled = String::new();
    let mut copied = 0;
    for (place, value) in
        placeholders(template).filter_map(|(place, name)| Some((place, variables.get(name)?)))
    {
        filled += &template[copied..place.start];
        filled += value;
        copied = place.end;
    }
    filled + &template[copied..]
}

/// How long `template` is once it is filled, without filling it.
pub(crate) fn filled_length(template: &str, variables: &Variables) -> usize {
    template.len()
        + placeholders(template).filter_map(|(_, name)| Some(variables.get(name)?.len())).sum::<usize>()
}

/// The paragraphs before the first that `variables` fills, and the rest.
pub(crate) fn split<'a>(template: &'a str, variables: &Variables) -> (&'a str, &'a str) {
    let Some((first, _)) = placeholders(template).find(|(_, name)| variables.contains_key(*name)) else {
        return (template, "");
    };
    let (fixed, rest) = template.split_at(template[..first.start].rfind("\n\n").unwrap_or(0));
    (fixed.trim_end(), rest.trim_start_matches('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> Variables {
        pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
    }

    #[test]
    fn both_spellings_are_filled_and_other_braces_stay() {
        let template =
            r#"Into {{ language }}: {text} {missing} {"a": {text}} {} {{Ticket Title}} {{a: b}} {größe}"#;
        let values =
            variables(&[("language", "French"), ("text", "hi"), ("Ticket Title", "Late"), ("größe", "7")]);
        assert_eq!(fill(template, &values), r#"Into French: hi {missing} {"a": hi} {} Late {{a: b}} 7"#);
        assert_eq!(names(template), ["language", "text", "missing", "Ticket Title", "größe"]);
    }

    #[test]
    fn a_name_has_at_most_eight_words() {
        assert_eq!(names("{a b.c-d e f g h} {a b.c-d e f g h i} {{a b c d e f g h i}}"), ["a b.c-d e f g h"]);
    }

    #[test]
    fn a_value_is_never_expanded() {
        assert_eq!(fill("{a} {b}", &variables(&[("a", "{{b}} $1"), ("b", "{a}")])), "{{b}} $1 {a}");
    }

    #[test]
    fn the_split_keeps_a_label_with_its_variable() {
        let template = "Be brief {x}.\n\nUse the passage.\n\nPassage:\n{{context}}\n\nAnswer:";
        let (fixed, rest) = split(template, &variables(&[("context", "")]));
        assert_eq!((fixed, rest), ("Be brief {x}.\n\nUse the passage.", "Passage:\n{{context}}\n\nAnswer:"));
    }
}
