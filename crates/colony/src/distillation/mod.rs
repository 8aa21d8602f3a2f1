//! Students: the rows that they learn from, fitting and testing them, and auditing them once they serve.

mod auditor;
mod fitting;
mod rows;
mod status;

pub use auditor::Auditor;
pub(crate) use auditor::audit_bar;
pub(crate) use fitting::{Fitted, Fitter};
pub(crate) use rows::Rows;
pub use rows::Teacher;
pub(crate) use status::student_status;
pub use status::{StudentStatus, live_student};
