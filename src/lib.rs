//! redtape finds the conversations in which a tool-using chatbot breaks its own policies, and shows the proof.
//!
//! It is mainly a program: see the README. The library offers the reply [`checks`], for use in `cargo test`.

mod agent;
mod author;
pub mod checks;
mod cli;
mod data;
mod embedded;
mod file_limit;
mod grade;
mod graph;
mod hunt;
mod journal;
mod kinds;
mod llm;
mod lock;
mod meaning;
mod pack;
mod report;
mod rows;
mod runner;
mod session;
mod setting;
mod shrink;
mod stats;
mod text;
mod tui;
mod types;
mod user;
mod world;

#[doc(hidden)]
pub use cli::main;
#[doc(hidden)]
pub use tui::Offscreen;
