//! Changes a database until a yes-or-no query gives a wanted answer, and only just.
//!
//! The search does not read SQL for its meaning. It finds the rows near a request, makes one small change to what the
//! query reads, and runs the query again. A change that leaves the answer as it was is undone. One that flips the
//! answer is narrowed down to the *edge*: two states, one step apart, with different answers. The database is left in
//! the one that has the wanted answer. Each kind of change that works is remembered, so later searches are short.
//!
//! Start at `search`, which decides the order of the changes. The other files list them and make them.

mod bisect;
mod cell;
mod cell_values;
mod context;
mod edit;
mod insert_delete;
mod nearby;
mod predicate;
mod profile;
mod read_set;
mod regularities;
mod scale;
mod search;
mod small_change;
mod template;

pub use bisect::nearest_flip;
pub use context::{RequestValues, SearchContext, is_id_column};
pub use edit::{Edit, Editor};
pub use predicate::Predicate;
pub use profile::ColumnProfile;
pub use read_set::{ColumnId, ReadSet};
pub use scale::Scale;
pub use search::{EdgeSearch, Effort, SearchGoal, SearchOrder};
pub use small_change::try_small_changes;
