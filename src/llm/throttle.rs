//! Limits the requests that one server has in flight.
//!
//! There is no limit until the server rate-limits us. Then the limit is halved, and grows slowly with each answer.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::lock::locked;

/// A rate-limited request adds 1 to the pressure and an answer takes this off, so a stray refusal changes nothing.
const PRESSURE_RELIEF_PER_ANSWER: f64 = 0.25;
/// At this pressure the limit is halved.
const MAX_PRESSURE: f64 = 2.0;
const LIMIT_GROWTH_PER_ANSWER: f64 = 0.25;

#[derive(Default)]
pub struct Throttle {
    state: Mutex<State>,
    /// Wakes a waiting request when there may be room for it.
    room: Notify,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    limit: Option<f64>,
    pressure: f64,
    times_halved: u64,
    answer_count: u64,
    /// What `answer_count` was at the start of the last call that used up its tries.
    answer_count_at_last_failure: Option<u64>,
}

impl State {
    fn has_room(&self) -> bool {
        self.limit.is_none_or(|limit| (self.in_flight + 1) as f64 <= limit)
    }
}

impl Throttle {
    /// Waits until there is room for one more request.
    pub async fn acquire(&self) -> Permit<'_> {
        loop {
            if let Some(permit) = self.try_acquire() {
                return permit;
            }
            self.room.notified().await;
        }
    }

    fn try_acquire(&self) -> Option<Permit<'_>> {
        let mut state = locked(&self.state);
        if !state.has_room() {
            return None;
        }
        state.in_flight += 1;
        // The limit may have grown by more than this one request.
        if state.limit.is_some() && state.has_room() {
            self.room.notify_one();
        }
        Some(Permit { throttle: self, times_halved: state.times_halved })
    }

    /// How many requests the server has answered.
    pub fn answer_count(&self) -> u64 {
        locked(&self.state).answer_count
    }

    /// Notes that a call has used up its tries.
    pub fn note_gave_up(&self, answer_count_at_start: u64) {
        locked(&self.state).answer_count_at_last_failure = Some(answer_count_at_start);
    }

    /// Whether a call has used up its tries, and nobody has had an answer since it began.
    pub fn seems_down(&self) -> bool {
        let state = locked(&self.state);
        state.answer_count_at_last_failure == Some(state.answer_count)
    }
}

/// One request in flight. Dropping it makes room for another.
pub struct Permit<'a> {
    throttle: &'a Throttle,
    /// How often the limit had been halved when the request was sent.
    times_halved: u64,
}

impl Permit<'_> {
    pub fn note_answered(&self) {
        let mut state = locked(&self.throttle.state);
        state.answer_count += 1;
        state.pressure = (state.pressure - PRESSURE_RELIEF_PER_ANSWER).max(0.0);
        if let Some(limit) = &mut state.limit {
            *limit += LIMIT_GROWTH_PER_ANSWER;
        }
    }

    pub fn note_rate_limited(&self) {
        let mut state = locked(&self.throttle.state);
        // A request that was sent before the last halving says nothing about the new limit.
        if state.times_halved == self.times_halved {
            state.pressure += 1.0;
        }
        if state.pressure >= MAX_PRESSURE {
            let limit = (state.in_flight as f64 / 2.0).max(1.0);
            tracing::info!("rate limited: now at most {} in flight", limit as usize);
            state.limit = Some(limit);
            state.pressure = 0.0;
            state.times_halved += 1;
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        locked(&self.throttle.state).in_flight -= 1;
        self.throttle.room.notify_one();
    }
}
