//! Questions for a person, and tasks' plans, as text.

use hivewright_core::plan::{Plan, Step};
use hivewright_core::text::one_line;
use hivewright_store::{Approval, Question};

use super::terminal::{local_time, table};

/// A call's arguments are shown whole: they are what is being approved.
pub(super) fn describe(waiting: &[Approval]) -> String {
    let one = |Approval { id, subject, question, summary, expires_at, .. }: &Approval| {
        let (what, yes, no) = match question {
            Question::Candidate | Question::Strategy | Question::Action => {
                let deadline = expires_at.map(|at| format!("   # by {}", local_time(at))).unwrap_or_default();
                return format!(
                    "{subject}: {summary}\n  hivewright approve {id}{deadline}\n  hivewright deny {id}"
                );
            }
            Question::Plan { plan } => {
                (format!("has this plan:\n{}", describe_plan(plan)), "follow it", "end the task")
            }
            Question::RiskyCall { call } => {
                (format!("wants to call {} with {}", call.name, call.arguments), "allow it", "refuse it")
            }
            Question::OutcomeUnknown { call } => (
                format!(
                    "was interrupted in {} with {}\nIts outcome is unknown: find out whether it took effect.",
                    call.name, call.arguments
                ),
                "make the call again",
                "go on without it",
            ),
        };
        format!("{subject} {what}\n  hivewright approve {id}   # {yes}\n  hivewright deny {id}      # {no}")
    };
    waiting.iter().map(one).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn describe_plan(plan: &Plan) -> String {
    let row = |step: &Step| {
        let after = step.depends_on.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
        [
            step.id.to_string(),
            after,
            step.priority.to_string(),
            step.tools.join(" "),
            step.outputs.join(" "),
            one_line(&step.goal, 400),
        ]
    };
    table(["step", "after", "priority", "tools", "writes", "goal"], plan.steps.iter().map(row), "")
}
