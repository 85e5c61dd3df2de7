//! Which difficulties can be reached. The graph gives a bound; only a proved event settles it.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};

use super::{Drawn, Events, Steer};

/// Where the default range stops: about four policies.
const DEFAULT_HIGHEST: u32 = 10;
/// No event is looked for above this.
const HIGHEST: u32 = 200;
const ROUNDS: usize = 3;
const NOTHING_TO_POSE: &str =
    "no event can be proved from this pack. `redtape check` says why for each policy and request";

/// `A..B`, both included, or one number.
pub fn parse_difficulty(text: &str) -> Result<RangeInclusive<u32>> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    match (low.trim().parse(), high.trim_start_matches('=').trim().parse()) {
        (Ok(low), Ok(high)) if low <= high => Ok(low..=high),
        _ => bail!("`{text}` is not a range of difficulty. Write it as 3..8, the lower first, or as one number"),
    }
}

impl Events {
    /// The difficulties to try, in an order that spreads even a few events over the whole range.
    pub(super) fn find_targets(&self, asked: Option<RangeInclusive<u32>>) -> Result<Vec<u32>> {
        asked.as_ref().map(|asked| self.ensure_within_reach(asked)).transpose()?;
        let mut spread: Vec<_> = (0_u32..).zip(self.candidates(asked.unwrap_or(1..=DEFAULT_HIGHEST))).collect();
        spread.sort_by_key(|(i, _)| i.reverse_bits());
        ensure!(!spread.is_empty(), NOTHING_TO_POSE);
        Ok(spread.into_iter().map(|(_, target)| target).collect())
    }

    /// The next event's difficulty. If it had not been tried before, the event that shows it can be reached.
    pub(super) fn next_target(&mut self) -> Result<(u32, Option<Drawn>)> {
        loop {
            let place = self.drawn.checked_rem(self.targets.len()).context(NOTHING_TO_POSE)?;
            let target = self.targets[place];
            if self.reached.borrow().get(&target).is_some_and(Option::is_some) {
                return Ok((target, None));
            }
            match self.try_for(target)? {
                None => _ = self.targets.remove(place),
                first => return Ok((target, first)),
            }
        }
    }

    pub(super) fn drop_unreachable(&mut self) -> Result<()> {
        for target in self.targets.clone() {
            if self.try_for(target)?.is_none() {
                self.targets.retain(|other| *other != target);
            }
        }
        ensure!(!self.targets.is_empty(), NOTHING_TO_POSE);
        Ok(())
    }

    /// A gap inside what the pack can reach is passed over. An end outside it is a mistake.
    fn ensure_within_reach(&self, asked: &RangeInclusive<u32>) -> Result<()> {
        let (start, end) = (*asked.start(), *asked.end());
        if !self.reachable(start..=start)?.is_empty() && !self.reachable(end..=end)?.is_empty() {
            return Ok(());
        }
        let all = self.reachable(1..=HIGHEST)?;
        let (&low, &high) = all.first().zip(all.last()).context(NOTHING_TO_POSE)?;
        if start < low || end > high || !all.iter().any(|target| asked.contains(target)) {
            let gaps: Vec<_> = (low..high).filter(|target| !all.contains(target)).map(|gap| gap.to_string()).collect();
            let but = if gaps.is_empty() { String::new() } else { format!(", but for {}", gaps.join(", ")) };
            bail!("difficulty {start}..{end} is out of reach. The reachable range is {low}..{high}{but}");
        }
        Ok(())
    }

    /// Those that some of the policies add up to.
    fn candidates(&self, range: RangeInclusive<u32>) -> impl Iterator<Item = u32> {
        let range = *range.start().max(&1)..=*range.end().min(&HIGHEST);
        range.filter(|target| !self.graph.next_steps(&[], &self.open_policies(), *target).is_empty())
    }

    fn reachable(&self, range: RangeInclusive<u32>) -> Result<Vec<u32>> {
        let (mut reachable, mut misses) = (Vec::new(), 0);
        for target in self.candidates(range) {
            match self.try_for(target)? {
                Some(_) => (misses, _) = (0, reachable.push(target)),
                // Past a few misses in a row, the requests no longer fit in one conversation.
                None if misses == 2 && target > DEFAULT_HIGHEST => break,
                None => misses += 1,
            }
        }
        Ok(reachable)
    }

    fn try_for(&self, target: u32) -> Result<Option<Drawn>> {
        if let Some(known) = self.reached.borrow().get(&target) {
            return Ok(known.clone());
        }
        let mut found = None;
        for round in 0..ROUNDS {
            if found.is_none() {
                found = self.find(target, &Steer::default(), &format!("reach {target} {round}"))?.0;
            }
        }
        self.reached.borrow_mut().insert(target, found.clone());
        Ok(found)
    }

    /// The event by which a difficulty was first reached.
    pub(super) fn proof_of(&self, target: u32) -> Result<Drawn> {
        self.try_for(target)?.with_context(|| format!("no event of difficulty {target} can be proved"))
    }
}
