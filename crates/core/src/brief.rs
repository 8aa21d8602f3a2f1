//! What a task asks for, and how its result is judged.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::text::{checked, one_line};
use crate::{Invalid, Score, invalid};

const MAX_REQUIREMENTS: usize = 50;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Brief {
    #[serde(flatten)]
    pub input: Input,
    #[serde(flatten)]
    pub requirements: Requirements,
}

/// What a result must meet, beyond what its skill asks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Requirements {
    pub acceptance: Acceptance,
    /// Commands that must succeed on the result. The Worker sees them, and repairs what they find.
    pub checks: Vec<String>,
    /// Commands that run once, at the end. No model that does the work sees them or their output.
    pub hidden_checks: Vec<String>,
    /// The least share of the checked criteria that must be met.
    pub quality_target: Option<Score>,
    pub planning: Planning,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Acceptance {
    pub must_have: Vec<String>,
    pub nice_to_have: Vec<String>,
    pub minimums: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Planning {
    /// Plan first, if the skill has tools.
    #[default]
    First,
    /// Plan, then wait for a person's approval.
    Reviewed,
    Skipped,
}

impl From<Input> for Brief {
    fn from(input: Input) -> Self {
        Self { input, requirements: Requirements::default() }
    }
}

impl Brief {
    /// This brief with its texts trimmed, if it is within the limits.
    pub fn checked(self) -> Result<Self, Invalid> {
        self.requirements.validate()?;
        Ok(Self { input: self.input.checked()?, ..self })
    }
}

impl Requirements {
    fn validate(&self) -> Result<(), Invalid> {
        let Acceptance { must_have, nice_to_have, minimums } = &self.acceptance;
        let texts = || {
            must_have
                .iter()
                .chain(nice_to_have)
                .chain(minimums.keys())
                .chain(&self.checks)
                .chain(&self.hidden_checks)
        };
        if texts().count() > MAX_REQUIREMENTS {
            return Err(invalid!("a task has at most {MAX_REQUIREMENTS} criteria and checks"));
        }
        for text in texts() {
            checked("a criterion or check", text)?
                .ok_or_else(|| invalid!("a criterion or check is empty"))?;
        }
        if let Some((name, _)) = minimums.iter().find(|(_, least)| !least.is_finite()) {
            return Err(invalid!("the minimum for {name} is not a number"));
        }
        Ok(())
    }

    /// Whether a result can be scored with no expected answer.
    pub fn can_grade(&self) -> bool {
        !self.checks.is_empty() || !self.hidden_checks.is_empty() || self.acceptance != Acceptance::default()
    }
}

/// One thing that was asked of a result, and whether it holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Criterion {
    pub kind: CriterionKind,
    pub text: String,
    pub status: CriterionStatus,
    /// A check's output, or the judge's reason.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CriterionKind {
    Output,
    Check,
    HiddenCheck,
    Citations,
    Minimum,
    MustHave,
    NiceToHave,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CriterionStatus {
    Met,
    Unmet,
    Unchecked,
}

impl Criterion {
    /// `met` is `None` where nothing could tell.
    pub fn new(
        kind: CriterionKind,
        text: impl Into<String>,
        met: Option<bool>,
        detail: impl Into<String>,
    ) -> Self {
        let status = met.map_or(CriterionStatus::Unchecked, |met| {
            if met { CriterionStatus::Met } else { CriterionStatus::Unmet }
        });
        Self { kind, text: text.into(), status, detail: detail.into() }
    }
}

/// The share of the checked criteria that are met.
pub fn quality(criteria: &[Criterion]) -> Option<Score> {
    let count = |status| criteria.iter().filter(|criterion| criterion.status == status).count();
    let met = count(CriterionStatus::Met);
    let unmet = count(CriterionStatus::Unmet);
    (met + unmet > 0).then(|| Score::share(met, met + unmet))
}

/// The unmet criteria that keep a result from being accepted. Nice-to-haves do so only below the quality target.
pub fn obstacles(criteria: &[Criterion], target: Option<Score>) -> Vec<&Criterion> {
    let is_short = quality(criteria).zip(target).is_some_and(|(quality, target)| quality < target);
    let unmet = criteria.iter().filter(|criterion| criterion.status == CriterionStatus::Unmet);
    unmet.filter(|criterion| is_short || criterion.kind != CriterionKind::NiceToHave).collect()
}

/// What a result that was accepted leaves in doubt. `denied` are the calls that were not made. Work `with_tools` is
/// expected to be checked, and a plain answer is not.
pub fn caveats(criteria: &[Criterion], denied: &[String], with_tools: bool) -> Vec<String> {
    let doubt = |criterion: &Criterion| {
        let text = one_line(&criterion.text, 100);
        let why = one_line(&criterion.detail, 200);
        match criterion.status {
            CriterionStatus::Met => None,
            CriterionStatus::Unmet => Some(format!("not met: {text}")),
            CriterionStatus::Unchecked if why.is_empty() => Some(format!("not checked: {text}")),
            CriterionStatus::Unchecked => Some(format!("not checked: {text} ({why})")),
        }
    };
    let is_unverified =
        with_tools && criteria.iter().all(|criterion| criterion.kind == CriterionKind::Output);
    let unverified = is_unverified.then(|| "not checked: whether the result is right".to_owned());
    denied
        .iter()
        .map(|call| format!("denied: {call}"))
        .chain(criteria.iter().filter_map(doubt))
        .chain(unverified)
        .collect()
}

/// The last line of `output` that reads `name=0.85` or `name: 85%`.
pub fn measurement(output: &str, name: &str) -> Option<f64> {
    output.lines().rev().find_map(|line| {
        let (_, value) =
            line.split_once(['=', ':']).filter(|(key, _)| key.trim().eq_ignore_ascii_case(name.trim()))?;
        let (number, scale) = value.trim().strip_suffix('%').map_or((value, 1.0), |number| (number, 100.0));
        number.trim().parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number / scale)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nice_to_have_blocks_only_below_the_target() {
        let criterion = |kind, met| Criterion::new(kind, "", met, "");
        let criteria = [
            criterion(CriterionKind::Check, Some(true)),
            criterion(CriterionKind::NiceToHave, Some(false)),
            criterion(CriterionKind::MustHave, None),
        ];
        assert_eq!(quality(&criteria), Some(Score::share(1, 2)));
        assert!(obstacles(&criteria, Some(Score::share(1, 2))).is_empty());
        assert_eq!(obstacles(&criteria, Some(Score::ONE)), [&criteria[1]]);
    }

    #[test]
    fn a_measurement_is_read_from_its_own_line() {
        assert_eq!(
            measurement("coverage=0.5\nok\n Coverage: 85 %\nbranch coverage=0.1", "coverage"),
            Some(0.85)
        );
        assert_eq!(measurement("coverage: high", "coverage"), None);
    }
}
