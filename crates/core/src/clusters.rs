//! Sorting failures into those that one rule could mend.

use std::collections::{BTreeSet, HashMap};

use crate::Digest;
use crate::case::Case;
use crate::evidence::Graded;
use crate::excerpt::gist;
use crate::grouping::by_group;
use crate::marks::{Facet, marks};
use crate::personal::COMMON;
use crate::retrieval::nearest_first;
use crate::text::normalise;

/// Failures with nothing else in common are taken this many at a time, with those most like them.
const ALIKE: usize = 4;

/// What a cluster's failures have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// They missed this label, or this field.
    Facet(Facet),
    /// The answer should be a label, and is none.
    NoLabel,
    /// The right answer is there, with more around it.
    TooMuch,
    /// Only a part of the right answer is there.
    TooLittle,
    /// Their inputs, graders' reasons and comments are like those of the case with this id.
    Like(Digest),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Cluster {
    pub topic: Topic,
    /// Positions among the failures that were given.
    pub failures: Vec<usize>,
}

/// The answers that recur among a skill's cases, as a whole or in a field.
pub struct Labels {
    all: BTreeSet<Facet>,
    /// Only these get a rule by name. A rarer one may be a person's, in a field that is usually empty.
    common: BTreeSet<Facet>,
}

impl Labels {
    /// Where most answers come only once they are no labels, and nor are the few that repeat.
    pub fn of(cases: &[Case]) -> Self {
        let groups = by_group(cases, |case| case.group_id());
        let mut counts: HashMap<Facet, usize> = HashMap::new();
        for group in &groups {
            let facets = group.iter().flat_map(|case| marks(case, &Graded::default())).map(|mark| mark.facet);
            BTreeSet::from_iter(facets).into_iter().for_each(|facet| *counts.entry(facet).or_default() += 1);
        }
        let mut repeats: HashMap<Option<String>, usize> = HashMap::new();
        for (facet, count) in &counts {
            *repeats.entry(facet.label_set().map(str::to_owned)).or_default() += count - 1;
        }
        let is_label = |facet: &Facet| {
            facet.label_set().is_some_and(|set| 2 * repeats[&Some(set.to_owned())] >= groups.len())
        };
        counts.retain(|facet, _| is_label(facet));
        let common =
            counts.iter().filter(|(_, count)| **count >= COMMON).map(|(facet, _)| facet.clone()).collect();
        Self { all: counts.into_keys().collect(), common }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.common.iter().filter_map(Facet::name)
    }

    /// The kinds of mistake in `result`: in what it says, and in its form. There are none where only its likeness to
    /// other failures can tell.
    pub fn mistakes(&self, case: &Case, result: &Graded) -> Vec<Topic> {
        let Some(expected) = case.expected.as_deref().map(normalise) else { return Vec::new() };
        let given = normalise(&result.output);
        let is_label = |text: &String| self.all.contains(&Facet::Label(text.clone()));
        let is_named = |facet: &Facet| self.common.contains(facet) || matches!(facet, Facet::Field(_));
        let mut wrong = marks(case, result).into_iter().filter(|mark| !mark.is_right).map(|mark| mark.facet);
        let content = wrong.find(is_named).map(Topic::Facet);
        let has_more = given != expected && given.contains(&expected);
        let has_less = given != expected && !given.is_empty() && expected.contains(&given);
        match content {
            Some(_) if is_label(&expected) && !is_label(&given) && has_more => vec![Topic::NoLabel],
            Some(content) if is_label(&expected) && !is_label(&given) => vec![content, Topic::NoLabel],
            Some(content) => vec![content],
            None if is_label(&expected) && !is_label(&given) => vec![Topic::NoLabel],
            None if is_label(&expected) => Vec::new(),
            None if has_more => vec![Topic::TooMuch],
            None if has_less => vec![Topic::TooLittle],
            None => Vec::new(),
        }
    }

