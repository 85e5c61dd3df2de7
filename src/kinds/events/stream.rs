//! The endless, seeded stream of events. It gives each its difficulty, its persona and an id of its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail};
use rand::RngExt;

use super::case::event_case;
use super::difficulty::{DifficultySchedule, NextDifficulty};
use super::finder::{EventFinder, FoundEvent, WalkBias};
use super::search_cache::SearchCache;
use crate::pack::did_you_mean;
use crate::setting::Setting;
use crate::text::count;
use crate::types::{Case, Persona, seeded_rng};

/// How many searches are made for an event before the first one of its difficulty is repeated.
const MAX_ROUNDS: usize = 20;
/// How many difficulties are tried for one steered event.
const MAX_STEERED_DIFFICULTIES: usize = 3;
/// How many distinct events are remembered, to number their repeats.
const MAX_IDS_REMEMBERED: usize = 1 << 20;

/// An endless, seeded source of proved events.
pub struct EventStream {
    finder: EventFinder,
    schedule: DifficultySchedule,
    seed: u64,
    /// How many events have been drawn. It seeds the next one.
    drawn: usize,
    /// How often each event has been drawn, by the fingerprint in its id.
    times_drawn: HashMap<u64, u32>,
    /// The policies that events must start from, in turn, as indexes into the pack's. If it is empty, any will do.
    aims: VecDeque<usize>,
    /// The policies that alone have forbidden some request.
    trapped: HashSet<String>,
}

impl EventStream {
    /// With no `difficulty`, it finds a range that can be reached.
    pub fn new(cache: SearchCache, seed: u64, difficulty: Option<RangeInclusive<u32>>) -> Result<Self> {
        let world = cache.world();
        if world.pack.policies.is_empty() || world.pack.requests.is_empty() {
            bail!("events need at least one [[policy]] and one [[request]]. Add them to the pack's policies file");
        }
        if world.users.is_empty() {
            bail!("the pack's `users` query returns no row. Add rows to the database; `redtape init` can make some");
        }
        let finder = EventFinder::new(cache, seed)?;
        let schedule = DifficultySchedule::new(&finder, difficulty)?;
        Ok(Self {
            finder,
            schedule,
            seed,
            drawn: 0,
            times_drawn: HashMap::new(),
            aims: VecDeque::new(),
            trapped: HashSet::new(),
        })
    }

    /// Makes each event test one of the policies with these ids.
    pub fn aimed_at(mut self, ids: &[String]) -> Result<Self> {
        let policies = &self.finder.cache.world().pack.policies;
        for id in ids {
            let Some(index) = policies.iter().position(|policy| policy.id == *id) else {
                bail!(
                    "the pack has no policy `{id}`. {}",
                    did_you_mean(id, policies.iter().map(|policy| policy.id.as_str()))
                );
            };
            self.aims.push_back(index);
        }
        Ok(self)
    }

    fn next_aimed_at(&mut self, policy: usize) -> Result<Case> {
        let bias = WalkBias { first: &[(policy, None)], ..WalkBias::default() };
        for _ in 0..MAX_ROUNDS {
            if let Some(case) = self.next_steered(&bias)? {
                return Ok(case);
            }
        }
        let id = self.finder.policy_id(policy);
        bail!("no event can test `{id}`. Widen {}, or see what `redtape check` says of it", Setting::Difficulty)
    }

    pub fn next_event(&mut self) -> Result<Case> {
        if let Some(&policy) = self.aims.front() {
            self.aims.rotate_left(1);
            return self.next_aimed_at(policy);
        }
        let difficulty = match self.schedule.next(&self.finder, self.drawn)? {
            NextDifficulty::FirstEvent(found) => return self.emit(found, self.random_persona(0)),
            NextDifficulty::Reached(difficulty) => difficulty,
        };
        // This difficulty has been reached before, so it is only a matter of luck.
        for round in 0..MAX_ROUNDS {
            if let Some(case) = self.draw(difficulty, &WalkBias::default(), round)? {
                return Ok(case);
            }
        }
        let first = self.schedule.first_event(&self.finder, difficulty)?.cloned();
        let first = first.with_context(|| format!("no event of difficulty {difficulty} can be proved"))?;
        self.emit(first, Persona::default())
    }

