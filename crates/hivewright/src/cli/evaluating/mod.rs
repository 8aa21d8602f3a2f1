//! `eval`, `evals`, `compare` and `judge`.

mod compare;
mod eval;
mod inputs;
mod judge;
mod kept;
mod outputs;
mod side;

pub(super) use compare::Compare;
pub(super) use eval::Eval;
pub(super) use judge::Command as JudgeCommand;
pub(super) use kept::Command as KeptCommand;
pub(super) use outputs::describe;