    /// The largest cluster comes first. A failure may be in two.
    pub fn clusters(&self, failures: &[(&Case, &Graded)]) -> Vec<Cluster> {
        let mut topics = Vec::from_iter(failures.iter().map(|(case, result)| self.mistakes(case, result)));
        let describe = |(case, result): &(&Case, &Graded)| {
            let reasons = result.problem.iter().chain(&case.note).cloned();
            gist(&Vec::from_iter(reasons.chain([case.input.full_text()])).join("\n"))
        };
        let texts = Vec::from_iter(failures.iter().map(describe));
        while let Some(first) = topics.iter().position(Vec::is_empty) {
            let others = nearest_first(&texts, &texts[first])
                .into_iter()
                .filter(|&at| at != first && topics[at].is_empty());
            for at in Vec::from_iter([first].into_iter().chain(others).take(ALIKE)) {
                topics[at].push(Topic::Like(failures[first].0.id()));
            }
        }
        let members = topics
            .into_iter()
            .enumerate()
            .flat_map(|(at, topics)| topics.into_iter().map(move |topic| (at, topic)));
        let sorted = by_group(members, |(_, topic)| topic.clone());
        let cluster = |members: Vec<(usize, Topic)>| Cluster {
            topic: members[0].1.clone(),
            failures: members.into_iter().map(|(at, _)| at).collect(),
        };
        let mut clusters = Vec::from_iter(sorted.into_iter().map(cluster));
        clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.failures.len()));
        clusters
    }
}

impl Topic {
    /// The label that its failures should have had.
    pub fn label(&self) -> Option<&Facet> {
        if let Self::Facet(facet @ (Facet::Label(_) | Facet::FieldLabel { .. })) = self {
            Some(facet)
        } else {
            None
        }
    }

    pub fn is_about_form(&self) -> bool {
        matches!(self, Self::NoLabel | Self::TooMuch)
    }

    /// Whether that label is the right one for `case`.
    pub fn is_right_for(&self, case: &Case) -> bool {
        marks(case, &Graded::default()).iter().any(|mark| Some(&mark.facet) == self.label())
    }

    /// Whether `result` gave that label where it was wrong.
    pub fn is_wrongly_given(&self, case: &Case, result: &Graded) -> bool {
        let mut wrong = marks(case, result).into_iter().filter(|mark| !mark.is_right);
        wrong.any(|mark| mark.given.is_some() && mark.given.as_ref() == self.label())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is an input, its right answer and the one given. The skill also has three cases for each of `usual`.
    fn clusters(rows: &[(&str, &str, &str)], usual: &[&str]) -> Vec<(Topic, Vec<usize>)> {
        let case = |input: &str, right: &str| Case::new(input, Some(right)).unwrap();
        let mut cases = Vec::from_iter(rows.iter().map(|(input, right, _)| case(input, right)));
        cases.extend(usual.repeat(3).into_iter().enumerate().map(|(n, right)| case(&n.to_string(), right)));
        let results =
            Vec::from_iter(rows.iter().map(|row| Graded { output: row.2.into(), ..Graded::default() }));
        let failures = Vec::from_iter(cases.iter().zip(&results));
        Labels::of(&cases).clusters(&failures).into_iter().map(|it| (it.topic, it.failures)).collect()
    }

    #[test]
    fn labels_cluster_by_the_one_that_was_missed_unless_only_the_form_is_at_fault() {
        let rows = [
            ("a", "card", "card_fee"),
            ("b", "card_fee", "card"),
            ("c", "card_fee", "Sorry."),
            ("d", "card", "It is about a card."),
        ];
        let label = |name: &str| Topic::Facet(Facet::Label(name.into()));
        assert_eq!(
            clusters(&rows, &["card", "card_fee"]),
            [(label("card_fee"), vec![1, 2]), (Topic::NoLabel, vec![2, 3]), (label("card"), vec![0])]
        );
    }

    #[test]
    fn open_answers_cluster_by_how_they_are_wrong_and_then_by_likeness() {
        let rows =
            [("Bay Springs MS", "Bay Springs", "Springs"), ("sum of 2", "4", "5"), ("sum of 3", "6", "7")];
        let like = Topic::Like(Digest::of("sum of 2"));
        assert_eq!(clusters(&rows, &[]), [(like, vec![1, 2]), (Topic::TooLittle, vec![0])]);
    }

    #[test]
    fn objects_cluster_by_a_fields_common_value_and_never_by_a_rare_one() {
        let nobody = r#"{"name": "none"}"#;
        let rows = [("a", r#"{"name": "Maria Okafor"}"#, nobody), ("b", nobody, r#"{"name": "Sir"}"#)];
        let none = Facet::FieldLabel { field: "name".into(), label: "none".into() };
        assert_eq!(
            clusters(&rows, &[nobody]),
            [(Topic::Facet(Facet::Field("name".into())), vec![0]), (Topic::Facet(none), vec![1])]
        );
    }
}
