//! Successive halving: many variants run on a few cases, and the better half go on to twice as many.

use hivewright_core::case::Case;
use hivewright_core::skill::delta::{Change, Operator};
use hivewright_store::StoreError;
use hivewright_store::strategies::{Approach, Archived, Entrant, Insight};

use super::history;
use super::search::Search;
use super::variant::Variant;
use crate::Result;
use crate::budget::unless_spent;

/// The sample sizes of a race.
#[derive(Clone, Copy)]
pub(super) struct Course {
    pub(super) first_rung_cases: usize,
    pub(super) rungs: usize,
}

pub(super) struct Finish {
    /// Every variant that ran, the best first and the live version last.
    pub(super) order: Vec<Variant>,
    /// The best one beat the live version on the same cases, or matched it with a shorter prompt.
    pub(super) has_winner: bool,
    /// The budget ran out before even the first rung was complete.
    pub(super) cut_short: bool,
    /// The number of cases after each rung that was completed.
    sizes: Vec<usize>,
}

impl Finish {
    /// Whether a variant that ran on fewer cases has a higher mean than the first, which a reader would wonder at.
    pub(super) fn has_higher_early_score(&self) -> bool {
        let Some((first, others)) = self.order.split_first() else { return false };
        let cases = first.scores.len();
        others
            .iter()
            .any(|other| other.scores.len() < cases && other.mean(other.scores.len()) > first.mean(cases))
    }

    /// For Meta's record. There is none where the variants build on more than a constraint, since their leads are not
    /// their own.
    pub(super) fn entrants(&self) -> Vec<Entrant> {
        let Some(live) = self.order.last() else { return Vec::new() };
        let entrant = |variant: &Variant| {
            let operator =
                variant.operator.filter(|own| ![Operator::Constraint, Operator::Merge].contains(own))?;
            let is_own = |change: &Change| [operator, Operator::Constraint].contains(&change.operator());
            let nearest = variant
                .changes
                .iter()
                .find_map(|it| if let Change::Nearest(it) = it { Some(it) } else { None });
            let approach = Approach { operator, examples: nearest.map(|nearest| nearest.count) };
            let reached = self.sizes.iter().filter(|&&size| size <= variant.scores.len());
            let leads = reached.map(|&size| variant.mean(size) - live.mean(size)).collect();
            Some(variant.changes.iter().all(is_own).then_some(Entrant { approach, leads }))
        };
        self.order.iter().filter_map(entrant).collect::<Option<_>>().unwrap_or_default()
    }
}

/// Of equals, one that a person can read goes before a student, and the shorter prompt is the cheaper one.
fn rank(variants: &mut [Variant], cases: usize) {
    let burden = |variant: &Variant| {
        let content = variant.subject.content();
        (content.student.is_some(), content.prompt_tokens())
    };
    variants.sort_by(|a, b| b.mean(cases).total_cmp(&a.mean(cases)).then(burden(a).cmp(&burden(b))));
}

