use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Exit;
use super::gate::Gate;
use super::output::{print, say, show_run};
use crate::journal::{Journal, Store};
use crate::report::{self, Format};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// A run's id, its file, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// [default: by the ending of --out, or text]
    #[arg(long, value_parser = super::values::report_format())]
    format: Option<Format>,
    /// Write to this file in place of stdout
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    gate: Gate,
}

pub async fn run(args: Args) -> Result<Exit> {
    let journal = Store::default().open(&args.run)?;
    args.gate.check_settings()?;
    let by_ending = || Format::of_ending(args.out.as_ref()?.extension()?.to_str()?);
    match (args.format.or(args.json.then_some(Format::Json)).or_else(by_ending).unwrap_or_default(), &args.out) {
        (format, Some(file)) => save(&journal, format, file)?,
        (Format::Xlsx, None) => bail!("a workbook needs a file. Add --out results.xlsx"),
        (Format::Text, None) => _ = show_run(&journal, false, None)?,
        (format, None) => print(|out| report::write(&journal, &Store::default(), format, out))?,
    }
    args.gate.exit_if_set(&journal)
}

pub fn save(journal: &Journal, format: Format, file: &Path) -> Result<()> {
    if file.is_file() && Journal::open(file).is_ok() {
        bail!("{} is a run, which the report would destroy. Give --out another name", file.display());
    }
    let write = || -> Result<()> {
        file.parent().map(std::fs::create_dir_all).transpose()?;
        let mut out = BufWriter::new(File::create(file)?);
        report::write(journal, &Store::default(), format, &mut out)?;
        Ok(out.flush()?)
    };
    write().with_context(|| format!("cannot write {}", file.display()))?;
    say(format_args!("wrote {}", file.display()));
    Ok(())
}
