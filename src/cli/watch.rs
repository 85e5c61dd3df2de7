use super::Exit;
use super::output::show_run;
use crate::journal::{Journal, Store};
use crate::tui::{self, Controls, Left};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// A run's id, its file, or `last`
    #[arg(default_value = "last")]
    run: String,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let store = Store::default();
    let path = store.find(&args.run)?;
    let controls = Controls { log: store.log_path(), ..Controls::default() };
    let (journal, has_screen) = (Journal::open(&path)?, tui::is_available());
    let watch = move || match has_screen {
        true => tui::show(&path, controls),
        false => tui::follow_plainly(&path, controls.close).map(|()| Left::Closed),
    };
    match tokio::task::spawn_blocking(watch).await?? {
        Left::Interrupted => Ok(Exit::Interrupted),
        Left::Quit => Ok(Exit::Passed),
        Left::Closed => show_run(&journal, false, None).map(|_| Exit::Passed),
    }
}
