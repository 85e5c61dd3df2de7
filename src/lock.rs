//! One way to take a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Our locks guard counters and handles, which a panic elsewhere cannot leave half made.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
