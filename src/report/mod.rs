//! What a run comes to, in every format. It reads a journal alone, and never asks what kind of run that holds.

mod breakdown;
mod calibration;
mod compare;
mod differences;
mod html;
mod json;
mod junit;
mod layout;
mod markdown;
mod markup;
mod metric;
mod outline;
mod section;
mod sheet;
mod summary;
mod tally;
mod text;

use std::io::Write;

use anyhow::Result;

use crate::journal::{Journal, Store};

pub use calibration::{calibration_json, calibration_text};
pub use compare::Comparison;
pub use json::write_json;
pub use layout::layout;
pub use outline::{cast, percent, span, title};
pub use summary::Summary;
pub use tally::{Standing, standings};
pub use text::{Screen, summary_text};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    strum::VariantArray,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    /// The summary that a run ends with
    #[default]
    Text,
    /// For a pull request comment
    Markdown,
    /// One file with charts and searchable transcripts
    Html,
    /// One test case a trial, for a CI server
    Junit,
    /// One row a trial
    Csv,
    /// The document that `run --json` prints
    Json,
    /// An Excel workbook: the trials, and a pivot by category
    Xlsx,
}

impl Format {
    /// The format that a file with this ending usually holds.
    pub fn of_ending(ending: &str) -> Option<Self> {
        match ending.to_lowercase().as_str() {
            "xml" => Some(Self::Junit),
            "htm" => Some(Self::Html),
            "md" => Some(Self::Markdown),
            other => other.parse().ok(),
        }
    }
}

pub fn write(journal: &Journal, store: &Store, format: Format, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Text => Ok(out.write_all(summary_text(&Summary::of(journal, store)?, Screen::default()).as_bytes())?),
        Format::Markdown => Ok(out.write_all(markdown::markdown(&Summary::of(journal, store)?).as_bytes())?),
        Format::Html => html::write(journal, store, out),
        Format::Junit => junit::write(journal, out),
        Format::Csv => sheet::write_csv(journal, store, out),
        Format::Json => write_json(journal, &Summary::of(journal, store)?, None, out),
        Format::Xlsx => sheet::write_xlsx(journal, store, out),
    }
}
