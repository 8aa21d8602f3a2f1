//! Putting each case that changed down to one of the rules that ran together.

use hivewright_core::case::Case;
use hivewright_core::clusters::{Labels, Topic};
use hivewright_core::evidence::Graded;
use hivewright_core::excerpt::gist;
use hivewright_core::retrieval::nearest_first;

#[derive(Clone)]
pub(super) struct Rule {
    pub(super) topic: Topic,
    pub(super) text: String,
    /// A lesson of the parent's on the same topic, which it was merged with.
    pub(super) replaces: Option<String>,
    /// The inputs that it was written for.
    pub(super) sources: String,
    /// Positions among the cases, beside the parent and in the latest run that it was part of.
    pub(super) mends: Vec<usize>,
    pub(super) breaks: Vec<usize>,
}

impl Rule {
    pub(super) fn new(topic: Topic, text: String, sources: String) -> Self {
        Self { topic, text, replaces: None, sources, mends: Vec::new(), breaks: Vec::new() }
    }

    pub(super) fn pays(&self) -> bool {
        self.mends.len() > self.breaks.len()
    }
}

pub(super) fn total(results: &[Graded]) -> f64 {
    results.iter().filter_map(|result| result.score).map(f64::from).sum()
}

/// A mended case goes to the rules for the mistakes that it had, and a broken one to the rule for the label that it now
/// gets wrongly. Any other goes to the rule that is most like it, unless only its form broke, which is for a rule of
/// its own to mend.
pub(super) fn attribute(
    rules: &mut [Rule],
    labels: &Labels,
    cases: &[Case],
    before: &[Graded],
    after: &[Graded],
) {
    let texts = Vec::from_iter(rules.iter().map(|rule| format!("{}\n{}", rule.text, rule.sources)));
    for rule in rules.iter_mut() {
        rule.mends.clear();
        rule.breaks.clear();
    }
    for (position, case) in cases.iter().enumerate() {
        let (old, new) = (&before[position], &after[position]);
        let Some((old_score, new_score)) = old.score.zip(new.score).filter(|(old, new)| old != new) else {
            continue;
        };
        let is_mended = new_score > old_score;
        let mistakes = labels.mistakes(case, if is_mended { old } else { new });
        let has_lost_form = !is_mended && mistakes == [Topic::NoLabel];
        let is_cause = |topic: &Topic| match is_mended || has_lost_form {
            true => mistakes.contains(topic),
            false => topic.is_wrongly_given(case, new),
        };
        let mut causes = Vec::from_iter((0..rules.len()).filter(|&rule| is_cause(&rules[rule].topic)));
        if causes.is_empty() && !has_lost_form {
            causes.extend(nearest_first(&texts, &gist(&case.input.full_text())).first());
        }
        for cause in causes {
            let Rule { mends, breaks, .. } = &mut rules[cause];
            if is_mended { mends } else { breaks }.push(position);
        }
    }
}
