//! Lends out a limited number of connections, and opens each only when it is first needed.

use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::connection::PooledConnection;
use crate::lock::locked;

pub struct ConnectionPool {
    available: Mutex<Available>,
    returned: Condvar,
}

struct Available {
    idle: Vec<PooledConnection>,
    /// How many more connections may be opened.
    unopened: usize,
}

impl Available {
    fn is_empty(&self) -> bool {
        self.idle.is_empty() && self.unopened == 0
    }
}

impl ConnectionPool {
    /// A pool of at most `size` connections, of which `first` is one.
    pub fn new(first: PooledConnection, size: usize) -> Self {
        Self { available: Mutex::new(Available { idle: vec![first], unopened: size - 1 }), returned: Condvar::new() }
    }

    /// Waits until a connection is idle, or until there is room for `open` to make one.
    pub fn lease(&self, open: impl FnOnce() -> Result<PooledConnection>) -> Result<Lease<'_>> {
        // The lease exists before `open` runs, so that a failure gives the room back.
        let mut lease = Lease { pool: self, connection: self.take_idle_or_reserve() };
        if lease.connection.is_none() {
            lease.connection = Some(open()?);
        }
        Ok(lease)
    }

    /// An idle connection, or None where room for a new one has been reserved.
    fn take_idle_or_reserve(&self) -> Option<PooledConnection> {
        let mut available = self
            .returned
            .wait_while(locked(&self.available), |available| available.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        let idle = available.idle.pop();
        if idle.is_none() {
            available.unopened -= 1;
        }
        idle
    }
}

/// A borrowed connection. Dropping this rolls back all that was written, and returns the connection to the pool.
pub struct Lease<'a> {
    pool: &'a ConnectionPool,
    connection: Option<PooledConnection>,
}

impl Lease<'_> {
    pub fn connection(&self) -> Result<&PooledConnection> {
        self.connection.as_ref().context("no connection")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // A connection that cannot be rolled back is never lent again.
        let reusable = self.connection.take().filter(|connection| connection.roll_back().is_ok());
        let mut available = locked(&self.pool.available);
        match reusable {
            Some(connection) => available.idle.push(connection),
            None => available.unopened += 1,
        }
        self.pool.returned.notify_one();
    }
}
