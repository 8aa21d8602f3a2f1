//! The kinds of search that Meta tells apart.

use hivewright_core::case::Case;
use hivewright_core::clusters::Labels;
use hivewright_core::skill::Skill;
use hivewright_core::skill::delta::Operator;
use hivewright_core::text::word;

use super::embeddings::LEAST_CASES;
use super::search::{CASES_READ, Worm};

impl Worm<'_> {
    /// In words, all that is known to change which operators can be tried, or pay.
    pub(crate) fn kind_of_search(&self, skill: &Skill, cases: &[Case]) -> String {
        let work = match () {
            () if !skill.allowed_tools.is_empty() => "work with tools",
            () if Labels::of(&cases[..cases.len().min(CASES_READ)]).is_empty() => "open answers",
            () => "labels",
        };
        let has_learned = skill.all_examples().next().is_some() || skill.student.is_some();
        let worker = skill.model.clone().unwrap_or_else(|| self.models.worker.name());
        let forbidden = Operator::ALL.iter().filter(|operator| self.settings.forbids(operator));
        let facts = [
            Some(format!("{work} on {worker}")),
            Some(format!("reflection on {}", self.models.worm.name()))
                .filter(|_| self.models.worm.name() != worker),
            has_learned.then(|| "examples already".to_owned()),
            (cases.len() < LEAST_CASES).then(|| "few cases".to_owned()),
        ];
        let forbidden = forbidden.map(|operator| format!("no {}", word(operator)));
        Vec::from_iter(facts.into_iter().flatten().chain(forbidden)).join(", ")
    }
}
