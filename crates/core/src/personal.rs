//! Keeping users' personal details out of what a model writes after reading their cases.
//!
//! A detail is known by its rarity: a name, a number or a phrase that only one or two groups of cases have is no ground
//! for a general rule. That needs no list of names, and works in any language that puts spaces between words.

use std::collections::{BTreeSet, HashMap, HashSet};

use unicode_segmentation::UnicodeSegmentation;

use crate::case::Case;
use crate::excerpt::gist;
use crate::grouping::by_group;
use crate::text::fold;

const PLACEHOLDER: &str = "[…]";
/// What this many groups have is the subject's own vocabulary.
pub(crate) const COMMON: usize = 3;
/// Among fewer, even ordinary words are rare, and only capitals and digits tell.
const MANY_GROUPS: usize = 10;
/// A shorter number is as likely to be a threshold.
const DIGITS_OF_AN_ID: usize = 5;

struct Word<'a> {
    at: usize,
    text: &'a str,
    key: String,
    /// It has a capital that no start of a sentence explains.
    is_proper: bool,
}

impl Word<'_> {
    fn has_capital(&self) -> bool {
        self.text.starts_with(char::is_uppercase) && self.key != "i"
    }

    fn could_be_of_a_name(&self) -> bool {
        self.has_capital() || self.text.starts_with(char::is_numeric)
    }

    fn is_identifier(&self) -> bool {
        let digits = self.text.chars().filter(char::is_ascii_digit).count();
        let has_letters = self.text.chars().any(char::is_alphabetic);
        digits >= DIGITS_OF_AN_ID || (has_letters && digits > 1)
    }

    /// As a user's name or a host is.
    fn is_dotted(&self) -> bool {
        self.text.starts_with(char::is_alphabetic) && self.text.contains(['.', '_'])
    }
}

fn words(text: &str) -> Vec<Word<'_>> {
    let mut end = 0;
    let word = |(at, text_of_word): (usize, &'_ str)| {
        let starts_sentence = end == 0 || text[end..at].contains(['.', '!', '?', '\n']);
        end = at + text_of_word.len();
        let text = &text[at..end];
        let key = fold(text.trim_end_matches("'s").trim_end_matches("’s"));
        let word = Word { at, text, key, is_proper: false };
        Word { is_proper: word.has_capital() && !starts_sentence, ..word }
    };
    text.unicode_word_indices().map(word).collect()
}

