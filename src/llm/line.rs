//! One role's line to one server: each request is admitted by the budget, bounded in time, and tried again if that can help.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::meter::Meter;
use super::throttle::Throttle;
use super::{Price, Trouble};
use crate::types::{ChatReply, ModelError, Role};

/// With one reply in five failing, one call in ten million uses these up.
const TRIES: u32 = 10;
/// For a server that has never answered, or has stopped answering everybody.
const TRIES_WHEN_DOWN: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Rate limits are mostly counted by the minute, so they are waited out for longer than one.
const RATE_LIMIT_PATIENCE: Duration = Duration::from_secs(75);
/// Past this, stopping the run serves the user better than a silent wait.
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(600);

/// For a server that does not count tokens, so that a budget still holds.
const BYTES_A_TOKEN: usize = 4;

pub struct Line {
    role: Role,
    meter: Arc<Meter>,
    throttle: Arc<Throttle>,
    timeout: Duration,
}

impl Line {
    pub(super) fn new(role: Role, meter: Arc<Meter>, throttle: Arc<Throttle>, timeout: Duration) -> Self {
        Self { role, meter, throttle, timeout }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn can_count(&self) -> Result<(), ModelError> {
        self.meter.can_count()
    }

    /// Meters a reply from its `usage`, or failing that from the bytes sent and received. The message is left empty.
    pub fn count_usage(
        &self,
        usage: &Value,
        (sent, received): (usize, usize),
        price: Option<Price>,
        served_by: Option<String>,
    ) -> ChatReply {
        let count = |names: &[&str]| names.iter().find_map(|name| usage[name].as_f64()).map(|count| count as u64);
        let guess = |bytes: usize| bytes.div_ceil(BYTES_A_TOKEN) as u64;
        let tokens_in = count(&["prompt_tokens", "input_tokens"]).unwrap_or_else(|| guess(sent));
        // Some servers count reasoning in the total alone.
        let rest = count(&["total_tokens"]).map(|total| total.saturating_sub(tokens_in));
        let tokens_out = count(&["completion_tokens", "output_tokens"]).max(rest).unwrap_or_else(|| guess(received));
        let reply = ChatReply { tokens_in, tokens_out, served_by, ..ChatReply::default() };
        let reported = usage["cost"].as_f64().filter(|cost| *cost >= 0.0);
        self.meter.count_reply(self.role, &reply, reported.or(price.map(|price| price.of(tokens_in, tokens_out))));
        reply
    }

    /// Sends one request, once.
    async fn once<T, F>(&self, send: impl FnOnce() -> F) -> Result<T, Trouble>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        let slot = self.throttle.enter().await;
        self.meter.admit(self.role)?;
        let started = Instant::now();
        let answer = tokio::time::timeout(self.timeout, send()).await;
        self.meter.count_wait(self.role, started.elapsed());
        let answer = answer.unwrap_or_else(|_| Err(Trouble::timed_out(self.timeout)));
        match &answer {
            Err(Trouble::Busy { .. }) => slot.refused(),
            Err(trouble) if trouble.may_pass() => {}
            _ => slot.answered(),
        }
        answer
    }

    /// Sends a request until it is answered. `may_repeat` says whether one that may have been acted on can go again.
    pub async fn call<T, F>(&self, may_repeat: bool, send: impl Fn() -> F) -> Result<T, Trouble>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        let (started, answers) = (Instant::now(), self.throttle.answers());
        let (mut tries, mut waited) = (0, Duration::ZERO);
        loop {
            let trouble = match self.once(&send).await {
                Ok(answer) => return Ok(answer),
                Err(trouble) => trouble,
            };
            tries += 1;
            let has_tries = tries < if self.throttle.seems_down() { TRIES_WHEN_DOWN } else { TRIES };
            let (goes_on, asked) = match &trouble {
                Trouble::Unreachable(_) if self.throttle.answers() == 0 => {
                    (tries < TRIES_WHEN_DOWN && started.elapsed() < Duration::from_secs(3), None)
                }
                Trouble::Unreachable(_) => (has_tries, None),
                Trouble::Declined { after, .. } => (has_tries, *after),
                Trouble::Passing { after, .. } if may_repeat => (has_tries, *after),
                Trouble::Busy { after, .. } => {
                    (has_tries || waited < RATE_LIMIT_PATIENCE && !self.throttle.seems_down(), *after)
                }
                _ => return Err(trouble),
            };
            if let Some(asked) = asked.filter(|asked| *asked > LONGEST_ASKED_PAUSE) {
                let minutes = asked.as_secs() / 60;
                return Err(ModelError::Fatal(format!("{trouble}. It asks for a wait of {minutes} minutes")).into());
            }
            if !goes_on {
                self.throttle.gave_up(answers);
                return Err(ModelError::Unavailable(format!("{trouble} (tried {tries} times)")).into());
            }
            let backoff = FIRST_PAUSE.saturating_mul(1 << (tries - 1).min(16)).min(LONGEST_PAUSE);
            let pause = asked.unwrap_or_default() + backoff.mul_f64(rand::random_range(0.5..1.0));
            tracing::warn!("the {}: {trouble}; trying again in {pause:.1?}", self.role.name());
            tokio::time::sleep(pause).await;
            waited += pause;
        }
    }
}
