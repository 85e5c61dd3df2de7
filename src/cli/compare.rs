//! `compare`: what changed between two runs, and whether it is more than noise.

use anyhow::Result;

use super::exit::Exit;
use super::flags::{GateFlags, MaskFlag, store};
use super::output::{print_json, print_styled, say, screen};
use crate::report::Comparison;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The earlier run: its id, its file, or `last`
    a: String,
    /// The later run, which is also the one that a gate judges
    #[arg(default_value = "last")]
    b: String,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    mask: MaskFlag,
    #[command(flatten)]
    gate: GateFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let before = args.mask.apply(store().open(&args.a)?);
    let after = args.mask.apply(store().open(&args.b)?);
    let gate = args.gate.gate()?;
    let comparison = Comparison::of(&before, &after)?;
    if args.json {
        print_json(&comparison.json())?;
    } else {
        print_styled(&comparison.text(screen()))?;
    }
    if comparison.shared == 0 {
        say("These runs have no case in common. Make both from the same pack, --seed and --events.");
    }
    Exit::by_gate_if_set(&gate, &after)
}
