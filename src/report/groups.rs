//! Collections of a bounded size, so that a summary stays small however long the run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_GROUPS: usize = 1000;
/// The group that is shared by all the names past `MAX_GROUPS`.
const OVERFLOW_GROUP: &str = "(others)";

/// The first `MAX` of some items, and how many there were.
#[derive(Debug, Clone)]
pub struct FirstItems<T, const MAX: usize> {
    pub first: Vec<T>,
    pub count: usize,
}

impl<T, const MAX: usize> Default for FirstItems<T, MAX> {
    fn default() -> Self {
        Self { first: Vec::new(), count: 0 }
    }
}

impl<T, const MAX: usize> FirstItems<T, MAX> {
    /// Counts an item, and makes it only if there is room to keep it.
    pub fn add(&mut self, make: impl FnOnce() -> T) {
        self.count += 1;
        if self.first.len() < MAX {
            self.first.push(make());
        }
    }
}

/// A `T` for each name. Names past the first thousand share one.
#[derive(Debug, Clone, Default)]
pub struct Groups<T>(BTreeMap<String, T>);

impl<T: Default> Groups<T> {
    pub fn entry(&mut self, name: &str) -> &mut T {
        let has_room = self.0.len() < MAX_GROUPS || self.0.contains_key(name);
        let name = if has_room { name } else { OVERFLOW_GROUP };
        self.0.entry(name.to_owned()).or_default()
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.get(name)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }

    /// Names that are numbers come first, by value. The rest follow by name.
    pub fn in_order(&self) -> Vec<(&str, &T)> {
        let mut groups: Vec<_> = self.0.iter().map(|(name, group)| (name.as_str(), group)).collect();
        groups.sort_by(|(a, _), (b, _)| number_or_infinity(a).total_cmp(&number_or_infinity(b)));
        groups
    }

    pub fn largest_first(&self, size: impl Fn(&T) -> usize) -> Vec<(&str, &T)> {
        let mut groups = self.in_order();
        groups.sort_by_key(|(_, group)| Reverse(size(group)));
        groups
    }
}

fn number_or_infinity(name: &str) -> f64 {
    match name.parse::<f64>() {
        Ok(number) if number.is_finite() => number,
        _ => f64::INFINITY,
    }
}
