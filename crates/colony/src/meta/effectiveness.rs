//! How much a strategy gains for what it spends.

use hivewright_store::strategies::Round;
use serde::Serialize;

use super::Settings;

/// The most rounds that count.
pub(super) const WINDOW: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Effectiveness {
    /// From 0 to 1: `rate / (rate + par)`, where a rate is points gained per token. `None` before the first round.
    pub value: Option<f64>,
    pub bar: f64,
    pub rounds: usize,
    /// Points of score gained on search cases.
    pub points: f64,
    pub tokens: u64,
    /// It is under the bar, and there are enough rounds that Meta has not studied.
    pub calls_for_study: bool,
}

impl Effectiveness {
    pub(super) fn of(rounds: &[Round], settings: &Settings) -> Self {
        let points = rounds.iter().fold(0.0, |points, round| points + 100.0 * round.gain);
        let tokens = rounds.iter().fold(0, |tokens: u64, round| tokens.saturating_add(round.spend.tokens));
        let worth = points * settings.par_tokens.get() as f64;
        let value = (!rounds.is_empty()).then(|| worth / (worth + tokens.max(1) as f64));
        let bar = settings.effectiveness_bar.get();
        let fresh = rounds.iter().filter(|it| !it.studied).count();
        let patience = u32::from(settings.patience.get()).min(WINDOW) as usize;
        let calls_for_study = value.is_some_and(|value| value < bar) && fresh >= patience;
        Self { value, bar, rounds: rounds.len(), points, tokens, calls_for_study }
    }

    pub fn describe(&self) -> String {
        let Self { bar, rounds, points, tokens, .. } = self;
        match self.value {
            Some(value) => {
                let bar = if *bar > 0.0 { format!(" against a bar of {bar:.2}") } else { String::new() };
                format!(
                    "Effectiveness is {value:.2}{bar}: {points:.0} points for {tokens} tokens in {rounds} round(s)."
                )
            }
            None => "This strategy has not run a round yet.".to_owned(),
        }
    }
}
