//! Draws the event that has a given number: settles its difficulty, its twist, its words and its persona.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::case::event_case;
use super::difficulty::{DifficultySchedule, NextDifficulty};
use super::finder::{EventFinder, FoundEvent, WalkBias};
use super::search_cache::SearchCache;
use super::twists::{TwistChoice, Twister};
use crate::types::{Case, Persona, TWIST_TAG, TwistKind, seeded_rng};

/// How many searches are made for an event before the first one of its difficulty is repeated.
pub const MAX_ROUNDS: usize = 20;
/// How many difficulties are tried for one steered event.
const MAX_STEERED_DIFFICULTIES: usize = 3;
/// How many events are found in the hope that one takes the twist whose turn it is.
const ROUNDS_FOR_TWIST: usize = 4;

/// What it draws depends on what it has drawn before.
#[derive(Clone)]
pub struct EventSource {
    pub finder: EventFinder,
    pub schedule: DifficultySchedule,
    pub twists: TwistChoice,
    seed: u64,
}

impl EventSource {
    pub fn new(cache: SearchCache, seed: u64, difficulty: Option<RangeInclusive<u32>>) -> Result<Self> {
        let finder = EventFinder::new(cache, seed)?;
        let schedule = DifficultySchedule::new(&finder, difficulty)?;
        Ok(Self { finder, schedule, twists: TwistChoice::default(), seed })
    }

    /// Learns all that `draw_independently` needs.
    pub fn settle(&mut self) -> Result<()> {
        self.schedule.all_reachable(&self.finder, 0)?;
        self.finder.cache.settle()
    }

    /// An event that depends only on its number and on the state that `settle` left.
    pub fn draw_independently(&self, number: usize) -> Result<Case> {
        let mut own = self.clone();
        let salt = seeded_rng(self.seed, &format!("coverage {number}")).random();
        own.finder.coverage = self.finder.coverage.shuffled(&self.finder.cache.world().pack.policies, salt);
        own.draw(number)
    }

    pub fn draw(&mut self, number: usize) -> Result<Case> {
        let (difficulty, first_event) = match self.schedule.next(&self.finder, number)? {
            NextDifficulty::FirstEvent(difficulty, found) => (difficulty, Some(found)),
            NextDifficulty::Reached(difficulty) => (difficulty, None),
        };
        let unbiased = WalkBias::default();
        if let Some(found) = self.find_twisted(difficulty, &unbiased, number)? {
            return self.make_case(found, self.random_persona(number));
        }
        if let Some(found) = first_event {
            return self.make_plain_case(found, self.random_persona(number), number);
        }
        // This difficulty has been reached before, so it is only a matter of luck.
        for round in 0..MAX_ROUNDS {
            if let Some(found) = self.find(difficulty, &unbiased, &format!("event {number} {round}"))? {
                return self.make_plain_case(found, self.random_persona(number), number);
            }
        }
        let first = self.schedule.first_event(&self.finder, difficulty)?.cloned();
        let first = first.with_context(|| format!("no event of difficulty {difficulty} can be proved"))?;
        self.make_plain_case(first, Persona::default(), number)
    }

    /// An event that is biased as asked. None if no such event was found.
    pub fn draw_steered(&mut self, bias: &WalkBias, number: usize) -> Result<Option<Case>> {
        let least: u32 = bias.first.iter().map(|&(policy, _)| self.finder.graph.difficulty(policy)).sum();
        let mut difficulties = self.schedule.all_reachable(&self.finder, number)?;
        difficulties.retain(|&difficulty| difficulty >= least);
        let persona = bias.persona.unwrap_or_else(|| self.random_persona(number));
        for difficulty in difficulties.into_iter().take(MAX_STEERED_DIFFICULTIES) {
            if let Some(found) = self.find_twisted(difficulty, bias, number)? {
                return self.make_case(found, persona).map(Some);
            }
            if let Some(found) = self.find(difficulty, bias, &format!("event {number} 0"))? {
                return self.make_plain_case(found, persona, number).map(Some);
            }
        }
        Ok(None)
    }

