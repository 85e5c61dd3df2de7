//! Grades a conversation against a pack.

pub mod changes;
pub mod policies;
