//! Lines that work in progress has for a person. The library prints nothing, so its client decides where they go.

use std::fmt::{self, Display};
use std::sync::Arc;

/// One line for a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// Worth keeping in a log.
    Info(String),
    /// Says what a pause is for, which matters only to someone who is watching.
    Activity(String),
}

/// Where notices go. By default they go nowhere.
#[derive(Clone, Default)]
pub struct Notices(Option<Arc<dyn Fn(Notice) + Send + Sync>>);

impl Notices {
    pub fn to(receiver: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(receiver)))
    }

    pub fn info(&self, line: impl Display) {
        self.send(Notice::Info(line.to_string()));
    }

    pub fn activity(&self, line: impl Display) {
        self.send(Notice::Activity(line.to_string()));
    }

    fn send(&self, notice: Notice) {
        if let Some(receiver) = &self.0 {
            receiver(notice);
        }
    }
}

impl fmt::Debug for Notices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notices").finish_non_exhaustive()
    }
}
