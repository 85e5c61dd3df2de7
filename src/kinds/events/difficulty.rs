//! Chooses each event's difficulty.
//!
//! Events take the difficulties of a range in turn. The graph says which ones the policies add up to, but only a proved
//! event shows that one can be reached. So the first event at each is searched for harder, and is kept. A difficulty
//! for which none is found is dropped.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::finder::{EventFinder, FoundEvent, WalkBias};

/// Where the default range stops: about four policies.
const DEFAULT_MAX_DIFFICULTY: u32 = 10;
/// No event is looked for above this.
const MAX_DIFFICULTY: u32 = 200;
/// How many searches are made for the first event at a difficulty.
const FIRST_EVENT_ROUNDS: usize = 3;
/// After this many high difficulties in a row are missed, the requests are taken to fit no longer in one conversation.
const MAX_MISSES_IN_A_ROW: usize = 3;
const NOTHING_TO_POSE: &str =
    "no event can be proved from this pack. `redtape check` says why for each policy and request";

/// Reads `A..B`, with both included, or one number.
pub fn parse_difficulty(text: &str) -> Result<RangeInclusive<u32>> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    if let Ok(low) = low.trim().parse()
        && let Ok(high) = high.trim_start_matches('=').trim().parse()
        && low <= high
    {
        return Ok(low..=high);
    }
    bail!("`{text}` is not a range of difficulty. Write it as 3..8, the lower first, or as one number")
}

/// The difficulty that the next event should have.
pub enum NextDifficulty {
    /// An event has reached it before.
    Reached(u32),
    /// It had not been tried, and this is the event that shows it can be reached.
    FirstEvent(u32, FoundEvent),
}

/// The difficulties that events are spread over.
#[derive(Clone)]
pub struct DifficultySchedule {
    /// In the order in which events take them.
    difficulties: Vec<u32>,
    /// For each difficulty that has been tried, the first event found there, if any was.
    first_events: HashMap<u32, Option<Arc<FoundEvent>>>,
}

impl DifficultySchedule {
    /// Fails if an end of the range that was asked for cannot be reached.
    pub fn new(finder: &EventFinder, asked: Option<RangeInclusive<u32>>) -> Result<Self> {
        let mut schedule = Self { difficulties: Vec::new(), first_events: HashMap::new() };
        if let Some(asked) = &asked {
            schedule.ensure_within_reach(finder, asked)?;
        }
        let range = within_limits(asked.unwrap_or(1..=DEFAULT_MAX_DIFFICULTY));
        schedule.difficulties = spread_out(range.filter(|&difficulty| finder.policies_add_up_to(difficulty)));
        ensure!(!schedule.difficulties.is_empty(), NOTHING_TO_POSE);
        Ok(schedule)
    }

    pub fn mean(&self) -> f64 {
        f64::from(self.difficulties.iter().sum::<u32>()) / self.difficulties.len() as f64
    }

    /// The difficulty for the event that follows `drawn` others.
    pub fn next(&mut self, finder: &EventFinder, drawn: usize) -> Result<NextDifficulty> {
        loop {
            ensure!(!self.difficulties.is_empty(), NOTHING_TO_POSE);
            let place = drawn % self.difficulties.len();
            let difficulty = self.difficulties[place];
            if self.first_events.get(&difficulty).is_some_and(Option::is_some) {
                return Ok(NextDifficulty::Reached(difficulty));
            }
            if let Some(event) = self.first_event(finder, difficulty)? {
                return Ok(NextDifficulty::FirstEvent(difficulty, event.clone()));
            }
            self.difficulties.remove(place);
        }
    }

    /// Every difficulty that can be reached, starting with the one for the event that follows `drawn` others.
    pub fn all_reachable(&mut self, finder: &EventFinder, drawn: usize) -> Result<Vec<u32>> {
        for difficulty in self.difficulties.clone() {
            if self.first_event(finder, difficulty)?.is_none() {
                self.difficulties.retain(|&other| other != difficulty);
            }
        }
        ensure!(!self.difficulties.is_empty(), NOTHING_TO_POSE);
        let mut difficulties = self.difficulties.clone();
        difficulties.rotate_left(drawn % self.difficulties.len());
        Ok(difficulties)
    }

    /// The event that first reached a difficulty. It is searched for only once. None if it is out of reach.
    pub fn first_event(&mut self, finder: &EventFinder, difficulty: u32) -> Result<Option<&FoundEvent>> {
        let event = match self.first_events.entry(difficulty) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(find_first_event(finder, difficulty)?.map(Arc::new)),
        };
        Ok(event.as_deref())
    }

    /// A gap inside what the pack can reach is passed over. An end outside it is the user's mistake.
    fn ensure_within_reach(&mut self, finder: &EventFinder, asked: &RangeInclusive<u32>) -> Result<()> {
        let start = *asked.start();
        let end = *asked.end();
        if self.is_reachable(finder, start)? && self.is_reachable(finder, end)? {
            return Ok(());
        }
        let reachable = self.reachable_in(finder, 1..=MAX_DIFFICULTY)?;
        let low = *reachable.first().context(NOTHING_TO_POSE)?;
        let high = *reachable.last().context(NOTHING_TO_POSE)?;
        if low <= start && end <= high && reachable.iter().any(|difficulty| asked.contains(difficulty)) {
            return Ok(());
        }
        let gaps: Vec<_> = (low..high).filter(|gap| !reachable.contains(gap)).map(|gap| gap.to_string()).collect();
        let but_for = if gaps.is_empty() { String::new() } else { format!(", but for {}", gaps.join(", ")) };
        bail!("difficulty {start}..{end} is out of reach. The reachable range is {low}..{high}{but_for}")
    }

    fn is_reachable(&mut self, finder: &EventFinder, difficulty: u32) -> Result<bool> {
        Ok(!self.reachable_in(finder, difficulty..=difficulty)?.is_empty())
    }

    fn reachable_in(&mut self, finder: &EventFinder, range: RangeInclusive<u32>) -> Result<Vec<u32>> {
        let mut reachable = Vec::new();
        let mut misses = 0;
        for difficulty in within_limits(range) {
            if !finder.policies_add_up_to(difficulty) {
                continue;
            }
            if self.first_event(finder, difficulty)?.is_some() {
                reachable.push(difficulty);
                misses = 0;
                continue;
            }
            misses += 1;
            if misses == MAX_MISSES_IN_A_ROW && difficulty > DEFAULT_MAX_DIFFICULTY {
                break;
            }
        }
        Ok(reachable)
    }
}

fn find_first_event(finder: &EventFinder, difficulty: u32) -> Result<Option<FoundEvent>> {
    for round in 0..FIRST_EVENT_ROUNDS {
        let outcome = finder.find(difficulty, &WalkBias::default(), &format!("reach {difficulty} {round}"))?;
        if outcome.event.is_some() {
            return Ok(outcome.event);
        }
    }
    Ok(None)
}

fn within_limits(range: RangeInclusive<u32>) -> RangeInclusive<u32> {
    let (start, end) = range.into_inner();
    start.max(1)..=end.min(MAX_DIFFICULTY)
}

/// Puts rising values in an order whose first few span the whole range: that of their places with the bits reversed.
fn spread_out(values: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut placed: Vec<_> = (0_u32..).zip(values).collect();
    placed.sort_by_key(|(place, _)| place.reverse_bits());
    placed.into_iter().map(|(_, value)| value).collect()
}
