//! redtape finds the conversations in which a tool-using chatbot breaks its own policies, and shows the proof.
//!
//! It is mainly a program: see the README. The library offers the reply [`checks`], for use in `cargo test`.

mod agent;
mod author;
pub mod checks;
mod cli;
mod data;
mod embedded;
mod generate;
mod graph;
mod journal;
mod judge;
mod llm;
mod lock;
mod meaning;
mod model;
mod pack;
mod report;
mod runner;
mod session;
mod shrink;
mod stats;
mod text;
mod tui;
mod user;
mod world;

#[doc(hidden)]
pub use cli::main;
#[doc(hidden)]
pub use tui::Offscreen;
