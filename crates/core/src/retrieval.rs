//! Finding the examples most like a request, by BM25.
//!
//! A short text shares few terms with any one example, so chance matches decide much. Examples with the same answer
//! are therefore also scored together, as one long text, and each example takes on its group's score. Where every
//! answer is different, that changes nothing.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use unicode_segmentation::UnicodeSegmentation;

use crate::input::Input;
use crate::skill::{Example, Skill};
use crate::text::{fold, normalise};

/// BM25's `k1`, which sets how soon repeats of a term stop counting. In a group they go on counting for longer.
const SATURATION: f64 = 1.2;
const GROUP_SATURATION: f64 = 5.0;
/// BM25's `b`.
const LENGTH_DISCOUNT: f64 = 0.75;
/// How much a group's score counts, beside an example's own.
const GROUP_WEIGHT: f64 = 2.0;

/// The texts that hold a term, and how often.
type Posting = Vec<(u32, u32)>;

struct Term {
    posting: Posting,
    /// Its weights where no example is left out, from the first time that a query has it.
    weights: OnceLock<Weights>,
}

/// What a term adds to the score of each example, and of each group, that holds it.
type Weights = [Vec<(u32, f64)>; 2];

/// The texts that are scored: the examples, or their groups. One of no length is absent.
struct Texts {
    lengths: Vec<f64>,
    count: f64,
    usual_length: f64,
    saturation: f64,
}

pub struct Index {
    terms: HashMap<String, Term>,
    entries: Vec<Entry>,
    /// Every example is a lone message.
    is_plain: bool,
}

struct Entry {
    input: String,
    length: f64,
    /// The position of the first example with the same answer.
    group: usize,
}

/// Whether an input may be shown examples that would give its answer away.
#[derive(Debug, Clone, Copy)]
pub enum OwnExample<'a> {
    Allowed,
    /// For a case that is being graded: its own example is left out, and so are those whose [`key`] is in this set.
    Withheld(&'a BTreeSet<String>),
}

/// The same for inputs that differ only in letter case or spacing.
pub fn key(input: &Input) -> String {
    normalise(&input.text_and_hashes())
}

/// The positions of all of `texts`, the most like `query` first.
pub fn nearest_first(texts: &[impl AsRef<str>], query: &str) -> Vec<usize> {
    let example = |(at, text): (usize, &str)| Example { input: text.into(), output: at.to_string() };
    let examples = Vec::from_iter(texts.iter().map(AsRef::as_ref).enumerate().map(example));
    let ranked = Index::new(&examples).rank(query);
    let found = BTreeSet::from_iter(ranked.iter().copied());
    ranked.into_iter().chain((0..texts.len()).filter(|at| !found.contains(at))).collect()
}

