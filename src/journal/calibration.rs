//! What is known of how well each critic agrees with the truth. It is kept beside the runs, since it outlives any one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::store::Store;
use crate::stats::Agreement;
use crate::text::fingerprint;

/// How one critic's verdicts compared with the truth on one run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Calibration {
    pub critic: String,
    /// The run whose conversations it judged.
    pub run: String,
    pub overall: Agreement,
    pub policies: BTreeMap<String, Agreement>,
    /// How many of the verdicts asked of it were missing, unsure or not backed by a quote.
    pub unanswered: usize,
    /// How many of the truths were a person's labels, and not a rule's.
    pub labelled: usize,
}

impl Store {
    /// None if the critic has not been calibrated, or if its file cannot be read.
    pub fn calibration(&self, critic: &str) -> Option<Calibration> {
        let bytes = std::fs::read(self.calibration_path(critic)).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Stores a calibration, in place of any earlier one of that critic.
    pub fn save_calibration(&self, calibration: &Calibration) -> Result<()> {
        self.create_folders()?;
        let path = self.calibration_path(&calibration.critic);
        std::fs::write(&path, serde_json::to_vec_pretty(calibration)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn calibration_path(&self, critic: &str) -> PathBuf {
        self.folder.join(format!("critic-{}.json", fingerprint(critic)))
    }
}
