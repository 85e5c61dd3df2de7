//! `merge`: joins shards into one run.

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Exit;
use super::flags::{GateFlags, MaskFlag, store};
use super::output::{notices, print_run};
use crate::engine::merge_shards;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The shards' files or ids
    #[arg(required = true, value_name = "FILE")]
    shards: Vec<String>,
    /// Where to write the whole run [default: under .redtape/runs]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    mask: MaskFlag,
    #[command(flatten)]
    gate: GateFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let gate = args.gate.gate()?;
    let journal = args.mask.apply(merge_shards(&args.shards, args.out, &store(), &notices())?);
    let summary = print_run(&journal, &store(), args.json, None)?;
    Exit::by_gate(&gate, &journal, &summary)
}
