//! Counting and comparing words. In a script that is written without spaces, each character counts as one.

use std::sync::LazyLock;

use regex::Regex;

use crate::Score;
use crate::text::{fold, normalise};

static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}";
    Regex::new(&format!(r"[{unspaced}]\p{{M}}*|[^\s{unspaced}]+")).expect("the pattern is valid")
});

static PUNCTUATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{P}[:punct:]]").expect("the pattern is valid"));

/// A dash or a bullet that stands alone is not a word.
pub(super) fn count(text: &str) -> usize {
    WORD.find_iter(text).filter(|word| word.as_str().contains(char::is_alphanumeric)).count()
}

/// SQuAD's F1: twice the words in common, over the words of both. Case, punctuation and English articles are ignored.
pub(super) fn f1(answer: &str, expected: &str) -> Score {
    let mut wanted = compared(expected);
    // The grade "A" has no words left, and neither has an empty answer.
    if wanted.is_empty() {
        return (normalise(answer) == normalise(expected)).into();
    }
    let mut given = compared(answer);
    let both = given.len() + wanted.len();
    given.sort_unstable();
    wanted.sort_unstable();
    let mut given = given.into_iter().peekable();
    let mut common = 0;
    for word in wanted {
        while given.next_if(|next| *next < word).is_some() {}
        common += usize::from(given.next_if_eq(&word).is_some());
    }
    Score::share(2 * common, both)
}

fn compared(text: &str) -> Vec<String> {
    let folded = fold(text);
    let bare = PUNCTUATION.replace_all(&folded, "");
    let words = WORD.find_iter(&bare).map(|word| word.as_str());
    words.filter(|word| !matches!(*word, "a" | "an" | "the")).map(str::to_owned).collect()
}
