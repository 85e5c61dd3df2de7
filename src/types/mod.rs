//! Plain data that every other module shares. Nothing here does I/O.
//!
//! These types are the journal's format: a field may be added with a default, never renamed or removed.

mod case;
mod change;
mod chat;
mod check;
mod document;
mod external_agent;
mod message;
mod rng;
mod run;
mod settings;
mod text_check;
mod twist;
mod value;
mod verdict;

pub use case::*;
pub use change::*;
pub use chat::*;
pub use check::*;
pub use document::*;
pub use external_agent::*;
pub use message::*;
pub use rng::*;
pub use run::*;
pub use settings::*;
pub use text_check::*;
pub use twist::*;
pub use value::*;
pub use verdict::*;

/// For `skip_serializing_if`, so that stored JSON leaves out what it does not need.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
