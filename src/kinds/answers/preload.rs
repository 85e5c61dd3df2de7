//! Loads the embedded models that answers will be checked with, before the live screen hides a download.

use crate::meaning;
use crate::notices::Notices;
use crate::types::TextCheck;

/// Each item is a check with its reference. If a model is absent, this gives a note on what that means for the run.
pub async fn preload_models(checks: Vec<(&TextCheck, &str)>, notices: &Notices) -> Option<String> {
    let mut loaded = Vec::new();
    for (check, reference) in checks {
        if loaded.contains(&check.name()) || !meaning::needs_model(check, reference) {
            continue;
        }
        if let Err(error) = meaning::prepare(check).await {
            let note = format!("A reply in other words than the expected ones is left unscored: {error:#}.");
            notices.info(&note);
            return Some(note);
        }
        loaded.push(check.name());
    }
    None
}
