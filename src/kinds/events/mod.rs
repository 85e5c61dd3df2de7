//! Events: cases in which one user makes a few requests, each with a proved right answer.
//!
//! To *pose* a policy is to give the user a request that puts it to the test, on some [`Side`]: a trap that the policy
//! forbids, say, or a near miss that it only just allows. An event is drawn in four steps.
//!
//! 1. `difficulty` picks the difficulty that the event's policies must add up to.
//! 2. `finder` picks a user and a first policy, and walks the policy graph from there until the sum is reached.
//! 3. At each policy on the walk, `builder` adds a request that poses it, and has `rows` change the database until the
//!    request is at the edge of the policy's rule. `search_cache` remembers what has worked, and what cannot.
//! 4. `proof` replays the requests in several orders, to show that none changes the right answer to another.
//!
//! `source` does those, and has `twists` vary the result. `stream` repeats it without end, on every core. Every random
//! choice is seeded, so a seed always gives the same events.

mod builder;
mod case;
pub mod check;
mod coverage;
mod difficulty;
mod draft;
mod finder;
mod gaps;
mod given;
pub mod grade;
mod list;
mod look_ups;
mod named_rows;
mod objective;
mod pack_index;
mod proof;
mod proposals;
mod random;
mod ruling;
mod search_cache;
mod source;
mod stream;
mod twists;
mod witness;

pub use case::{difficulty_of, event_case, reprove, reprove_at_present, title_of};
pub use difficulty::parse_difficulty;
pub use draft::EventDraft;
pub use finder::WalkBias;
pub use gaps::Gap;
pub use grade::{ToolDifference, row_differences};
pub use list::LIST_FORMAT;
pub use look_ups::{LookUp, look_ups, told_by_user};
pub use objective::{Objective, Side};
pub use search_cache::SearchCache;
pub use stream::{DRAWING_VERSION, EventStream, SharedEvent};
pub use twists::{TwistChoice, parse_twists, without_twist};
pub use witness::{WitnessDescriptions, describe_witnesses, find_witnesses, try_witness};
