//! `demo`: a few events of a bundled pack, against the embedded model.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::exit::Exit;
use super::flags::{EventFlags, RunFlags};
use super::live::LiveRun;
use crate::engine::CaseChoice;
use crate::world::PackChoice;

const PACK: &str = "library";
const EVENTS: u32 = 6;
/// Short events, which a small model on two cores gets through quickly.
const DIFFICULTY: RangeInclusive<u32> = 2..=5;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    events: EventFlags,
    #[command(flatten)]
    flags: RunFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut live = LiveRun::new(&args.flags)?;
    live.expects_faults = true;
    let mut events = args.events.options();
    events.count.get_or_insert(EVENTS);
    events.difficulty.get_or_insert(DIFFICULTY);
    let pack = PackChoice { name: Some(PACK.to_owned()), ..PackChoice::default() };
    live.play(CaseChoice::Events(events).start(pack, args.flags.options()).await?).await
}
