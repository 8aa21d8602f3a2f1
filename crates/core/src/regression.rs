//! Labels and JSON fields on which a candidate is worse, which its mean score can hide.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::case::Case;
use crate::evidence::{Graded, Pair};
use crate::gate::is_shown_worse;
use crate::text::{clip, json_in, normalise};
use crate::{Digest, Score};

const MAX_LABEL_CHARS: usize = 80;
/// With more of the answers seen only once, they are not a set of labels.
const MAX_UNSEEN_SHARE: f64 = 0.1;
/// A candidate that never gives a label has lost it, if the live version got it right this often.
const LEAST_LOST: usize = 2;
/// A label that both versions get wrong is given up after this many groups.
const GROUPS_TO_GIVE_UP: usize = 3;
/// The most groups that are run for the sake of one label, and of one field.
const MOST_FOR_A_LABEL: usize = 12;
const MOST_FOR_A_FIELD: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Facet {
    /// The cases with this expected answer.
    Label(String),
    /// This field of the expected JSON objects.
    Field(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Regression {
    #[serde(flatten)]
    pub facet: Facet,
    /// One for each group.
    pub cases: usize,
    pub baseline_right: usize,
    pub candidate_right: usize,
}

/// Follows "it" in a sentence.
impl fmt::Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match &self.facet {
            Facet::Label(name) => ("label", name),
            Facet::Field(name) => ("field", name),
        };
        let Self { cases, baseline_right, candidate_right, .. } = self;
        let name = clip(name, MAX_LABEL_CHARS);
        write!(
            f,
            "is worse on the {kind} {name:?} ({candidate_right} of {cases} right, against {baseline_right})"
        )
    }
}

fn expected_object(case: &Case) -> Option<serde_json::Map<String, Value>> {
    serde_json::from_str(case.expected.as_deref()?).ok()
}

fn facets(case: &Case) -> Vec<Facet> {
    if let Some(object) = expected_object(case) {
        return object.into_iter().map(|(field, _)| Facet::Field(field)).collect();
    }
    let label = case.expected.as_deref().filter(|label| label.chars().count() <= MAX_LABEL_CHARS);
    label.map(|label| Facet::Label(normalise(label))).into_iter().collect()
}

/// Whether an answer is right, for each of the case's facets in turn.
fn marks(case: &Case, answer: &Graded) -> Vec<bool> {
    let is_right = answer.score == Some(Score::ONE);
    let Some(expected) = expected_object(case) else { return vec![is_right] };
    let given = json_in(&answer.output).unwrap_or_default();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), normalise);
    let same = |one: &Value, other: &Value| {
        one == other
            || text(one) == text(other)
            || one.as_f64().is_some_and(|number| Some(number) == other.as_f64())
    };
    expected
        .iter()
        .map(|(field, value)| is_right || given.get(field).is_some_and(|given| same(given, value)))
        .collect()
}

/// How one version did on a facet.
#[derive(Default)]
struct Arm {
    right: usize,
    /// Right where the other version was wrong.
    alone: usize,
    /// How often it gave this label where another was expected.
    false_alarms: usize,
}

#[derive(Default)]
struct Tally {
    groups: HashSet<Digest>,
    baseline: Arm,
    candidate: Arm,
}

impl Tally {
    /// A version that gives one label for everything gets all of that label's cases right, so giving it less often
    /// is a loss only if the label's F1 falls too.
    fn looks_worse(&self) -> bool {
        let f1 = |arm: &Arm| arm.right as f64 / (self.groups.len() + arm.right + arm.false_alarms) as f64;
        self.baseline.alone > self.candidate.alone && f1(&self.candidate) < f1(&self.baseline)
    }

    fn is_significant(&self) -> bool {
        self.looks_worse() && is_shown_worse(self.baseline.alone, self.candidate.alone)
    }

    fn has_collapsed(&self) -> bool {
        self.candidate.right + self.candidate.false_alarms == 0 && self.baseline.right >= LEAST_LOST
    }

