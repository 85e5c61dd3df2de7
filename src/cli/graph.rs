//! `graph`: a pack's policy graph.

use anyhow::Result;
use serde_json::json;

use super::exit::Exit;
use super::flags::PackArg;
use super::output::{print_json, print_text};
use crate::graph;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    pack: PackArg,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Dot,
    Mermaid,
    Json,
}

pub async fn run(args: Args) -> Result<Exit> {
    let world = args.pack.choice().load()?;
    let policies = world.pack.policy_infos();
    let edges = world.pack.edges();
    match if args.json { Format::Json } else { args.format } {
        Format::Table => print_text(&graph::table(&policies, &edges)),
        Format::Dot => print_text(&graph::dot(&policies, &edges)),
        Format::Mermaid => print_text(&graph::mermaid(&policies, &edges)),
        Format::Json => {
            print_json(&json!({ "policies": policies, "edges": edges, "unlisted_weight": graph::UNLISTED_WEIGHT }))
        }
    }?;
    Ok(Exit::Passed)
}
