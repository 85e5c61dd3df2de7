//! Grades a conversation against a pack: by its rules, by the rows that changed, and by the critic.

mod answers;
mod changes;
mod owed_calls;
mod policies;
mod rules;
mod unchecked;

pub use changes::{ChangesGrader, ToolDifference, changed_rows, grade_changes, row_differences};
pub use policies::PoliciesGrader;
pub use rules::RulesGrader;