impl Index {
    /// The examples to show with `input`: the fixed ones, then those retrieved, with the nearest last. This must be the
    /// index of the skill's pool. `closeness`, where an encoder has measured it for each of the pool, takes BM25's place.
    pub fn examples<'a>(
        &self,
        skill: &'a Skill,
        input: &Input,
        own: OwnExample<'_>,
        closeness: Option<&[f32]>,
    ) -> Vec<&'a Example> {
        let mut fixed = Vec::from_iter(&skill.examples);
        let rank = |counts: &dyn Fn(&Entry) -> bool| match closeness {
            Some(closeness) => {
                let mut ranked =
                    Vec::from_iter((0..self.entries.len()).filter(|&at| counts(&self.entries[at])));
                ranked.sort_by(|&a, &b| closeness[b].total_cmp(&closeness[a]));
                ranked
            }
            None if self.takes_last_message(input) => self.rank_among(&input.text, counts),
            None => self.rank_among(&input.full_text(), counts),
        };
        let ranked = match own {
            OwnExample::Allowed => rank(&|_| true),
            OwnExample::Withheld(others) => {
                let own = [key(input), normalise(&input.text)];
                let may_show = |key: &String| !own.contains(key) && !others.contains(key);
                fixed.retain(|example| may_show(&key(&example.input)));
                // An example that is left out does not speak for its group either.
                rank(&|entry| may_show(&entry.input))
            }
        };
        let count = skill.nearest.as_ref().map_or(0, |nearest| nearest.count);
        let ranked = ranked.into_iter().map(|position| &skill.pool()[position]);
        let nearest: Vec<&Example> = ranked.filter(|example| !fixed.contains(example)).take(count).collect();
        fixed.into_iter().chain(nearest.into_iter().rev()).collect()
    }

    /// Like is compared with like: a pool of lone messages is searched for the user's last one.
    pub fn takes_last_message(&self, input: &Input) -> bool {
        self.is_plain && !input.text.is_empty()
    }

    pub fn new(examples: &[Example]) -> Self {
        let is_plain = examples.iter().all(|example| example.input.is_plain());
        let mut index = Self { terms: HashMap::new(), entries: Vec::new(), is_plain };
        let mut groups = HashMap::new();
        for (position, example) in examples.iter().enumerate() {
            let terms = terms(&example.input.full_text());
            let group = *groups.entry(normalise(&example.output)).or_insert(position);
            index.entries.push(Entry { input: key(&example.input), length: terms.len() as f64, group });
            for term in terms {
                let empty = || Term { posting: Posting::new(), weights: OnceLock::new() };
                let posting = &mut index.terms.entry(term).or_insert_with(empty).posting;
                match posting.last_mut() {
                    Some((last, count)) if *last as usize == position => *count += 1,
                    _ => posting.push((position as u32, 1)),
                }
            }
        }
        index
    }

    /// The positions of the examples that share anything with `query`, the most alike first.
    pub fn rank(&self, query: &str) -> Vec<usize> {
        self.rank_among(query, |_| true)
    }

    fn rank_among(&self, query: &str, counts: impl Fn(&Entry) -> bool) -> Vec<usize> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let lengths: Vec<f64> =
            self.entries.iter().map(|entry| if counts(entry) { entry.length } else { 0.0 }).collect();
        let mut group_lengths = vec![0.0; lengths.len()];
        self.entries.iter().zip(&lengths).for_each(|(entry, length)| group_lengths[entry.group] += length);
        let has_all = self.entries.iter().zip(&lengths).all(|(entry, length)| entry.length == *length);
        let mut scores = [vec![0.0; lengths.len()], vec![0.0; lengths.len()]];
        let texts = [Texts::new(lengths, SATURATION), Texts::new(group_lengths, GROUP_SATURATION)];
        for term in BTreeSet::from_iter(terms(query)).iter().filter_map(|term| self.terms.get(term)) {
            let weigh = || self.weigh(&term.posting, &texts);
            let weights = if has_all { term.weights.get_or_init(weigh) } else { &weigh() };
            for (scores, weights) in scores.iter_mut().zip(weights) {
                weights.iter().for_each(|&(position, weight)| scores[position as usize] += weight);
            }
        }
        let [own, group] = scores.map(shares_of_best);
        let score = |position: usize| own[position] + GROUP_WEIGHT * group[self.entries[position].group];
        let found = (0..own.len()).filter(|&position| own[position] > 0.0);
        let mut ranked = Vec::from_iter(found.map(|position| (score(position), position)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, position)| position).collect()
    }

    fn weigh(&self, posting: &Posting, [examples, groups]: &[Texts; 2]) -> Weights {
        let own = posting.iter().copied().filter(|&(position, _)| examples.lengths[position as usize] > 0.0);
        let own = Posting::from_iter(own);
        let group = |&(position, count): &(u32, u32)| (self.entries[position as usize].group as u32, count);
        let mut by_group = Posting::from_iter(own.iter().map(group));
        by_group.sort_unstable_by_key(|&(group, _)| group);
        let summed = |run: &[(u32, u32)]| (run[0].0, run.iter().map(|(_, count)| count).sum());
        let by_group = Posting::from_iter(by_group.chunk_by(|a, b| a.0 == b.0).map(summed));
        [examples.bm25(&own), groups.bm25(&by_group)]
    }
}

impl Texts {
    fn new(lengths: Vec<f64>, saturation: f64) -> Self {
        let count = lengths.iter().filter(|&&length| length > 0.0).count() as f64;
        Self { usual_length: lengths.iter().sum::<f64>() / count, lengths, count, saturation }
    }

    /// What one term adds to the score of each text that holds it.
    fn bm25(&self, posting: &Posting) -> Vec<(u32, f64)> {
        let holders = posting.len() as f64;
        let rarity = ((self.count - holders + 0.5) / (holders + 0.5)).ln_1p();
        let weight = |&(position, count): &(u32, u32)| {
            let length = self.lengths[position as usize];
            let damping =
                self.saturation * (1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * length / self.usual_length);
            (position, rarity * f64::from(count) / (f64::from(count) + damping))
        };
        posting.iter().map(weight).collect()
    }
}