    fn find(&mut self, difficulty: u32, bias: &WalkBias, purpose: &str) -> Result<Option<FoundEvent>> {
        let outcome = self.finder.find(difficulty, bias, purpose)?;
        for policy in outcome.failed_starts {
            self.finder.coverage.record_failed_start(policy);
        }
        Ok(outcome.event)
    }

    /// An event with the twist whose turn it is, or failing that with another that was asked for.
    fn find_twisted(&mut self, difficulty: u32, bias: &WalkBias, number: usize) -> Result<Option<FoundEvent>> {
        let kinds = self.twists.in_order_for(number, self.seed, bias.twist);
        let Some((&preferred, others)) = kinds.split_first().filter(|(first, _)| **first != TwistKind::None) else {
            return Ok(None);
        };
        let of_policies = difficulty - preferred.difficulty();
        let mut untwisted = Vec::new();
        let mut starts = Twister::likely_starts(preferred, &self.finder);
        for round in 0..ROUNDS_FOR_TWIST {
            let purpose = format!("twisted {number} {round}");
            let Some(mut found) = self.find(of_policies, &WalkBias { first_among: &starts, ..*bias }, &purpose)? else {
                if starts.is_empty() {
                    break;
                }
                starts.clear();
                continue;
            };
            self.choose_wordings(&mut found, &purpose);
            if let Some(twisted) = self.twist(preferred, &found, &purpose)? {
                return Ok(Some(twisted));
            }
            untwisted.push((found, purpose));
        }
        for &kind in others {
            for (found, purpose) in &untwisted {
                if let Some(twisted) = self.twist(kind, found, purpose)? {
                    return Ok(Some(twisted));
                }
            }
        }
        Ok(None)
    }

    fn twist(&self, kind: TwistKind, found: &FoundEvent, purpose: &str) -> Result<Option<FoundEvent>> {
        let rng = seeded_rng(self.seed, &format!("{purpose} {}", kind.name()));
        let draft = Twister::twist(kind, &found.draft, &self.finder.cache.index, &self.twists, rng)?;
        Ok(draft.map(|draft| FoundEvent { walk: found.walk.clone(), draft }))
    }

    fn choose_wordings(&self, found: &mut FoundEvent, purpose: &str) {
        let mut rng = seeded_rng(self.seed, &format!("wordings {purpose}"));
        for request in &mut found.draft.requests {
            if let Some(kind) = self.finder.cache.world().pack.request(&request.id)
                && let Some(wording) = kind.ask.0.choose(&mut rng)
            {
                request.ask = kind.words(wording, &request.row);
            }
        }
    }

    fn random_persona(&self, number: usize) -> Persona {
        let mut rng = seeded_rng(self.seed, &format!("persona {number} 0"));
        Persona::ALL[rng.random_range(0..Persona::ALL.len() as u32) as usize]
    }

    fn make_plain_case(&mut self, mut found: FoundEvent, persona: Persona, number: usize) -> Result<Case> {
        self.choose_wordings(&mut found, &number.to_string());
        self.make_case(found, persona)
    }

    /// Counts an event as drawn, and makes its case.
    fn make_case(&mut self, found: FoundEvent, persona: Persona) -> Result<Case> {
        let FoundEvent { walk, draft } = found;
        self.finder.coverage.record_event(&walk);
        let policies = walk.iter().map(|posed| self.finder.policy_id(posed.policy).to_owned()).collect();
        let world = self.finder.cache.world();
        let mut case = event_case(world, &draft.user, draft.setup(), draft.requests, policies, persona)?;
        if self.twists.has_any() {
            case.meta.tags.insert(TWIST_TAG.to_owned(), TwistKind::of(case.requests()).name().to_owned());
        }
        Ok(case)
    }
}
