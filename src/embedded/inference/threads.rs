//! How the chat model uses the cores.
//!
//! Candle's workers meet after every matrix product, and spin until all have come. When other programs want the
//! cores, each meeting waits on the scheduler, and one thread alone is many times faster. So both ways are timed.

use std::sync::{Barrier, Mutex, PoisonError};
use std::time::{Duration, Instant};

use candle_core::utils::barrier_pool;

use crate::lock::locked;

/// Tokens read in one go. A dropped request is noticed between two batches.
pub const BATCH_TOKENS: usize = 64;
/// The mode that is not in use is tried again once the other has run this many times as long as the last try took.
const RETRY_RATIO: u32 = 40;

/// The results of `work(0)`, `work(1)` and so on, worked out by all the workers.
pub fn parallel_map<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results = Mutex::new(Vec::with_capacity(count));
    barrier_pool().execute_chunked(count, |indices| {
        for index in indices {
            let result = work(index);
            locked(&results).push((index, result));
        }
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work` on one of the pool's workers, where candle shares nothing out, while this thread sleeps.
pub fn on_one_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let pool = barrier_pool();
    if pool.n_workers() == 0 {
        return work();
    }
    let work = Mutex::new(Some(work));
    let result = Mutex::new(None);
    let finished = Barrier::new(2);
    // The pool runs this on every worker, and on the calling thread under the number after the last worker's.
    pool.execute(|worker| {
        if worker == 0 {
            let _wake_caller = WaitOnDrop(&finished);
            if let Some(work) = locked(&work).take() {
                *locked(&result) = Some(work());
            }
        } else if worker == pool.n_workers() {
            finished.wait();
        }
    });
    result.into_inner().unwrap_or_else(PoisonError::into_inner).expect("the first worker did the work")
}

/// Reaches a barrier even if its thread panics.
struct WaitOnDrop<'a>(&'a Barrier);

impl Drop for WaitOnDrop<'_> {
    fn drop(&mut self) {
        self.0.wait();
    }
}

#[derive(Clone, Copy, Default)]
enum ThreadMode {
    #[default]
    All,
    One,
}

impl ThreadMode {
    fn other(self) -> Self {
        match self {
            Self::All => Self::One,
            Self::One => Self::All,
        }
    }

    fn run<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::All => work(),
            Self::One => on_one_thread(work),
        }
    }
}

/// Picks whichever of one thread and all has lately been the faster. The results are the same either way.
#[derive(Default)]
pub struct ThreadTuner {
    single_tokens: ModeTimings,
    whole_batches: ModeTimings,
}

impl ThreadTuner {
    /// Only steps of one size are alike enough to compare. Other sizes go as single tokens do.
    pub fn run<T: Send>(&mut self, tokens: usize, work: impl FnOnce() -> T + Send) -> T {
        match tokens {
            1 => self.single_tokens.run_timed(work),
            BATCH_TOKENS => self.whole_batches.run_timed(work),
            _ => self.single_tokens.mode.run(work),
        }
    }
}

/// How the two modes compare, for steps of one size.
#[derive(Default)]
struct ModeTimings {
    mode: ThreadMode,
    /// A moving average of what a step takes in `mode`.
    average: Duration,
    /// What a step took in the other mode, when that was last tried.
    other_mode_took: Duration,
    time_since_try: Duration,
}

impl ModeTimings {
    fn run_timed<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        let is_try = self.should_try_other_mode();
        let mode = if is_try { self.mode.other() } else { self.mode };
        let start = Instant::now();
        let result = mode.run(work);
        if is_try {
            self.record_try(start.elapsed());
        } else {
            self.record_step(start.elapsed());
        }
        result
    }

    fn should_try_other_mode(&self) -> bool {
        let has_slowed = self.average > self.other_mode_took * 2;
        let is_due = self.time_since_try >= self.other_mode_took * RETRY_RATIO;
        !self.average.is_zero() && (has_slowed || is_due)
    }

    fn record_try(&mut self, took: Duration) {
        self.time_since_try = Duration::ZERO;
        if took < self.average {
            self.mode = self.mode.other();
            self.other_mode_took = self.average;
            self.average = took;
        } else {
            self.other_mode_took = took;
        }
    }

    fn record_step(&mut self, took: Duration) {
        self.average = if self.average.is_zero() { took } else { (self.average * 3 + took) / 4 };
        self.time_since_try += took;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_work_keeps_its_order_on_one_thread_or_all() {
        let squares: Vec<_> = (0..100).map(|n| n * n).collect();
        assert_eq!(parallel_map(100, |n| n * n), squares);
        assert_eq!(on_one_thread(|| parallel_map(100, |n| n * n)), squares);
    }
}
