//! What `qa` and `facts` share: both can list their cases, and write their results as a sheet.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::exit::Exit;
use super::flags::{RunFlags, store};
use super::live::LiveRun;
use super::output::{print_generated, say};
use crate::data::extension;
use crate::engine::{NewRun, save_report};
use crate::kinds::Generated;
use crate::kinds::answers::LIST_FORMAT;
use crate::report::Format;
use crate::text::count;

/// `--out results.xlsx` asks for the results as a sheet, and not for a journal of that name.
pub struct ResultsSheet {
    format: Format,
    file: PathBuf,
}

impl ResultsSheet {
    /// Takes `--out` from the flags if it names a sheet. That must not be the `input`.
    pub fn take(flags: &mut RunFlags, input: &Path) -> Result<Option<Self>> {
        let Some(file) = flags.out.clone() else { return Ok(None) };
        let Some(format @ (Format::Xlsx | Format::Csv)) = Format::from_extension(&extension(&file)) else {
            return Ok(None);
        };
        let is_input = input.canonicalize().is_ok_and(|input| file.canonicalize().is_ok_and(|file| file == input));
        ensure!(!is_input, "--out names the sheet that is being read. Name another file");
        flags.out = None;
        Ok(Some(Self { format, file }))
    }
}

pub async fn play(live: LiveRun, new_run: NewRun, generated: Generated, results: Option<ResultsSheet>) -> Result<Exit> {
    let id = new_run.header.id.clone();
    let exit = live.play(new_run.start(generated.cases, &generated.notes).await?).await?;
    if let Some(ResultsSheet { format, file }) = results {
        save_report(&live.mask.apply(store().open(&id)?), &store(), format, &file)?;
        say(format_args!("wrote {}", file.display()));
    }
    Ok(exit)
}

pub fn list(generated: Generated, as_json: bool) -> Result<Exit> {
    let cases = count(generated.cases.len(), "case");
    print_generated(generated, &LIST_FORMAT, as_json)?;
    say(format_args!("{cases}."));
    Ok(Exit::Passed)
}
