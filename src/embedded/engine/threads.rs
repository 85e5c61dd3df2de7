//! How the chat model uses the cores.
//!
//! Candle's workers meet after every matrix product, and spin until all have come. When other programs want the
//! cores, each meeting waits on the scheduler, and one thread alone is many times faster. So both ways are timed.

use std::sync::{Barrier, Mutex, PoisonError};
use std::time::{Duration, Instant};

use candle_core::utils::barrier_pool;

use crate::lock::locked;

/// `work(0)`, `work(1)` and so on, shared among the workers.
pub fn map<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let done = Mutex::new(Vec::with_capacity(count));
    barrier_pool().execute_chunked(count, |share| {
        for index in share {
            let result = work(index);
            locked(&done).push((index, result));
        }
    });
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work` on one of the pool's workers, where candle shares nothing out, while this thread sleeps.
pub fn alone<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    struct Meet<'a>(&'a Barrier);
    impl Drop for Meet<'_> {
        fn drop(&mut self) {
            self.0.wait();
        }
    }

    let pool = barrier_pool();
    if pool.n_workers() == 0 {
        return work();
    }
    let (job, over) = (Mutex::new((Some(work), None)), Barrier::new(2));
    pool.execute(|worker| {
        // On drop, so that a panic in `work` wakes the caller too.
        let _meet = (worker == 0 || worker == pool.n_workers()).then(|| Meet(&over));
        if worker == 0 {
            let (work, result) = &mut *locked(&job);
            *result = work.take().map(|work| work());
        }
    });
    job.into_inner().unwrap_or_else(PoisonError::into_inner).1.expect("the first worker did the work")
}

/// Tokens read in one go. A dropped request is noticed between two batches.
pub const BATCH: usize = 64;

/// Picks whichever of one thread and all has lately been the faster. The results are the same either way.
#[derive(Default)]
pub struct Pace {
    single_tokens: Race,
    whole_batches: Race,
}

impl Pace {
    /// Only steps of one size are alike enough to compare. Other sizes go as single tokens do.
    pub fn step<T: Send>(&mut self, tokens: usize, work: impl FnOnce() -> T + Send) -> T {
        match tokens {
            1 => self.single_tokens.time(work),
            BATCH => self.whole_batches.time(work),
            _ if self.single_tokens.alone => alone(work),
            _ => work(),
        }
    }
}

#[derive(Default)]
struct Race {
    alone: bool,
    /// What a step has lately taken, in the way that is in use.
    usual: Duration,
    /// Time spent since the other way was last tried, and what that try took.
    since_try: Duration,
    last_try: Duration,
}

impl Race {
    /// The other way gets one part in this many of the time.
    const SHARE: u32 = 40;

    fn time<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        let is_due = self.usual > self.last_try * 2 || self.since_try >= self.last_try * Self::SHARE;
        let is_try = is_due && !self.usual.is_zero();
        let start = Instant::now();
        let result = if self.alone != is_try { alone(work) } else { work() };
        let took = start.elapsed();
        if is_try {
            (self.since_try, self.last_try) = (Duration::ZERO, took);
            if took < self.usual {
                (self.alone, self.last_try, self.usual) = (!self.alone, self.usual, took);
            }
        } else {
            self.usual = if self.usual.is_zero() { took } else { (self.usual * 3 + took) / 4 };
            self.since_try += took;
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_work_keeps_its_order_on_one_thread_or_all() {
        let squares: Vec<_> = (0..100).map(|n| n * n).collect();
        assert_eq!(map(100, |n| n * n), squares);
        assert_eq!(alone(|| map(100, |n| n * n)), squares);
    }
}
