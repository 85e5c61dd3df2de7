//! Plays many trials at once: whatever a journal has planned and not yet finished.
//!
//! A new run and a resumed one are therefore the same thing. The runner knows no kind of test.

mod open_files;
mod plan;
mod play;
mod pool;
mod stream;

pub use open_files::{jobs_that_fit, raise_open_file_limit};
pub use plan::{PlanSize, Planner, checked_case_count, likely_replies};
pub use play::{Runner, VerdictListener};
pub use stream::{CaseStream, PlanItem};
