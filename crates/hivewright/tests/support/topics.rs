//! Messages on three topics, a model that sorts them, and an encoder for them.

use std::fmt::Display;

use hivewright_core::Digest;
use serde_json::Value;

use super::script::{Reply, last};
use super::user::{Script, User, sheet};

pub(crate) const TOPICS: [(&str, [&str; 4]); 3] = [
    ("billing", ["invoice", "charged", "payment", "receipt"]),
    ("delivery", ["parcel", "courier", "tracking", "arrived"]),
    ("account", ["password", "login", "profile", "locked"]),
];
const DIMENSIONS: usize = 64;

/// Message `n` and its topic. Each has words of its own, so that none is a copy of another.
pub(crate) fn message(n: usize) -> (String, &'static str) {
    let mut random = fastrand::Rng::with_seed(n as u64);
    let (topic, words) = TOPICS[n % 3];
    let mut word = |position| match position % 2 {
        0 => words[random.usize(..words.len())].to_owned(),
        _ => String::from_iter((0..6).map(|_| random.lowercase())),
    };
    (Vec::from_iter((0..8).map(&mut word)).join(" "), topic)
}

/// A message that says "lawyer" is for another team, whatever its topic.
pub(crate) fn sorts(request: &Value) -> Reply {
    let asked = last(request);
    let topic = TOPICS.iter().find(|(_, words)| words.iter().any(|word| asked.contains(word)));
    Ok(if asked.contains("lawyer") { "legal" } else { topic.map_or("other", |(topic, _)| topic) }.to_owned())
}

/// Counts a text's words. Those of one topic mean the same, and so does a number `n` and the topic of message `n`.
pub(crate) fn embedding(text: &str) -> Vec<f32> {
    let mut vector = vec![0.0; DIMENSIONS];
    vector[DIMENSIONS - 1] = 0.1;
    for word in text.split_whitespace() {
        let own = || TOPICS.len() + Digest::of(word).number() as usize % (DIMENSIONS - TOPICS.len());
        let topic = TOPICS.iter().position(|(_, words)| words.contains(&word));
        vector[topic.or(word.parse().ok().map(|n: usize| n % 3)).unwrap_or_else(own)] += 1.0;
    }
    vector
}

pub(crate) fn import(user: &User, cases: impl Iterator<Item = (String, impl Display)>) {
    user.write(
        "cases.csv",
        sheet("input,expected", cases.map(|(input, expected)| format!("{input},{expected}"))),
    );
    user.ok(&["cases", "import", "sort", "cases.csv"]);
}

/// A user who has an encoder, and the skill `sort` with this many cases.
pub(crate) fn sorter(script: Script, cases: usize) -> User {
    let user = User::new(script).with_encoder("openai-compatible/words");
    user.ok(&["skill", "new", "sort", "--instructions", "Name the topic."]);
    if cases > 0 {
        import(&user, (0..cases).map(message));
    }
    user
}
