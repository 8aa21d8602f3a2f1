//! Successive halving: many variants run on a few cases, and the better half go on to twice as many.

use std::mem::discriminant;

use hivewright_core::Score;
use hivewright_core::candidate::Tried;
use hivewright_core::case::Case;
use hivewright_core::skill::Prompter;
use hivewright_core::skill::delta::Change;

use super::Search;
use crate::Result;
use crate::purse::unless_spent;

pub(super) struct Variant {
    pub(super) changes: Vec<Change>,
    pub(super) prompter: Prompter,
    /// On the first cases of the race, in order.
    scores: Vec<Option<Score>>,
}

impl Variant {
    pub(super) fn new(changes: Vec<Change>, prompter: Prompter) -> Self {
        Self { changes, prompter, scores: Vec::new() }
    }

    fn mean(&self, cases: usize) -> f64 {
        let graded: Vec<f64> = self.scores.iter().take(cases).flatten().map(|score| score.get()).collect();
        graded.iter().sum::<f64>() / graded.len().max(1) as f64
    }

    fn record(&self) -> Tried {
        let cases = self.scores.len();
        Tried {
            changes: self.changes.iter().map(Change::describe).collect(),
            cases,
            search_score: self.mean(cases),
        }
    }
}

pub(super) struct Finish {
    /// The best variant, if it beat the live version on the same cases.
    pub(super) winner: Option<Variant>,
    pub(super) tried: Vec<Tried>,
    /// The budget ran out before even the first rung was complete.
    pub(super) cut_short: bool,
}

impl Search<'_> {
    pub(super) async fn race(&self, mut field: Vec<Variant>, cases: &[Case]) -> Result<Finish> {
        let mut live = Variant::new(Vec::new(), self.colony.prompter(self.live.clone()));
        let (mut out, mut reached) = (Vec::new(), 0);
        let rungs = self.parameters.rungs;
        for rung in 1..=rungs {
            let size = (self.parameters.first_rung_cases << (rung - 1)).min(cases.len());
            if rung > 1 {
                out.push(field.split_off(field.len().div_ceil(2)));
            }
            if rung == rungs && rung > 1 {
                field.extend(self.merge(&field).await?);
            }
            let steps = field.iter().chain([&live]).map(|variant| size - variant.scores.len()).sum();
            self.colony
                .progress
                .begin(&format!("Comparing {} versions on {size} cases", field.len() + 1), steps);
            if unless_spent(self.extend([&mut live].into_iter().chain(&mut field), &cases[..size]).await)?
                .is_none()
            {
                break;
            }
            reached = size;
            // Of equals, the shorter prompt is the cheaper one.
            let size_of = |variant: &Variant| variant.prompter.skill().prompt_tokens();
            field.sort_by(|a, b| b.mean(size).total_cmp(&a.mean(size)).then(size_of(a).cmp(&size_of(b))));
        }
        let everyone = field.iter().chain(out.iter().rev().flatten()).chain([&live]);
        let tried = everyone.map(Variant::record).filter(|tried| tried.cases > 0).collect();
        let winner = field.into_iter().next().filter(|best| best.mean(reached) > live.mean(reached));
        Ok(Finish { winner, tried, cut_short: reached == 0 })
    }

    /// Variants take turns rather than mix, so that a provider's prompt cache serves each.
    async fn extend(&self, variants: impl Iterator<Item = &mut Variant>, cases: &[Case]) -> Result<()> {
        for variant in variants {
            let results =
                self.examiner.examine_all(&variant.prompter, &cases[variant.scores.len()..]).await?;
            variant.scores.extend(results.iter().map(|result| result.score));
        }
        Ok(())
    }

    /// The two leaders' changes together, where they are of different kinds and few enough.
    async fn merge(&self, field: &[Variant]) -> Result<Option<Variant>> {
        let [first, second, ..] = field else { return Ok(None) };
        let is_new =
            |change: &&Change| !first.changes.iter().any(|own| discriminant(own) == discriminant(*change));
        let changes: Vec<Change> =
            first.changes.iter().chain(second.changes.iter().filter(is_new)).cloned().collect();
        let is_known = field.iter().any(|variant| variant.changes.len() >= changes.len());
        if is_known { Ok(None) } else { self.variant(changes).await }
    }
}
