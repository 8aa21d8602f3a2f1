//! What the benchmarks share.

mod data;
mod installation;
mod python;

pub use data::read_cases;
pub use installation::{Installation, Usage};
pub use python::run_python;
