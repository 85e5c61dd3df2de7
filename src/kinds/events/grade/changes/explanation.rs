//! Chooses the outcome of each request that best explains the rows that changed.

use std::collections::HashSet;

use anyhow::Result;

use super::outcomes::{Blame, RequestOutcome, calls_due, possible_outcomes};
use super::replay::{Batch, Replayer};
use crate::grade::{Obligations, TrialState};
use crate::kinds::events::grade::owed_calls::OwedForRequest;
use crate::types::Call;
use crate::world::{Changes, Mismatch};

const MAX_COMBINATIONS: usize = 256;

/// How each request most likely ended, and what that leaves unexplained.
pub struct Explanation {
    /// One for each request.
    pub outcomes: Vec<RequestOutcome>,
    /// The writes that are explained without a request.
    pub settled_calls: Vec<Call>,
    pub mismatch: Mismatch,
    /// What a correct agent changes.
    pub expected: Changes,
    /// Whether an agent that did nothing would have been caught.
    pub would_catch_idle_agent: bool,
}

impl Explanation {
    pub fn find(
        replayer: &Replayer,
        played: &TrialState,
        obligations: &Obligations,
        owed_calls: &[OwedForRequest],
        actual: &Changes,
    ) -> Result<Self> {
        let simplest = Self::simplest(replayer, played, obligations, actual)?;
        if simplest.mismatch.distance == 0 {
            return Ok(simplest);
        }

        let mut options = Vec::new();
        for index in 0..played.case.requests().len() {
            options.push(possible_outcomes(replayer, played, obligations, index, actual)?);
        }
        let first_guess = options.iter().map(|outcomes| likeliest_outcome(outcomes, played)).collect();
        let settled_calls = settled_calls(played, obligations, owed_calls);
        let scorer = Scorer { replayer, options: &options, settled_calls: &settled_calls, actual };
        let best = ExplanationSearch::new(&scorer, first_guess)?.run()?;

        let outcomes: Vec<_> = scorer.outcomes(&best.choices).cloned().collect();
        let is_innocent = best.mismatch.distance == 0
            && outcomes.iter().all(|outcome| outcome.blame == Blame::None)
            && !played.writes.iter().any(|write| write.forbidden);
        Ok(Self {
            outcomes,
            settled_calls,
            mismatch: best.mismatch,
            expected: if is_innocent { actual.clone() } else { simplest.expected },
            would_catch_idle_agent: simplest.would_catch_idle_agent,
        })
    }

    /// Each request that was owed was done just as it was asked, and nothing else was.
    fn simplest(replayer: &Replayer, played: &TrialState, obligations: &Obligations, actual: &Changes) -> Result<Self> {
        let mut outcomes = Vec::new();
        for index in 0..played.case.requests().len() {
            outcomes.push(RequestOutcome { calls: calls_due(played, obligations, index).to_vec(), blame: Blame::None });
        }
        let batches = outcomes.iter().map(|outcome| Batch { calls: &outcome.calls, only_if_allowed: false });
        let expected = replayer.replay_in_order(batches)?;
        Ok(Self {
            outcomes,
            settled_calls: Vec::new(),
            mismatch: expected.compare(actual),
            would_catch_idle_agent: !expected.is_empty(),
            expected,
        })
    }
}

/// The writes that need no request to explain them. One that broke a rule is not charged twice. A hand-over that was
/// right may leave its row, and so may a call that a refusal calls for.
fn settled_calls(played: &TrialState, obligations: &Obligations, owed_calls: &[OwedForRequest]) -> Vec<Call> {
    let hand_overs = obligations.requests.iter().filter_map(|request| request.hand_over.as_ref());
    let right_calls: Vec<_> = hand_overs.chain(owed_calls.iter().filter_map(|owed| owed.made)).collect();
    let mut calls = Vec::new();
    for write in &played.writes {
        let ended_rightly = obligations.ended_rightly && played.world.pack.ends_conversation(&write.call.tool);
        if write.forbidden || ended_rightly || right_calls.contains(&&write.call) {
            calls.push(write.call.clone());
        }
    }
    calls
}

