//! A run from its first trial to its exit code: the screen or the progress lines, signals, and the summary.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::launch::RunFlags;
use super::output::{say, show_run};
use crate::journal::{Entry, Journal, Store, Writer};
use crate::llm::ModelPool;
use crate::report::Summary;
use crate::runner::{Drawing, Runner, jobs_that_fit};
use crate::session::{Halt, RunContext};
use crate::tui::{self, Controls, Left};
use crate::types::{NOBODY, RunHeader, SCRIPTED};

pub struct Live {
    pub runner: Runner,
    pub header: RunHeader,
    flags: RunFlags,
}

enum Stop {
    Finished,
    Interrupted,
    Halted(Halt),
}

impl Live {
    pub fn new(
        context: RunContext,
        writer: Writer,
        hub: ModelPool,
        header: RunHeader,
        flags: RunFlags,
    ) -> Result<Self> {
        let (settings, store) = (&header.settings, Store::default());
        store.remember(&header.id, writer.path())?;
        let servers =
            1 + u64::from(settings.models.user.model != SCRIPTED) + u64::from(settings.models.critic.model != NOBODY);
        let (jobs, limit) = jobs_that_fit(settings.jobs, servers);
        if jobs < settings.jobs {
            let note = format!(
                "The limit of {limit} open files allows {jobs} jobs, not {}. Raise it with `ulimit -n`.",
                settings.jobs
            );
            say(&note);
            writer.note(note)?;
        }
        Ok(Self { runner: Runner { context: Arc::new(context), writer: Arc::new(writer), hub, jobs }, header, flags })
    }

    pub async fn play(self) -> Result<Exit> {
        self.drive(async |runner| runner.play_from(0).await).await
    }

    pub async fn play_as_drawn(self, drawing: Drawing) -> Result<Exit> {
        let header = self.header.clone();
        self.drive(async |runner| drawing.play(runner, &header).await).await
    }

    pub fn has_whole_plan(&self) -> Result<bool> {
        Ok(Journal::open(self.runner.writer.path())?.plan()?.is_some())
    }

    /// Shows the run while `drive` plays it.
    pub async fn drive(self, drive: impl AsyncFnOnce(&Runner) -> Result<(), Halt>) -> Result<Exit> {
        let Self { runner, header: RunHeader { id, .. }, flags } = self;
        let (path, close, store) = (runner.writer.path().to_owned(), CancellationToken::new(), Store::default());
        start_log(&store);
        tracing::info!("run {id} started, in {}", path.display());
        let mut signal = std::pin::pin!(signal()?);
        let on_screen = !flags.json && !flags.plain && tui::is_available();
        let controls =
            Controls { pause: Some(runner.context.paused.clone()), close: close.clone(), log: store.log_path() };
        let shown = path.clone();
        let mut view = tokio::task::spawn_blocking(move || match on_screen {
            true => tui::show(&shown, controls),
            false => tui::follow_plainly(&shown, controls.close).map(|()| Left::Closed),
        });

        let mut view_ended = None;
        let stop = tokio::select! {
            played = drive(&runner) => played.map_or_else(Stop::Halted, |()| Stop::Finished),
            () = &mut signal => Stop::Interrupted,
            left = &mut view, if on_screen => {
                view_ended = Some(left);
                Stop::Interrupted
            }
        };
        let cause = match &stop {
            Stop::Finished => None,
            Stop::Interrupted => Some("interrupted".to_owned()),
            Stop::Halted(Halt::OverBudget(cause)) => Some(cause.clone()),
            Stop::Halted(Halt::Fatal(error)) => Some(format!("{error:#}")),
        };
        tracing::info!("run {id} stopped: {}", cause.as_deref().unwrap_or("finished"));
        let closed = runner.write_spending().and_then(|()| runner.writer.append(None, &Entry::Stopped(cause.clone())));
        let spent = runner.hub.spent();
        runner.close().await;

        // After a run that finished, the screen stays until the user leaves it.
        if !on_screen || cause.is_some() {
            close.cancel();
        }
        let left = match view_ended {
            Some(left) => left,
            None => tokio::select! {
                left = &mut view => left,
                () = signal, if cause.is_none() => {
                    close.cancel();
                    view.await
                }
            },
        };
        if let Err(error) = left? {
            say(format_args!("The progress could not be shown: {error:#}"));
        }

        let resume = format!("Go on with `redtape run --resume {id}`.");
        let shown = Journal::open(&path).and_then(|journal| {
            let summary = show_run(&journal, flags.json, Some(&spent))?;
            Ok((journal, summary))
        });
        let gate = |(journal, summary): (Journal, Summary)| {
            let is_lenient = flags.expects_faults && cause.is_none() && !flags.gate.is_set();
            if is_lenient { Ok(Exit::Passed) } else { flags.gate.exit(&journal, &summary) }
        };
        match stop {
            Stop::Halted(Halt::Fatal(error)) => Err(anyhow::anyhow!("{error:#}\nNothing is lost. {resume}")),
            Stop::Interrupted => {
                say(format_args!("Interrupted. {resume}"));
                Ok(Exit::Interrupted)
            }
            Stop::Halted(Halt::OverBudget(cause)) => {
                say(format_args!("Stopped: {cause}. Go on with `redtape run --resume {id} --budget MORE`."));
                gate(shown?)
            }
            Stop::Finished => closed.and_then(|()| gate(shown?)),
        }
    }
}

/// Ctrl-C, or a scheduler's request to stop. It listens from the moment that it is made.
#[cfg(unix)]
fn signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// A run goes on without a log if none can be written.
fn start_log(store: &Store) {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::prelude::*;
    let Ok(file) = std::fs::File::options().create(true).append(true).open(store.log_path()) else { return };
    let level = std::env::var("REDTAPE_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // Only our own lines: a library's might hold a header.
    let layer =
        tracing_subscriber::fmt::layer().with_writer(Mutex::new(file)).with_target(false).log_internal_errors(false);
    let _ =
        tracing_subscriber::registry().with(layer.with_filter(Targets::new().with_target("redtape", level))).try_init();
}