    fn is_in_doubt(&self, facet: &Facet) -> bool {
        let most = if matches!(facet, Facet::Label(_)) { MOST_FOR_A_LABEL } else { MOST_FOR_A_FIELD };
        let is_untried = self.candidate.right == 0 && self.groups.len() < GROUPS_TO_GIVE_UP;
        self.groups.len() < most && (is_untried || self.looks_worse()) && !self.is_significant()
    }
}

fn tally(pairs: &[&Pair]) -> BTreeMap<Facet, Tally> {
    let mut tallies: BTreeMap<Facet, Tally> = BTreeMap::new();
    for pair in pairs.iter().filter(|pair| pair.is_graded()) {
        let both = marks(&pair.case, &pair.baseline).into_iter().zip(marks(&pair.case, &pair.candidate));
        for (facet, (old, new)) in facets(&pair.case).into_iter().zip(both) {
            let is_label = matches!(facet, Facet::Label(_));
            let tally = tallies.entry(facet).or_default();
            if !tally.groups.insert(pair.group_id()) {
                continue;
            }
            for (arm, own, other) in [(&mut tally.baseline, old, new), (&mut tally.candidate, new, old)] {
                arm.right += usize::from(own);
                arm.alone += usize::from(own && !other);
            }
            let said = |answer: &Graded| Facet::Label(normalise(&answer.output));
            if is_label && !old {
                tallies.entry(said(&pair.baseline)).or_default().baseline.false_alarms += 1;
            }
            if is_label && !new {
                tallies.entry(said(&pair.candidate)).or_default().candidate.false_alarms += 1;
            }
        }
    }
    tallies
}

/// The labels and fields on which the candidate is shown to be worse.
pub fn find(pairs: &[&Pair]) -> Vec<Regression> {
    let shown = tally(pairs).into_iter().filter(|(_, tally)| tally.is_significant() || tally.has_collapsed());
    let regression = |(facet, tally): (Facet, Tally)| Regression {
        facet,
        cases: tally.groups.len(),
        baseline_right: tally.baseline.right,
        candidate_right: tally.candidate.right,
    };
    shown.map(regression).collect()
}

/// Picks held-out cases for the labels and fields that are in doubt. A replay stops as soon as the mean is settled, by
/// when it may have met a rare label once or never.
pub struct Targets<'a> {
    /// The rarest first.
    by_facet: Vec<(Facet, Vec<&'a Case>)>,
}

impl<'a> Targets<'a> {
    pub fn among(cases: impl IntoIterator<Item = &'a Case>) -> Self {
        let mut by_facet: HashMap<Facet, Vec<&Case>> = HashMap::new();
        let mut all = 0;
        for case in cases {
            all += 1;
            facets(case).into_iter().for_each(|facet| by_facet.entry(facet).or_default().push(case));
        }
        let is_label = |facet: &Facet| matches!(facet, Facet::Label(_));
        let seen_once = by_facet.iter().filter(|(facet, cases)| is_label(facet) && cases.len() == 1).count();
        let are_labels = seen_once as f64 <= MAX_UNSEEN_SHARE * f64::from(all);
        by_facet.retain(|facet, cases| cases.len() >= LEAST_LOST && (are_labels || !is_label(facet)));
        let mut by_facet = Vec::from_iter(by_facet);
        by_facet.sort_by(|one, other| (one.1.len(), &one.0).cmp(&(other.1.len(), &other.0)));
        Self { by_facet }
    }

    /// One more case for each facet that `pairs` leave in doubt. There are none once nothing is.
    pub fn next(&self, pairs: &[&Pair]) -> Vec<&'a Case> {
        let mut tallies = tally(pairs);
        let tried: HashSet<Digest> = pairs.iter().map(|pair| pair.case.id()).collect();
        let mut picked: Vec<&Case> = Vec::new();
        for (facet, cases) in &self.by_facet {
            let tally = tallies.remove(facet).unwrap_or_default();
            if tally.is_in_doubt(facet) {
                let fresh = cases
                    .iter()
                    .find(|case| !tally.groups.contains(&case.group_id()) && !tried.contains(&case.id()));
                picked.extend(fresh.filter(|case| !picked.contains(case)));
            }
        }
        picked
    }
}