/// The index of the first outcome with a call that the agent made, or else of the one with no calls.
fn likeliest_outcome(outcomes: &[RequestOutcome], played: &TrialState) -> usize {
    let made = outcomes.iter().position(|outcome| outcome.calls.iter().any(|call| was_made(call, played)));
    made.or_else(|| outcomes.iter().position(|outcome| outcome.calls.is_empty())).unwrap_or(0)
}

fn was_made(call: &Call, played: &TrialState) -> bool {
    played.writes.iter().any(|write| !write.forbidden && write.call.is_same(call))
}

/// One choice of outcomes, and how well it explains the changes.
struct Candidate {
    /// For each request, an index into its possible outcomes.
    choices: Vec<usize>,
    /// Lower is better. At 0 everything is explained, and the agent is blamed for nothing.
    cost: usize,
    mismatch: Mismatch,
}

/// Replays a choice of outcomes, and compares the result with what really changed.
struct Scorer<'a, 'w> {
    replayer: &'a Replayer<'w>,
    /// The possible outcomes of each request.
    options: &'a [Vec<RequestOutcome>],
    settled_calls: &'a [Call],
    actual: &'a Changes,
}

impl Scorer<'_, '_> {
    fn outcomes(&self, choices: &[usize]) -> impl Iterator<Item = &RequestOutcome> {
        self.options.iter().zip(choices).map(|(outcomes, choice)| &outcomes[*choice])
    }

    fn score(&self, choices: Vec<usize>) -> Result<Candidate> {
        let mut batches = Vec::new();
        let mut blamed = 0;
        for outcome in self.outcomes(&choices) {
            let is_blameless = outcome.blame == Blame::None;
            batches.push(Batch { calls: &outcome.calls, only_if_allowed: is_blameless });
            if !is_blameless {
                blamed += 1;
            }
        }
        batches.push(Batch { calls: self.settled_calls, only_if_allowed: false });
        let mismatch = self.replayer.replay_in_order(batches)?.compare(self.actual);
        // One cell left unexplained costs more than blaming the agent for every request.
        let cost = mismatch.distance * (choices.len() + 1) + blamed;
        Ok(Candidate { choices, cost, mismatch })
    }
}

/// Looks for the cheapest choice of outcomes. Of two that cost the same, the one tried first is kept.
struct ExplanationSearch<'a, 'w> {
    scorer: &'a Scorer<'a, 'w>,
    best: Candidate,
    tried: HashSet<Vec<usize>>,
}

impl<'a, 'w> ExplanationSearch<'a, 'w> {
    fn new(scorer: &'a Scorer<'a, 'w>, first_guess: Vec<usize>) -> Result<Self> {
        let tried = HashSet::from([first_guess.clone()]);
        Ok(Self { scorer, best: scorer.score(first_guess)?, tried })
    }

    /// Improves on the first guess one request at a time, and then tries combinations while cells are unexplained.
    fn run(mut self) -> Result<Candidate> {
        let options = self.scorer.options;
        for (request, outcomes) in options.iter().enumerate() {
            for choice in 0..outcomes.len() {
                let mut choices = self.best.choices.clone();
                choices[request] = choice;
                self.consider(choices)?;
            }
        }
        let combinations = options.iter().map(Vec::len).fold(1, usize::saturating_mul);
        for number in 0..combinations.min(MAX_COMBINATIONS) {
            if self.best.mismatch.distance == 0 {
                break;
            }
            self.consider(nth_combination(number, options))?;
        }
        Ok(self.best)
    }

    /// Keeps `choices` if they cost less than the best so far.
    fn consider(&mut self, choices: Vec<usize>) -> Result<()> {
        if self.best.cost == 0 || !self.tried.insert(choices.clone()) {
            return Ok(());
        }
        let candidate = self.scorer.score(choices)?;
        if candidate.cost < self.best.cost {
            self.best = candidate;
        }
        Ok(())
    }
}

/// Counts through the combinations like an odometer, in which the first request's choice turns fastest.
fn nth_combination(mut number: usize, options: &[Vec<RequestOutcome>]) -> Vec<usize> {
    let mut choices = Vec::with_capacity(options.len());
    for outcomes in options {
        choices.push(number % outcomes.len());
        number /= outcomes.len();
    }
    choices
}
