use anyhow::Result;

use super::Exit;
use super::gate::Gate;
use super::output::{print, print_json, say, screen};
use crate::journal::Store;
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
    gate: Gate,
}

pub async fn run(args: Args) -> Result<Exit> {
    let store = Store::default();
    let (before, after) = (store.open(&args.a)?, store.open(&args.b)?);
    args.gate.check_settings()?;
    let comparison = Comparison::of(&before, &after)?;
    if args.json {
        print_json(&comparison.json())?;
    } else {
        print(|out| Ok(out.write_all(comparison.text(screen()).as_bytes())?))?;
    }
    if comparison.shared == 0 {
        say("These runs have no case in common. Make both from the same pack, --seed and --events.");
    }
    args.gate.exit_if_set(&after)
}
