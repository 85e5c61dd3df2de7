//! The endless, seeded stream of events.
//!
//! The first events are drawn one after another, each from the policy that has been tested least, while the search
//! learns what works. After that warm-up an event depends only on its number. So the rest are drawn on every core, and
//! a shard draws only its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow, bail};

use super::finder::WalkBias;
use super::search_cache::SearchCache;
use super::source::{EventSource, MAX_ROUNDS};
use super::twists::TwistChoice;
use crate::pack::did_you_mean;
use crate::setting::Setting;
use crate::text::{count, fingerprint};
use crate::types::{Case, TwistKind};

/// Raise it with any change that gives a seed other events, so that no half-drawn plan is continued with them.
pub const DRAWING_VERSION: u32 = 1;

const MIN_WARM_UP_EVENTS: usize = 60;
/// Enough for each policy to come first on each side.
const WARM_UP_EVENTS_PER_POLICY: usize = 2;
const EVENTS_PER_THREAD_IN_BATCH: usize = 32;
/// How many distinct events are remembered, to number their repeats.
const MAX_IDS_REMEMBERED: usize = 1 << 20;

/// Says from an event's number whether this process needs it.
type Share = Box<dyn Fn(usize) -> bool + Send>;

/// The next event, for a process that needs only some.
pub enum SharedEvent {
    /// Every process draws it.
    Common(Case),
    /// Only a process that needs it does.
    Own(Case),
    Skipped,
}

/// An endless, seeded source of proved events.
pub struct EventStream {
    source: EventSource,
    /// How many events have been drawn. It is the next one's number.
    drawn: usize,
    /// How many will be asked for. None is drawn ahead past that.
    expected: usize,
    share: Share,
    is_settled: bool,
    /// The next events of this share.
    drawn_ahead: VecDeque<Result<Case>>,
    /// How often each event has been drawn, by the fingerprint in its id.
    times_drawn: HashMap<u64, u32>,
    /// The policies that events must start from, in turn, as indexes into the pack's. If it is empty, any will do.
    aims: VecDeque<usize>,
    /// The policies that alone have forbidden some request.
    trapped: HashSet<String>,
    twists_drawn: HashSet<TwistKind>,
}

impl EventStream {
    /// With no `difficulty`, it finds a range that can be reached.
    pub fn new(
        cache: SearchCache,
        seed: u64,
        difficulty: Option<RangeInclusive<u32>>,
        expected: usize,
    ) -> Result<Self> {
        let world = cache.world();
        if world.pack.policies.is_empty() || world.pack.requests.is_empty() {
            bail!("events need at least one [[policy]] and one [[request]]. Add them to the pack's policies file");
        }
        if world.users.is_empty() {
            bail!("the pack's `users` query returns no row. Add rows to the database; `redtape init` can make some");
        }
        Ok(Self {
            source: EventSource::new(cache, seed, difficulty)?,
            drawn: 0,
            expected,
            share: Box::new(|_| true),
            is_settled: false,
            drawn_ahead: VecDeque::new(),
            times_drawn: HashMap::new(),
            aims: VecDeque::new(),
            trapped: HashSet::new(),
            twists_drawn: HashSet::new(),
        })
    }

    pub fn with_twists(mut self, twists: TwistChoice) -> Self {
        self.source.twists = twists;
        self
    }

    /// The twists that its events take in turn.
    pub fn twists(&self) -> &[TwistKind] {
        &self.source.twists.kinds
    }

