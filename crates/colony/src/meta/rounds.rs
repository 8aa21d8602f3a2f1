//! The whole loop: rounds of evolution, with Meta's look at the record between them.

use hivewright_core::budget::Spend;
use hivewright_core::candidate::CandidateState;
use hivewright_store::Actor;
use serde::Serialize;

use super::{Study, curve};
use crate::queen::{self, Report};
use crate::{Colony, Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Course<'a> {
    pub rounds: u64,
    /// The most calls in all. Without it, each round and each study has one evolution's budget.
    pub calls: Option<u64>,
    /// The person in whose name each candidate that passes is promoted.
    pub promoter: Option<&'a Actor>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Lap {
    pub round: u64,
    pub best_search_score: Option<f64>,
    /// Up to the end of this round, Meta's earlier work included.
    pub spent_so_far: Spend,
    pub report: Report,
    /// What Meta did after it.
    pub meta: Option<Study>,
}

impl Colony {
    /// Runs a course of rounds on one skill, and hands each to `show` as soon as Queen has decided.
    pub async fn evolve_rounds(
        &mut self,
        name: &str,
        course: Course<'_>,
        show: impl FnMut(&Lap),
    ) -> Result<Vec<Lap>> {
        let usual = self.budgets.evolution.calls;
        let laps = self.run_course(name, course, show).await;
        self.budgets.evolution.calls = usual;
        laps
    }

    async fn run_course(
        &mut self,
        name: &str,
        course: Course<'_>,
        mut show: impl FnMut(&Lap),
    ) -> Result<Vec<Lap>> {
        let usual = self.budgets.evolution.calls;
        let mut spent = Spend::default();
        let mut laps = Vec::new();
        for round in 1..=course.rounds {
            // A round shares what is left with the rounds after it, and so does the study that follows it.
            let jobs = course.rounds - round + 1;
            let share =
                |spent: Spend| course.calls.map(|calls| calls.saturating_sub(spent.calls) / jobs).or(usual);
            self.budgets.evolution.calls = share(spent);
            let mut report = self.evolve(name).await?;
            spent = spent + report.spend.unwrap_or_default();
            if let (Some(id), Some(CandidateState::Validated), Some(person)) =
                (&report.id, report.state, course.promoter)
            {
                queen::promote(&self.store, id, None, person).await?;
                report.state = Some(CandidateState::Promoted);
            }
            let best_search_score = curve(&self.store, name).await?.pop().and_then(|point| point.best_so_far);
            let mut lap = Lap { round, best_search_score, spent_so_far: spent, report, meta: None };
            show(&lap);
            self.budgets.evolution.calls = share(spent);
            if round < course.rounds && share(spent) != Some(0) {
                match self.reflect_on_strategy().await {
                    Ok(study) => {
                        tracing::info!("{}", study.summary);
                        spent = spent + study.spend;
                        lap.meta = Some(study);
                    }
                    // The rounds are what was asked for, and need no race.
                    Err(Error::Invalid(why)) => tracing::warn!("Meta could not study the strategy: {why}"),
                    Err(error) => return Err(error),
                }
            }
            laps.push(lap);
        }
        Ok(laps)
    }
}
