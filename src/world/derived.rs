//! Keeps what other modules work out from a pack, so that each thing is worked out once however many trials need it.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::lock::locked;

/// At most one value of each type.
#[derive(Default)]
pub struct Derived(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Derived {
    /// `make` may borrow a connection, so do not call this while holding one.
    pub fn get_or_make<T: Any + Send + Sync>(&self, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let known = locked(&self.0).get(&TypeId::of::<T>()).cloned();
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        locked(&self.0).insert(TypeId::of::<T>(), made.clone());
        Ok(made)
    }
}
