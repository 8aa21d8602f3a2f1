//! Finding the texts most like a query, by BM25.

use std::collections::{BTreeSet, HashMap};

use unicode_segmentation::UnicodeSegmentation;

use crate::text::fold;

const K1: f64 = 1.2;
const B: f64 = 0.75;

pub struct Index {
    /// For each term, the texts that hold it and how often.
    postings: HashMap<String, Vec<(usize, u32)>>,
    lengths: Vec<f64>,
}

impl Index {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut index = Self { postings: HashMap::new(), lengths: Vec::new() };
        for (position, text) in texts.into_iter().enumerate() {
            let terms = terms(text);
            index.lengths.push(terms.len() as f64);
            for term in terms {
                let posting = index.postings.entry(term).or_default();
                match posting.last_mut() {
                    Some((last, count)) if *last == position => *count += 1,
                    _ => posting.push((position, 1)),
                }
            }
        }
        index
    }

    /// The positions of the texts that share anything with `query`, the most alike first.
    pub fn rank(&self, query: &str) -> Vec<usize> {
        let total = self.lengths.len() as f64;
        let usual_length = self.lengths.iter().sum::<f64>() / total;
        let mut scores = vec![0.0; self.lengths.len()];
        for posting in BTreeSet::from_iter(terms(query)).iter().filter_map(|term| self.postings.get(term)) {
            let holders = posting.len() as f64;
            let rarity = ((total - holders + 0.5) / (holders + 0.5)).ln_1p();
            for &(position, count) in posting {
                let damping = K1 * (1.0 - B + B * self.lengths[position] / usual_length);
                scores[position] += rarity * f64::from(count) * (K1 + 1.0) / (f64::from(count) + damping);
            }
        }
        let mut ranked: Vec<usize> = (0..scores.len()).filter(|&position| scores[position] > 0.0).collect();
        ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        ranked
    }
}

/// Words, and runs of characters that let forms of a word match in any language with no dictionary: four letters
/// for alphabets; one and two characters for Chinese, Japanese and Korean, where words have no spaces between
/// them or carry particles.
fn terms(text: &str) -> Vec<String> {
    let text = fold(text);
    let mut terms = Vec::new();
    for run in text.split(|c| !is_syllabic(c)) {
        let run: Vec<char> = run.chars().collect();
        terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
    }
    for word in text.split(is_syllabic).flat_map(str::unicode_words) {
        let padded: Vec<char> = format!(" {word} ").chars().collect();
        terms.push(String::from_iter(&padded));
        if padded.len() > 4 {
            terms.extend(padded.windows(4).map(String::from_iter));
        }
    }
    terms
}

fn is_syllabic(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{323AF}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(texts: &[&str], query: &str, nearest: usize) {
        assert_eq!(Index::new(texts.iter().copied()).rank(query).first(), Some(&nearest), "{query}");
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
        assert!(Index::new(["alpha", "beta"]).rank("gamma").is_empty());
        assert!(Index::new([]).rank("gamma").is_empty());
    }
}
