//! Choosing the detector's constants from a grid, with or without one family of series.

use hivewright_supervisor::detect::parts::{Alarm, AlarmConstants, SurpriseConstants, Views};

use crate::series::{Series, Tally};

/// The fewest values for each false alarm that count as calm.
const CALM: usize = 2500;

/// One choice of constants, and how it did on each series of each set.
pub(crate) struct Trial<'a> {
    pub(crate) surprise: SurpriseConstants,
    pub(crate) alarm: AlarmConstants,
    pub(crate) sets: Vec<Vec<(&'a Series, Tally)>>,
}

/// Tries the whole grid. The views are the slow half, so their sums serve for every alarm.
pub(crate) fn try_all<'a>(sets: &[Vec<&'a Series>]) -> Vec<Trial<'a>> {
    let mut trials = Vec::new();
    for surprise in surprise_grid() {
        let sums: Vec<Vec<_>> = sets
            .iter()
            .map(|set| set.iter().map(|series| (*series, sums(series, surprise))).collect())
            .collect();
        for alarm in alarm_grid() {
            let judge = |(series, sums): &(&'a Series, Vec<_>)| (*series, tally(series, sums, alarm));
            let sets = sums.iter().map(|set| set.iter().map(judge).collect()).collect();
            trials.push(Trial { surprise, alarm, sets });
        }
    }
    trials
}

fn surprise_grid() -> Vec<SurpriseConstants> {
    let mut grid = Vec::new();
    for floor in [0.05, 0.1, 0.2] {
        for blocks in [64, 256] {
            grid.extend([0.0, 0.5, 1.0].map(|allowance| SurpriseConstants { floor, blocks, allowance }));
        }
    }
    grid
}

fn alarm_grid() -> Vec<AlarmConstants> {
    let mut grid = Vec::new();
    for threshold in [1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 7.5] {
        for rise in [0.0, 0.1, 0.2, 0.3, 0.5] {
            for warm_up in [0.0, 20.0, 50.0] {
                let constants = |seen_per_quiet| AlarmConstants { threshold, rise, warm_up, seen_per_quiet };
                grid.extend([8, 32, 64].map(constants));
            }
        }
    }
    grid
}

/// Each row that has a value, with the views' summed surprise.
fn sums(series: &Series, constants: SurpriseConstants) -> Vec<(usize, f64)> {
    let mut views = Views::new(constants);
    let rows = series.points.iter().enumerate();
    rows.filter_map(|(row, (at, value))| Some((row, views.observe(*at, *value)?))).collect()
}

fn tally(series: &Series, sums: &[(usize, f64)], constants: AlarmConstants) -> Tally {
    let mut alarm = Alarm::new(constants);
    series.tally(sums.iter().filter(|(_, sum)| alarm.judge(*sum).anomaly).map(|(row, _)| *row))
}

/// The trial with the best mean score over `sets`, on only the series that `counts` accepts.
pub(crate) fn best<'t, 'a>(
    trials: &'t [Trial<'a>],
    sets: &[usize],
    counts: impl Fn(&Series) -> bool,
) -> Option<&'t Trial<'a>> {
    let merit = |trial: &Trial| sets.iter().map(|set| trial.tally(*set, &counts).score()).sum::<f64>();
    let merits = trials.iter().map(|trial| (merit(trial), trial)).filter(|(merit, _)| merit.is_finite());
    merits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, trial)| trial)
}

impl Trial<'_> {
    pub(crate) fn is_calm(&self, set: usize) -> bool {
        let rows: usize = self.sets[set].iter().map(|(series, _)| series.points.len()).sum();
        self.tally(set, |_| true).false_alarms <= rows / CALM
    }

    pub(crate) fn tally(&self, set: usize, counts: impl Fn(&Series) -> bool) -> Tally {
        self.sets[set].iter().filter(|(series, _)| counts(series)).map(|(_, tally)| *tally).sum()
    }
}