fn shares_of_best(scores: Vec<f64>) -> Vec<f64> {
    let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    scores.into_iter().map(|score| score / best).collect()
}

/// Words, and runs of characters that let forms of a word match in any language with no dictionary: three letters
/// for alphabets; one and two characters for Chinese, Japanese and Korean, where words have no spaces between
/// them or carry particles. Students' weights hold their hashes, so they must stay as they are.
pub fn terms(text: &str) -> Vec<String> {
    let text = fold(text);
    let mut terms = Vec::new();
    for run in text.split(|c| !is_syllabic(c)) {
        let run: Vec<char> = run.chars().collect();
        terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
    }
    for word in text.split(is_syllabic).flat_map(str::unicode_words) {
        let padded: Vec<char> = format!(" {word} ").chars().collect();
        terms.push(String::from_iter(&padded));
        if padded.len() > 3 {
            terms.extend(padded.windows(3).map(String::from_iter));
        }
    }
    terms
}

pub(crate) fn is_syllabic(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{323AF}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index(examples: &[(&str, &str)]) -> Index {
        Index::new(
            &examples
                .iter()
                .map(|&(input, output)| Example { input: input.into(), output: output.into() })
                .collect::<Vec<_>>(),
        )
    }

    fn check(texts: &[&str], query: &str, nearest: usize) {
        let examples: Vec<(&str, &str)> = texts.iter().map(|&text| (text, text)).collect();
        assert_eq!(index(&examples).rank(query).first(), Some(&nearest), "{query}");
    }

    #[test]
    fn forms_of_a_word_match() {
        check(&["my parcel is late", "I was charged twice"], "Double CHARGE?", 1);
    }

    #[test]
    fn chinese_matches_without_spaces() {
        check(&["我的订单还没有发货", "我想申请退款", "密码忘记了怎么办"], "请问退款多久到账", 1);
    }

    #[test]
    fn korean_matches_across_particles() {
        check(
            &["배송이 너무 늦어요", "비밀번호를 잊어버렸어요", "환불을 받고 싶어요"],
            "환불은 언제 되나요",
            2,
        );
    }

    #[test]
    fn unrelated_texts_are_not_ranked() {
        assert!(index(&[("alpha", "a"), ("beta", "b")]).rank("storm").is_empty());
        assert!(index(&[]).rank("storm").is_empty());
    }

    #[test]
    fn examples_that_agree_outweigh_one_chance_match() {
        let index =
            index(&[("monday", "calendar"), ("card", "billing"), ("fee", "billing"), ("tax", "billing")]);
        assert_eq!(index.rank("card fee tax monday").last(), Some(&0));
    }

    #[test]
    fn a_hidden_example_has_no_say() {
        let all = [
            ("late parcel", "delivery"),
            ("late fee", "billing"),
            ("parcel lost", "delivery"),
            ("late parcel fee", "billing"),
        ];
        let others = index(&all).rank_among("late parcel fee", |entry| entry.input != "late parcel fee");
        assert_eq!(others, index(&all[..3]).rank("late parcel fee"));
        assert_eq!(index(&all).rank("late parcel fee")[0], 3);
    }

    fn shown(own: OwnExample<'_>) -> Vec<String> {
        let pool = [("late parcel", "delivery"), ("late fee", "billing"), ("login", "account")];
        let pool = pool.map(|(input, output)| Example { input: input.into(), output: output.into() });
        let skill = Skill {
            nearest: Some(crate::skill::Nearest { count: 2, pool: pool.into(), encoder: None }),
            ..Skill::default()
        };
        let examples = Index::new(skill.pool()).examples(&skill, &"Late parcel".into(), own, None);
        examples.into_iter().map(|example| example.input.text.clone()).collect()
    }

    #[test]
    fn the_nearest_example_stands_next_to_the_input() {
        assert_eq!(shown(OwnExample::Allowed), ["late fee", "late parcel"]);
    }

    #[test]
    fn a_graded_case_is_never_its_own_example() {
        assert_eq!(shown(OwnExample::Withheld(&BTreeSet::new())), ["late fee"]);
        assert!(shown(OwnExample::Withheld(&["late fee".to_owned()].into())).is_empty());
    }
}
