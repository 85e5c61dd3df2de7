//! A run's events are drawn while the first of them are played, so that no server waits for the last.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::watch;

use super::plan::{checked_count, replies};
use super::{Planner, Runner, Size};
use crate::kinds::events::Events;
use crate::kinds::memory::stretched;
use crate::kinds::probes::Noise;
use crate::session::Halt;
use crate::types::{Case, Draws, RunHeader};

/// How long drawing goes on after the run has stopped. Most plans are whole by then.
const GRACE: Duration = Duration::from_secs(1);

pub struct Drawing {
    pub draws: Draws,
    events: Events,
    noise: Noise,
    /// The saved cases, and those of the first event.
    first: Vec<Case>,
    notes: Vec<String>,
}

impl Drawing {
    /// Draws the first event now, so that a pack which gives none is refused before anything is spent.
    pub fn new(draws: Draws, mut events: Events, noise: Noise, saved: Vec<Case>, notes: Vec<String>) -> Result<Self> {
        let first = stretched(noise.mix_into(events.next_event()?), &draws.spans);
        let cases = checked_count(saved.len() + first.len() * draws.asked.events as usize)?;
        Ok(Self { draws: Draws { cases, ..draws }, events, noise, first: [saved, first].concat(), notes })
    }

    /// What the plan is likely to come to.
    pub fn size(&self, header: &RunHeader) -> Size {
        let (cases, requests) = (header.promised_cases(), self.events.usual_policies());
        Size { cases, replies: cases * replies(requests, requests, true) }
    }

    pub async fn play(self, runner: &Runner, header: &RunHeader) -> Result<(), Halt> {
        let (tell, added) = watch::channel(());
        let (writer, settings) = (runner.writer.clone(), header.settings.clone());
        let drawing = tokio::task::spawn_blocking(move || self.write(Planner::new(Some(&writer), &settings), &tell));
        let drawn = async { Ok(drawing.await.map_err(anyhow::Error::from)??) };
        // A spent budget is no emergency, so then the plan is drawn to its end.
        let played = async {
            match runner.play_as_planned(0, added.clone()).await {
                Err(Halt::Fatal(error)) => Err(Halt::Fatal(error)),
                played => Ok(played),
            }
        };
        tokio::try_join!(drawn, played)?.1
    }

    /// Writes the plan from its start. The same seed gives the same cases, so those of an earlier process stay.
    fn write(mut self, mut plan: Planner, tell: &watch::Sender<()>) -> Result<()> {
        self.notes.iter().try_for_each(|note| plan.note(note))?;
        self.first.iter().try_for_each(|case| plan.add(case).map(drop))?;
        let mut stopped: Option<Instant> = None;
        for _ in 1..self.draws.asked.events {
            if tell.send(()).is_err() && stopped.get_or_insert_with(Instant::now).elapsed() > GRACE {
                return Ok(());
            }
            let event = self.noise.mix_into(self.events.next_event()?);
            stretched(event, &self.draws.spans).iter().try_for_each(|case| plan.add(case).map(drop))?;
        }
        self.events.caveats()?.into_iter().try_for_each(|note| plan.note(note))?;
        plan.finish().map(drop)
    }
}