fn phrase(pair: &[Word<'_>]) -> String {
    format!("{} {}", pair[0].key, pair[1].key)
}

fn keys(words: &[Word<'_>]) -> impl Iterator<Item = String> {
    words.windows(2).map(phrase).chain(words.iter().map(|word| word.key.clone()))
}

/// The words of some cases, and how widely each is used.
#[derive(Default)]
pub struct Vocabulary {
    /// For each word, and each two in a row, the number of groups that have it.
    groups: HashMap<String, usize>,
    /// Words that the prompt has already.
    public: HashSet<String>,
    has_many_groups: bool,
}

impl Vocabulary {
    /// `public` is what every user's request is sent with anyway.
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Case>, public: &str) -> Self {
        let mut vocabulary =
            Self { public: words(public).into_iter().map(|word| word.key).collect(), ..Self::default() };
        let groups = by_group(cases, |case| case.group_id());
        vocabulary.has_many_groups = groups.len() >= MANY_GROUPS;
        for group in groups {
            let mut own = HashSet::new();
            for case in group {
                for text in [case.input.full_text()].iter().chain(&case.expected).chain(&case.note) {
                    let text = gist(text);
                    let words = words(&text);
                    own.extend(keys(&words));
                }
            }
            own.into_iter().for_each(|key| *vocabulary.groups.entry(key).or_default() += 1);
        }
        vocabulary
    }

    fn spread(&self, key: &str) -> usize {
        if self.public.contains(key) { usize::MAX } else { self.groups.get(key).copied().unwrap_or(0) }
    }

    /// Two words that look like a name or an address, and are not the prompt's own.
    fn is_name(&self, pair: &[Word<'_>]) -> bool {
        pair.iter().any(|word| !self.public.contains(&word.key)) && pair.iter().all(Word::could_be_of_a_name)
    }

    fn details(&self, text: &str, words: &[Word<'_>], quoted: &str) -> Vec<bool> {
        let quoted = self::words(quoted);
        let proper = HashSet::<&String>::from_iter(quoted.iter().filter(|it| it.is_proper).map(|it| &it.key));
        let seen = HashSet::<String>::from_iter(keys(&quoted));
        let spread = |key: &String| self.spread(key).max(seen.contains(key).into());
        let is_rare = |key: &String| (1..COMMON).contains(&spread(key));
        let is_detail = |word: &Word<'_>| {
            let is_named = word.is_proper || proper.contains(&word.key) || word.is_dotted();
            is_rare(&word.key) && (word.is_identifier() || (is_named && self.has_many_groups))
        };
        let mut details = Vec::from_iter(words.iter().map(is_detail));
        for (at, pair) in words.windows(2).enumerate() {
            let is_rare = is_rare(&phrase(pair));
            let is_mail = &text[pair[0].at + pair[0].text.len()..pair[1].at] == "@";
            let is_one_persons = self.has_many_groups && pair.iter().all(|word| self.spread(&word.key) == 1);
            let is_beside_a_detail = details[at] || details[at + 1];
            if (is_rare && (is_mail || is_one_persons))
                || (self.is_name(pair) && (is_rare || (is_beside_a_detail && spread(&phrase(pair)) > 0)))
            {
                details[at..at + 2].fill(true);
            }
        }
        details
    }

    /// `text` with a placeholder for each run of details, if it has any. Its writer had read `quoted`, which may hold
    /// more than the cases do, such as a file's text or a tool's result.
    pub fn redacted(&self, text: &str, quoted: &str) -> Option<String> {
        let words = words(text);
        let details = self.details(text, &words, quoted);
        let mut redacted = String::new();
        let mut end = 0;
        for (position, word) in words.iter().enumerate().filter(|(position, _)| details[*position]) {
            if position == 0 || !details[position - 1] {
                redacted.extend([&text[end..word.at], PLACEHOLDER]);
            }
            end = word.at + word.text.len();
        }
        (end > 0).then(|| redacted + &text[end..])
    }

    /// Names in `text` that many cases have. They are usually those of products and places, but only a person can tell.
    pub fn names_in(&self, text: &str) -> BTreeSet<String> {
        let words = words(text);
        let whole = |pair: &[Word<'_>]| text[pair[0].at..pair[1].at + pair[1].text.len()].to_owned();
        let is_named = |pair: &&[Word<'_>]| {
            let looks_personal = whole(pair).contains('@') || (self.is_name(pair) && pair[1].is_proper);
            looks_personal && self.spread(&phrase(pair)) > 0
        };
        words.windows(2).filter(is_named).map(whole).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vocabulary() -> Vocabulary {
        let usual = (0..9).map(|n| format!("My card failed on Apple Pay in the street, with a fee of {n}"));
        let particular = [
            "Maria Okafor here, at 14 Alder Street. My card failed",
            "write to m.okafor@example.com or call +44 7700 900123 about order AB-48213",
            "i am tobias wrenn and my fee was 210",
            "Ich heiße Jürgen und wohne in der Lindenallee",
        ];
        let cases =
            usual.chain(particular.map(str::to_owned)).map(|text| Case::new(&text, Some("Billing")).unwrap());
        Vocabulary::of(&Vec::from_iter(cases), "Route to Billing or Zurich.")
    }

    #[test]
    fn what_one_user_gave_is_taken_out() {
        for (written, kept) in [
            ("Maria Okafor of 14 Alder Street goes to Billing.", "[…] of […] goes to Billing."),
            ("Treat okafor's mail (m.okafor@example.com) so.", "Treat […] mail ([…]) so."),
            ("Ring +44 7700 900123 on AB-48213.", "Ring +[…] on […]."),
            ("As for tobias wrenn, ask.", "As for […], ask."),
            ("Wie bei Jürgen, Lindenallee", "Wie bei […]"),
        ] {
            assert_eq!(vocabulary().redacted(written, "It is Okafor.").as_deref(), Some(kept));
        }
    }

    #[test]
    fn the_subjects_own_words_stay_and_a_common_name_is_pointed_out() {
        let rule =
            "Reply Billing when a card failed on Apple Pay, in Zurich or in Oslo, or a fee is over 210.";
        assert_eq!(vocabulary().redacted(rule, ""), None);
        assert_eq!(Vec::from_iter(vocabulary().names_in(rule)), ["Apple Pay"]);
    }

    #[test]
    fn what_only_a_tool_showed_is_taken_out_too() {
        let redacted = vocabulary().redacted("Ask Ines Varga first.", "lookup → The owner is Ines Varga");
        assert_eq!(redacted.as_deref(), Some("Ask […] first."));
    }

    #[test]
    fn from_one_task_only_full_names_and_identifiers_are_taken() {
        let task = "Please have Python write report.md on Ines Varga, account 4481930";
        let redacted = Vocabulary::default().redacted(task, task);
        assert_eq!(redacted.as_deref(), Some("Please have Python write report.md on […], account […]"));
    }
}
