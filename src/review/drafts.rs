//! What `review` needs of a file that holds drafts.

use anyhow::Result;

use crate::tui::review::Draft;

/// A file of drafts. Each decision is written to it at once.
pub trait DraftFile {
    /// What one of its drafts is called.
    fn noun(&self) -> &'static str;
    fn drafts(&self) -> Result<Vec<Draft>>;
    /// Writes a decision, and gives the draft as it now stands. An edit that could not be run is refused.
    fn save(&mut self, index: usize, draft: Draft) -> Result<Draft>;
    /// What a person should know on leaving.
    fn notes(&self) -> Vec<String>;
}
