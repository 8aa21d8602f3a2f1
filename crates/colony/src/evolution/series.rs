//! Several rounds on one skill, with Meta's look at the record between them.

use hivewright_core::budget::{Limit, Spend};
use hivewright_core::gate::Verdict;
use serde::Serialize;

use super::round::{Evolution, OnPass};
use crate::meta::{Study, curve};
use crate::queen::Report;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct Series<'a> {
    pub rounds: u64,
    /// The most calls in all. Without it, each round and each study has one evolution's budget.
    pub calls: Option<u64>,
    pub on_pass: OnPass<'a>,
}

impl Series<'_> {
    /// The most that a person may ask for at once.
    pub const MOST_ROUNDS: u16 = 1000;
}

#[derive(Debug, Clone, Serialize)]
pub struct SeriesRound {
    pub round: u64,
    pub best_search_score: Option<f64>,
    /// Up to the end of this round, Meta's earlier work included.
    pub spent_so_far: Spend,
    pub report: Report,
    /// What Meta did after it.
    pub meta: Option<Study>,
}

impl SeriesRound {
    /// The report of the latest round that got furthest, with what all of them spent.
    pub fn best_of(rounds: &[Self]) -> Report {
        let reports = rounds.iter().map(|round| &round.report);
        let best =
            reports.max_by_key(|report| (report.verdict == Some(Verdict::Passed), report.id.is_some()));
        Report { spend: rounds.last().map(|round| round.spent_so_far), ..best.cloned().unwrap_or_default() }
    }
}

impl Evolution<'_> {
    /// Hands each round to `show` as soon as Queen has decided.
    pub async fn series(
        &self,
        skill: &str,
        series: Series<'_>,
        show: impl FnMut(&SeriesRound),
    ) -> Result<Vec<SeriesRound>> {
        self.exclusively(skill, Box::pin(self.run_series(skill, series, show))).await
    }

    async fn run_series(
        &self,
        skill: &str,
        series: Series<'_>,
        mut show: impl FnMut(&SeriesRound),
    ) -> Result<Vec<SeriesRound>> {
        let mut spent = Spend::default();
        let mut rounds = Vec::new();
        for round in 1..=series.rounds {
            // A round shares what is left with the rounds after it, and so does the study that follows it.
            let share = |spent: Spend| {
                let calls =
                    series.calls.map(|calls| calls.saturating_sub(spent.calls) / (series.rounds - round + 1));
                Limit { calls: calls.or(self.limit.calls), ..self.limit }
            };
            let report = self.run_round(skill, series.on_pass, share(spent)).await?.report;
            spent = spent + report.spend.unwrap_or_default();
            let best_search_score = curve(self.store, skill).await?.pop().and_then(|point| point.best_so_far);
            let mut done = SeriesRound { round, best_search_score, spent_so_far: spent, report, meta: None };
            show(&done);
            if round < series.rounds && share(spent).calls != Some(0) {
                match self.meta.study(false, share(spent)).await {
                    Ok(study) => {
                        tracing::info!("{}", study.summary);
                        spent = spent + study.spend;
                        done.meta = Some(study);
                    }
                    // The rounds are what was asked for, and need no race.
                    Err(why @ (Error::Invalid(_) | Error::Conflict(_))) => {
                        tracing::warn!("Meta could not study the strategy: {why}")
                    }
                    Err(error) => return Err(error),
                }
            }
            rounds.push(done);
        }
        Ok(rounds)
    }
}