impl Search<'_> {
    pub(super) async fn race(
        &self,
        mut pool: Vec<Variant>,
        cases: &[Case],
        course: Course,
    ) -> Result<Finish> {
        let mut live = self.root();
        let mut out = Vec::new();
        let mut sizes = Vec::new();
        let Course { first_rung_cases, rungs } = course;
        for rung in 1..=rungs {
            let size = (first_rung_cases << (rung - 1)).min(cases.len());
            if rung > 1 {
                out.splice(..0, pool.split_off(pool.len().div_ceil(2)));
            }
            if rung == rungs && rung > 1 {
                pool.extend(self.merge_leaders(&pool, &out).await?);
            }
            let steps = pool.iter().chain([&live]).map(|variant| size - variant.scores.len()).sum();
            self.worm
                .progress
                .begin(&format!("Comparing {} versions on {size} cases", pool.len() + 1), steps);
            if unless_spent(self.extend([&mut live].into_iter().chain(&mut pool), &cases[..size]).await)?
                .is_none()
            {
                if let Some(reached) = sizes.last() {
                    // The leaders ran first, and what they have shown since still counts.
                    let finished = pool.iter().take_while(|variant| variant.scores.len() == size).count();
                    rank(&mut pool[..finished], size);
                    let leaders = if finished > 1 {
                        format!(", and the leading {finished} by {size}")
                    } else {
                        String::new()
                    };
                    self.note(format!(
                        "The budget ran out, so the variants are ranked by their first {reached} cases{leaders}."
                    ));
                }
                break;
            }
            sizes.push(size);
            rank(&mut pool, size);
        }
        let reached = sizes.last().copied().unwrap_or_default();
        let tokens = |variant: &Variant| variant.subject.content().prompt_tokens() as f64;
        let has_winner = pool.first().is_some_and(|best| {
            let lead = best.lead_over(&live);
            let is_shorter = tokens(best) < tokens(&live)
                && tokens(best) <= (1.0 - self.worm.least_saving) * tokens(&live);
            reached > 0 && (lead > 0.0 || (lead == 0.0 && is_shorter))
        });
        let order = pool.into_iter().chain(out).chain([live]).filter(|it| !it.scores.is_empty()).collect();
        Ok(Finish { order, has_winner, cut_short: reached == 0, sizes })
    }

    /// Variants take turns rather than mix, so that a provider's prompt cache serves each.
    async fn extend(&self, variants: impl Iterator<Item = &mut Variant>, cases: &[Case]) -> Result<()> {
        for variant in variants {
            let results =
                self.evaluator.evaluate_all(&variant.subject, &cases[variant.scores.len()..]).await?;
            variant.scores.extend(results.iter().map(|result| result.score));
        }
        Ok(())
    }

    async fn merge_leaders(&self, pool: &[Variant], out: &[Variant]) -> Result<Option<Variant>> {
        let [first, second, ..] = pool else { return Ok(None) };
        let is_new = |merged: &Variant| pool.iter().chain(out).all(|known| known.digest != merged.digest);
        self.unless_turned_down(self.merged(first, second).filter(is_new)).await
    }

    /// A finished race as the archive keeps it, and the best that each operator did in it.
    pub(super) async fn remember(
        &self,
        order: &[Variant],
        cases: &[Case],
    ) -> Result<(Vec<Archived>, Vec<Insight>)> {
        let mut archived = Vec::new();
        let mut insights = Vec::<Insight>::new();
        let Some(live) = order.last() else { return Ok((archived, insights)) };
        for variant in order {
            let gain = variant.lead_over(live);
            let parent = variant.parents.first();
            let lift = match order.iter().find(|other| Some(&other.digest) == parent) {
                Some(parent) => variant.lead_over(parent),
                None => {
                    let is_parent = |it: &&Archived| Some(&it.digest) == parent && it.base == live.digest;
                    gain - self.history.archive.iter().find(is_parent).map_or(0.0, |parent| parent.gain)
                }
            };
            let mut changes = Vec::new();
            for change in &variant.changes {
                changes.push(
                    self.worm.store.put_blob(&serde_json::to_vec(change).map_err(StoreError::from)?).await?,
                );
            }
            if let Some(operator) =
                variant.operator.filter(|&own| insights.iter().all(|it| it.operator != own))
            {
                let own = variant.changes.iter().rfind(|change| change.operator() == operator);
                let change = own.map_or_else(|| "merge two variants".to_owned(), Change::describe);
                insights.push(Insight { skill: self.live.name.clone(), operator, change, lift });
            }
            let graded = cases.iter().zip(&variant.scores);
            archived.push(Archived {
                digest: variant.digest.clone(),
                parents: variant.parents.clone(),
                operator: variant.operator,
                round: self.round,
                described: variant.record().changes,
                base: self.base.digest.clone(),
                changes,
                scores: graded.filter_map(|(case, score)| Some((history::key(case), (*score)?))).collect(),
                gain,
                lift,
                state: None,
            });
        }
        Ok((archived, insights))
    }
}
