//! How risky an action is, and whose word it needs.

use hivewright_core::text::word;
use serde::{Deserialize, Serialize};

use crate::event::Risk;
use crate::{Mode, Parameters, Plan};

/// From this many dependants, a mistake is no longer small.
const MANY: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    pub risk: Risk,
    pub dependants: usize,
    pub environment: Option<String>,
    /// Each thing that bears on the grade.
    pub reasons: Vec<String>,
}

impl Impact {
    /// The highest of what the runbook declares, what the source reported and what the surroundings imply.
    pub(super) fn of(
        plan: &Plan,
        declared: Risk,
        reported: Option<Risk>,
        dependants: usize,
        facts: &Parameters,
    ) -> Self {
        let names = || ["environment", "env", "namespace"].into_iter().filter_map(|label| facts.get(label));
        let production = names().find(|name| {
            name.to_lowercase()
                .split(|c: char| !c.is_alphabetic())
                .any(|part| ["prod", "production", "prd"].contains(&part))
        });
        let is_production = production.is_some();
        let environment = production.or(names().next()).cloned();
        let mut steps = [&plan.dry_run, &plan.check, &plan.rollback].into_iter().flatten().chain([&plan.run]);
        let grades = [
            Some((declared, format!("the runbook is of {} risk", word(&declared)))),
            reported.map(|risk| (risk, format!("the run's changes are of {} risk", word(&risk)))),
            steps
                .any(|step| step.destroys())
                .then(|| (Risk::High, "it destroys or replaces infrastructure".to_owned())),
            is_production.then(|| (Risk::Medium, "it is in production".to_owned())),
            (dependants >= MANY).then(|| {
                (
                    if is_production { Risk::High } else { Risk::Medium },
                    format!("{dependants} workflows depend on it"),
                )
            }),
        ];
        let (risks, reasons): (Vec<Risk>, Vec<String>) = grades.into_iter().flatten().unzip();
        Self { risk: risks.into_iter().fold(declared, Risk::max), dependants, environment, reasons }
    }

    /// A person who asks for an action has approved it, unless its risk is high: then they must first see its plan.
    pub(super) fn needs_approval(&self, mode: Mode, is_requested: bool) -> bool {
        match self.risk {
            Risk::High => true,
            Risk::Medium => !is_requested,
            Risk::Low => !is_requested && mode != Mode::Automatic,
        }
    }
}

impl std::fmt::Display for Impact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} risk ({})", word(&self.risk), self.reasons.join("; "))
    }
}
