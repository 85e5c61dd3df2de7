use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::gate::Gate;
use super::output::{say, show_run};
use crate::journal::{Journal, Shards, Store};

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
    gate: Gate,
}

pub async fn run(args: Args) -> Result<Exit> {
    args.gate.check_settings()?;
    let store = Store::default();
    // `shards/*` also matches the side files that a killed shard leaves, which SQLite reads by itself.
    let is_side_file = |name: &str| {
        let owner = ["-wal", "-shm", ".lock"].iter().find_map(|ending| name.strip_suffix(ending));
        owner.is_some_and(|owner| args.shards.iter().any(|shard| shard == owner))
    };
    // Every shard stays open until the last is copied, and each takes three files.
    crate::file_limit::raise_open_file_limit(u64::MAX);
    let shards = Shards::gather(args.shards.iter().filter(|name| !is_side_file(name)).map(|name| store.open(name)))?;
    shards.remarks.iter().for_each(say);

    let id = Store::new_id();
    let out = args.out.unwrap_or_else(|| store.run_path(&id));
    shards.join(&id, &out)?;
    if let Err(error) = store.remember(&id, &out) {
        say(format_args!("the run is in {}, but `last` will not find it: {error:#}", out.display()));
    }
    let journal = Journal::open(&out)?;
    args.gate.exit(&journal, &show_run(&journal, args.json, None)?)
}