    /// Makes each event test one of the policies with these ids.
    pub fn aimed_at(mut self, ids: &[String]) -> Result<Self> {
        let policies = &self.source.finder.cache.world().pack.policies;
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

    /// Lets `next_shared` skip the events whose numbers `is_needed` turns down.
    pub fn set_share(&mut self, is_needed: impl Fn(usize) -> bool + Send + 'static) {
        self.share = Box::new(is_needed);
    }

    pub fn next_event(&mut self) -> Result<Case> {
        loop {
            if let SharedEvent::Common(case) | SharedEvent::Own(case) = self.next_shared()? {
                return Ok(case);
            }
        }
    }

    pub fn next_shared(&mut self) -> Result<SharedEvent> {
        if let Some(&policy) = self.aims.front() {
            self.aims.rotate_left(1);
            return self.next_aimed_at(policy).map(SharedEvent::Common);
        }
        let policies = self.source.finder.graph.policy_count();
        if self.drawn < MIN_WARM_UP_EVENTS.max(WARM_UP_EVENTS_PER_POLICY * policies) {
            let case = self.source.draw(self.drawn)?;
            return self.number_repeats(case).map(SharedEvent::Common);
        }
        if !(self.share)(self.drawn) {
            self.drawn += 1;
            return Ok(SharedEvent::Skipped);
        }
        if self.drawn_ahead.is_empty() {
            self.draw_batch()?;
        }
        let mut case = self.drawn_ahead.pop_front().context("no event was drawn")??;
        // No process knows all the events before this one, so its number keeps its id apart from theirs.
        case.meta.id = format!("e-{}", fingerprint(format!("{} {}", case.meta.id, self.drawn)));
        self.record(&case);
        Ok(SharedEvent::Own(case))
    }

    /// An event that is biased as asked. None if no such event was found.
    pub fn next_steered(&mut self, bias: &WalkBias) -> Result<Option<Case>> {
        match self.source.draw_steered(bias, self.drawn)? {
            Some(case) => self.number_repeats(case).map(Some),
            None => {
                // The next search must not repeat this one's random choices.
                self.drawn += 1;
                Ok(None)
            }
        }
    }

    /// An event with no bias, from a stream that is otherwise steered.
    pub fn next_unsteered(&mut self) -> Result<Case> {
        let case = self.source.draw(self.drawn)?;
        self.number_repeats(case)
    }

    fn next_aimed_at(&mut self, policy: usize) -> Result<Case> {
        let bias = WalkBias { first: &[(policy, None)], ..WalkBias::default() };
        for _ in 0..MAX_ROUNDS {
            if let Some(case) = self.next_steered(&bias)? {
                return Ok(case);
            }
        }
        let id = self.source.finder.policy_id(policy);
        bail!("no event can test `{id}`. Widen {}, or see what `redtape check` says of it", Setting::Difficulty)
    }

    /// Draws the next few events of this share side by side.
    fn draw_batch(&mut self) -> Result<()> {
        if !self.is_settled {
            self.source.settle()?;
            self.is_settled = true;
        }
        let threads = self.source.finder.cache.world().drawing_threads();
        let needed = (self.drawn..self.expected.max(self.drawn + 1)).filter(|&number| (self.share)(number));
        let numbers: Vec<_> = needed.take(threads * EVENTS_PER_THREAD_IN_BATCH).collect();
        let next = AtomicUsize::new(0);
        let by_thread = thread::scope(|scope| {
            let (numbers, next) = (&numbers, &next);
            let sources = (0..threads).map(|_| self.source.clone());
            let workers: Vec<_> =
                sources.map(|source| scope.spawn(move || draw_some(&source, numbers, next))).collect();
            workers.into_iter().map(|worker| worker.join()).collect::<Result<Vec<_>, _>>()
        });
        let mut drawn: Vec<_> =
            by_thread.map_err(|_| anyhow!("drawing events failed"))?.into_iter().flatten().collect();
        drawn.sort_by_key(|(number, _)| *number);
        self.drawn_ahead.extend(drawn.into_iter().map(|(_, case)| case));
        Ok(())
    }

    /// About how many policies an event poses.
    pub fn mean_policies_per_event(&self) -> usize {
        let ratio = self.source.schedule.mean() / self.source.finder.graph.mean_difficulty();
        (ratio.round() as usize).max(1)
    }

    /// What a reader of the events so far should know that they leave out.
    pub fn caveats(&self) -> Result<Vec<String>> {
        let mut caveats: Vec<_> = self.source.finder.cache.known_gaps()?.iter().map(|gap| format!("{gap}.")).collect();
        if !self.source.finder.has_granted_write {
            caveats.push(
                "No request of this pack is sure to be granted and to change a row, so its verdicts rest on the critic."
                    .to_owned(),
            );
        }
        caveats.extend(self.untrapped_note());
        caveats.extend(self.missing_twists_note());
        Ok(caveats)
    }

    /// Names each policy with a `forbids` rule that an agent could ignore, and still pass all the events so far.
    fn untrapped_note(&self) -> Option<String> {
        let policies = &self.source.finder.cache.world().pack.policies;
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

    /// Names each twist that has had its turn, and that no event could be given.
    fn missing_twists_note(&self) -> Option<String> {
        let missing =
            self.twists().iter().filter(|kind| **kind != TwistKind::None && !self.twists_drawn.contains(kind));
        let names: Vec<_> = missing.map(|kind| kind.name()).collect();
        (self.drawn >= self.twists().len() && !names.is_empty())
            .then(|| format!("None of these events could be given these twists: {}.", names.join(", ")))
    }

    fn record(&mut self, case: &Case) {
        self.drawn += 1;
        self.twists_drawn.insert(TwistKind::of(case.requests()));
        for request in case.requests() {
            if let [only] = request.forbidden_by.as_slice() {
                self.trapped.insert(only.clone());
            }
        }
    }

    /// A case's id comes from its content, and a small pack has only so many events. A repeat gets a suffix, because a
    /// run needs each of its cases to have an id of its own.
    fn number_repeats(&mut self, mut case: Case) -> Result<Case> {
        self.record(&case);
        let id = &mut case.meta.id;
        let fingerprint = u64::from_str_radix(id.rsplit('-').next().unwrap_or_default(), 16)?;
        if self.times_drawn.len() == MAX_IDS_REMEMBERED && !self.times_drawn.contains_key(&fingerprint) {
            *id += &format!("-n{}", self.drawn);
            return Ok(case);
        }
        let times = self.times_drawn.entry(fingerprint).or_default();
        *times += 1;
        if *times > 1 {
            *id += &format!("-{times}");
        }
        Ok(case)
    }
}

/// Takes the next of `numbers` until none is left.
fn draw_some(source: &EventSource, numbers: &[usize], next: &AtomicUsize) -> Vec<(usize, Result<Case>)> {
    let mut drawn = Vec::new();
    while let Some(&number) = numbers.get(next.fetch_add(1, Ordering::Relaxed)) {
        drawn.push((number, source.draw_independently(number)));
    }
    drawn
}
