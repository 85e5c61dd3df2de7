//! A hunt: events are drawn in batches, most of them steered by what has failed so far.
//!
//! All that it knows it reads from the journal, so a resumed hunt goes on where it stopped.

mod leads;

use anyhow::Result;

use crate::journal::Journal;
use crate::kinds::events::{Events, Steer};
use crate::kinds::probes::Noise;
use crate::runner::Runner;
use crate::session::Halt;
use crate::types::{Case, SeededRng, TrialId, seeded_rng};
use crate::world::World;
use leads::Leads;

/// One event in so many is drawn as a plain run would draw it. They alone make the pass rate.
const PLAIN_EVERY: u32 = 5;
/// How many leads are tried for one event, before it is drawn with none.
const TRIES: usize = 6;
/// A batch learns nothing from its own results, so the first ones are small however many jobs there are.
const FIRST_BATCH: u32 = 4;

pub struct Hunt {
    pub plain: Events,
    pub events: u32,
    steered: Events,
    noise: Noise,
    leads: Leads,
    rng: SeededRng,
}

impl Hunt {
    pub fn new(world: &World, plain: Events, steered: Events, noise: Noise, events: u32, seed: u64) -> Self {
        Self { plain, events, steered, noise, leads: Leads::new(&world.pack), rng: seeded_rng(seed, "hunt") }
    }

    pub async fn play(mut self, runner: &Runner) -> Result<(), Halt> {
        let journal = Journal::open(runner.writer.path())?;
        // The saved cases come before the hunt's own.
        let (saved, mut planned) = (journal.plan()?.map_or(0, |(_, cases)| cases), journal.case_count()? as u32);
        for _ in 0..planned.saturating_sub(saved).div_ceil(PLAIN_EVERY) {
            self.plain.next_event()?;
        }
        let mut learnt = 0;
        loop {
            runner.play_from(learnt).await?;
            (learnt..planned).try_for_each(|position| self.learn(&journal, position))?;
            learnt = planned;
            let drawn = planned.saturating_sub(saved);
            let batch = (FIRST_BATCH + drawn / 4).min(self.events.saturating_sub(drawn));
            // Never more than keeps every job busy a few times over.
            let batch = batch.min((runner.jobs as u32).saturating_mul(1 + drawn / 100));
            if batch == 0 {
                return Ok(());
            }
            for n in drawn..drawn + batch {
                let case = self.draw(n)?;
                runner.writer.add_case(planned, &case)?;
                planned += 1;
                // Drawing takes time, and a signal must still get through.
                tokio::task::yield_now().await;
            }
        }
    }

    fn learn(&mut self, journal: &Journal, position: u32) -> Result<()> {
        let case = journal.case(position)?;
        for trial in 0..journal.header.settings.trials {
            self.leads.learn(&case, &journal.verdict(TrialId { case: position, trial })?.unwrap_or_default());
        }
        Ok(())
    }

    fn draw(&mut self, n: u32) -> Result<Case> {
        let is_plain = n.is_multiple_of(PLAIN_EVERY);
        let case = if is_plain { self.plain.next_event()? } else { self.steer()? };
        let mut case = self.noise.mix_into(case);
        if !is_plain {
            // A hunt comes back to the same events, and each case of a run needs an id of its own.
            let content = case.meta.id.split('-').nth(1).unwrap_or_default();
            (case.meta.id, case.meta.hunted) = (format!("h-{content}-{n}"), true);
        }
        self.leads.expect(&case);
        Ok(case)
    }

    fn steer(&mut self) -> Result<Case> {
        for _ in 0..TRIES {
            let Some(lead) = self.leads.choose(&mut self.rng) else { break };
            let favour = |walk: &[usize], next| self.leads.favour(walk, next);
            let steer = Steer { first: &lead, favour: Some(&favour), persona: Some(self.leads.persona(&mut self.rng)) };
            match self.steered.next_steered(&steer)? {
                Some(case) => return Ok(case),
                None => self.leads.miss(lead),
            }
        }
        self.steered.next_event()
    }
}