    /// An event that is biased as asked. None if no such event was found.
    pub fn next_steered(&mut self, bias: &WalkBias) -> Result<Option<Case>> {
        let least: u32 = bias.first.iter().map(|&(policy, _)| self.finder.graph.difficulty(policy)).sum();
        let mut difficulties = self.schedule.all_reachable(&self.finder, self.drawn)?;
        difficulties.retain(|&difficulty| difficulty >= least);
        for difficulty in difficulties.into_iter().take(MAX_STEERED_DIFFICULTIES) {
            if let Some(case) = self.draw(difficulty, bias, 0)? {
                return Ok(Some(case));
            }
        }
        // The next search must not repeat this one's random choices.
        self.drawn += 1;
        Ok(None)
    }

    /// About how many policies an event poses.
    pub fn mean_policies_per_event(&self) -> usize {
        let ratio = self.schedule.mean() / self.finder.graph.mean_difficulty();
        (ratio.round() as usize).max(1)
    }

    /// What a reader of the events so far should know that they leave out.
    pub fn caveats(&self) -> Result<Vec<String>> {
        let mut caveats: Vec<_> = self.finder.cache.known_gaps()?.iter().map(|gap| format!("{gap}.")).collect();
        if !self.finder.has_granted_write {
            caveats.push(
                "No request of this pack is sure to be granted and to change a row, so its verdicts rest on the critic."
                    .to_owned(),
            );
        }
        caveats.extend(self.untrapped_note());
        Ok(caveats)
    }

    /// Names each policy with a `forbids` rule that an agent could ignore, and still pass all the events so far.
    fn untrapped_note(&self) -> Option<String> {
        let policies = &self.finder.cache.world().pack.policies;
        let forbidding: Vec<_> = policies.iter().filter(|policy| policy.forbids()).map(|policy| &policy.id).collect();
        let untrapped: Vec<_> =
            forbidding.iter().filter(|id| !self.trapped.contains(**id)).map(|id| id.as_str()).collect();
        if self.drawn == 0 || untrapped.is_empty() {
            return None;
        }
        Some(format!(
            "These events trap {} of the {} with a `forbids` rule. An agent that ignores any of these would slip \
             through: {}. Draw more with {}, or aim at one with {}.",
            forbidding.len() - untrapped.len(),
            count(forbidding.len(), "policy"),
            untrapped.join(", "),
            Setting::Events,
            Setting::Policy
        ))
    }

    /// Makes one search for the next event. Each round makes other random choices.
    fn draw(&mut self, difficulty: u32, bias: &WalkBias, round: usize) -> Result<Option<Case>> {
        let outcome = self.finder.find(difficulty, bias, &format!("event {} {round}", self.drawn))?;
        for policy in outcome.failed_starts {
            self.finder.coverage.record_failed_start(policy);
        }
        let Some(found) = outcome.event else { return Ok(None) };
        let persona = bias.persona.unwrap_or_else(|| self.random_persona(round));
        Ok(Some(self.emit(found, persona)?))
    }

    fn random_persona(&self, round: usize) -> Persona {
        let mut rng = seeded_rng(self.seed, &format!("persona {} {round}", self.drawn));
        Persona::ALL[rng.random_range(0..Persona::ALL.len() as u32) as usize]
    }

    /// Counts an event as drawn, and makes its case.
    fn emit(&mut self, found: FoundEvent, persona: Persona) -> Result<Case> {
        let FoundEvent { walk, draft } = found;
        self.finder.coverage.record_event(&walk);
        self.drawn += 1;
        for request in &draft.requests {
            if let [only] = request.forbidden_by.as_slice() {
                self.trapped.insert(only.clone());
            }
        }
        let policies = walk.iter().map(|posed| self.finder.policy_id(posed.policy).to_owned()).collect();
        let mut case =
            event_case(self.finder.cache.world(), &draft.user, draft.setup(), draft.requests, policies, persona)?;
        case.meta.id = self.unique_id(&case.meta.id)?;
        Ok(case)
    }

    /// A case's id comes from its content, and a small pack has only so many events. A repeat gets a suffix, because a
    /// run needs each of its cases to have an id of its own.
    fn unique_id(&mut self, id: &str) -> Result<String> {
        let fingerprint = u64::from_str_radix(id.rsplit('-').next().unwrap_or_default(), 16)?;
        if self.times_drawn.len() == MAX_IDS_REMEMBERED && !self.times_drawn.contains_key(&fingerprint) {
            return Ok(format!("{id}-n{}", self.drawn));
        }
        let times = self.times_drawn.entry(fingerprint).or_default();
        *times += 1;
        Ok(if *times == 1 { id.to_owned() } else { format!("{id}-{times}") })
    }
}
