//! A hunt draws events in batches, and steers most of them toward what the agent has failed so far.
//!
//! All that it knows it reads from the journal, so a resumed hunt goes on where it stopped.

mod leads;

use anyhow::Result;

use crate::journal::Journal;
use crate::kinds::events::{EventStream, WalkBias};
use crate::kinds::probes::Noise;
use crate::runner::Runner;
use crate::session::Halt;
use crate::types::{Case, SeededRng, TrialId, seeded_rng};
use crate::world::World;
use leads::Leads;

/// One event in so many is drawn as a plain run would draw it. They alone make the pass rate.
const PLAIN_EVERY: u32 = 5;
/// How many leads are tried for one event, before it is drawn with none.
const MAX_LEADS_PER_EVENT: usize = 6;
/// A batch learns nothing from its own results, so the first ones are small however many jobs there are.
const FIRST_BATCH: u32 = 4;
/// A batch grows by one for every so many events drawn before it.
const EVENTS_PER_GROWTH: u32 = 4;
/// A batch may hold one more event for each job after every so many.
const EVENTS_PER_EXTRA_ROUND: u32 = 100;

pub struct Hunt {
    /// How many events it draws in all.
    pub events: u32,
    plain: EventStream,
    steered: EventStream,
    noise: Noise,
    leads: Leads,
    rng: SeededRng,
}

impl Hunt {
    pub fn new(world: &World, plain: EventStream, steered: EventStream, noise: Noise, events: u32, seed: u64) -> Self {
        Self { events, plain, steered, noise, leads: Leads::new(&world.pack), rng: seeded_rng(seed, "hunt") }
    }

    /// What the summary should say of the events that this pack cannot give.
    pub fn caveats(&self) -> Result<Vec<String>> {
        self.plain.caveats()
    }

    pub async fn play(mut self, runner: &Runner) -> Result<(), Halt> {
        let journal = Journal::open(runner.writer.path())?;
        // The pack's saved cases come before the hunt's own.
        let saved = journal.plan()?.map_or(0, |(_, cases)| cases);
        let mut planned = journal.case_count()? as u32;
        // A resumed hunt skips the plain events that it already holds.
        for _ in 0..planned.saturating_sub(saved).div_ceil(PLAIN_EVERY) {
            self.plain.next_event()?;
        }
        let mut played = 0;
        loop {
            runner.play_from(played).await?;
            for position in played..planned {
                self.learn_from(&journal, position)?;
            }
            played = planned;
            let drawn = planned.saturating_sub(saved);
            let batch = self.batch_size(drawn, runner.jobs as u32);
            if batch == 0 {
                return Ok(());
            }
            for number in drawn..drawn + batch {
                let case = self.draw(number)?;
                runner.writer.add_case(planned, &case)?;
                planned += 1;
                // Drawing takes time, and a signal must still get through.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Batches grow as the hunt learns, but never past what keeps every job busy a few times over.
    fn batch_size(&self, drawn: u32, jobs: u32) -> u32 {
        let left = self.events.saturating_sub(drawn);
        let enough_for_all_jobs = jobs.saturating_mul(1 + drawn / EVENTS_PER_EXTRA_ROUND);
        (FIRST_BATCH + drawn / EVENTS_PER_GROWTH).min(left).min(enough_for_all_jobs)
    }

    fn learn_from(&mut self, journal: &Journal, position: u32) -> Result<()> {
        let case = journal.case(position)?;
        for trial in 0..journal.header.settings.trials {
            let verdict = journal.verdict(TrialId { case: position, trial })?;
            self.leads.record_result(&case, &verdict.unwrap_or_default());
        }
        Ok(())
    }

    /// The hunt's event with this number, counted from 0.
    fn draw(&mut self, number: u32) -> Result<Case> {
        let is_plain = number.is_multiple_of(PLAIN_EVERY);
        let event = if is_plain { self.plain.next_event()? } else { self.draw_steered()? };
        let mut case = self.noise.mix_into(event);
        if !is_plain {
            // A hunt comes back to the same events, and each case of a run needs an id of its own.
            let fingerprint = case.meta.id.split('-').nth(1).unwrap_or_default();
            case.meta.id = format!("h-{fingerprint}-{number}");
            case.meta.hunted = true;
        }
        self.leads.record_drawn(&case);
        Ok(case)
    }

    fn draw_steered(&mut self) -> Result<Case> {
        for _ in 0..MAX_LEADS_PER_EVENT {
            let Some(lead) = self.leads.choose(&mut self.rng) else { break };
            let persona = self.leads.choose_persona(&mut self.rng);
            let twist = self.leads.choose_twist(self.steered.twists(), &mut self.rng);
            let drawn = self.steered.next_steered(&WalkBias {
                first: &lead,
                weight_factor: Some(&|walk: &[usize], next| self.leads.novelty(walk, next)),
                persona: Some(persona),
                twist,
                ..WalkBias::default()
            })?;
            match drawn {
                Some(case) => return Ok(case),
                None => self.leads.record_miss(lead),
            }
        }
        self.steered.next_unsteered()
    }
}
