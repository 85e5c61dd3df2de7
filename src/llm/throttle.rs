//! How many requests one server has in flight: no limit until it pushes back, then half as many, growing slowly again.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::lock::locked;

/// A refusal adds 1 to the strain and an answer takes this off, so a stray refusal changes nothing.
const RELIEF: f64 = 0.25;
const MAX_STRAIN: f64 = 2.0;

#[derive(Default)]
pub struct Throttle {
    state: Mutex<State>,
    room: Notify,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    limit: Option<f64>,
    strain: f64,
    cuts: u64,
    answers: u64,
    /// `answers` when a call last used up its tries with nobody getting an answer meanwhile.
    down_at: Option<u64>,
}

impl State {
    fn has_room(&self) -> bool {
        self.limit.is_none_or(|limit| (self.in_flight + 1) as f64 <= limit)
    }
}

impl Throttle {
    pub async fn enter(&self) -> Slot<'_> {
        loop {
            {
                let mut state = locked(&self.state);
                if state.has_room() {
                    state.in_flight += 1;
                    if state.limit.is_some() && state.has_room() {
                        self.room.notify_one();
                    }
                    return Slot { throttle: self, cuts: state.cuts };
                }
            }
            self.room.notified().await;
        }
    }

    pub fn answers(&self) -> u64 {
        locked(&self.state).answers
    }

    /// Notes that a call gave up, having begun when the server had given so many answers.
    pub fn gave_up(&self, answers: u64) {
        locked(&self.state).down_at = Some(answers);
    }

    pub fn seems_down(&self) -> bool {
        let state = locked(&self.state);
        state.down_at == Some(state.answers)
    }
}

pub struct Slot<'a> {
    throttle: &'a Throttle,
    cuts: u64,
}

impl Slot<'_> {
    pub fn answered(&self) {
        let mut state = locked(&self.throttle.state);
        state.answers += 1;
        state.strain = (state.strain - RELIEF).max(0.0);
        state.limit = state.limit.map(|limit| limit + RELIEF);
    }

    pub fn refused(&self) {
        let mut state = locked(&self.throttle.state);
        // A request sent before the last cut says nothing about the new limit.
        if state.cuts == self.cuts {
            state.strain += 1.0;
        }
        if state.strain >= MAX_STRAIN {
            let limit = (state.in_flight as f64 / 2.0).max(1.0);
            tracing::info!("rate limited: now at most {} in flight", limit as usize);
            (state.limit, state.strain, state.cuts) = (Some(limit), 0.0, state.cuts + 1);
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        locked(&self.throttle.state).in_flight -= 1;
        self.throttle.room.notify_one();
    }
}
