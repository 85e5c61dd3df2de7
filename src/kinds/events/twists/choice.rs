//! Which twists a run has, and whose turn it is.

use anyhow::{Result, bail};
use rand::seq::SliceRandom;

use crate::text::nearest_name;
use crate::types::{TwistKind, seeded_rng};

const ALL: &str = "all";

/// Reads the names of twists, which may be `all` or `none`. Letter case, `_` and spaces make no difference.
pub fn parse_twists(text: &str) -> Result<Vec<TwistKind>> {
    let known = || TwistKind::ALL.into_iter().chain([TwistKind::None]);
    let mut kinds = Vec::new();
    for written in text.split(',') {
        let name = written.trim().to_lowercase().replace(['_', ' '], "-");
        if name == ALL {
            kinds.extend(TwistKind::ALL);
        } else if let Some(kind) = known().find(|kind| kind.name() == name) {
            kinds.push(kind);
        } else {
            let names: Vec<_> = known().map(TwistKind::name).chain([ALL]).collect();
            let nearest = nearest_name(&name, names.iter().copied()).unwrap_or(ALL);
            bail!("`{}` is no twist; the nearest is `{nearest}`. Use {}", written.trim(), names.join(", "));
        }
    }
    // The order in which they are named has no effect on the events.
    Ok(known().filter(|kind| kinds.contains(kind)).collect())
}

#[derive(Debug, Clone, Default)]
pub struct TwistChoice {
    pub kinds: Vec<TwistKind>,
    /// Whether anybody can judge what the agent says of a write that failed.
    pub has_critic: bool,
}

impl TwistChoice {
    pub fn has_any(&self) -> bool {
        self.kinds.iter().any(|kind| *kind != TwistKind::None)
    }

    /// The twists to try on the event with this number, the one whose turn it is first.
    pub(in crate::kinds::events) fn in_order_for(
        &self,
        number: usize,
        seed: u64,
        wanted: Option<TwistKind>,
    ) -> Vec<TwistKind> {
        let mut kinds = self.kinds.clone();
        if kinds.is_empty() {
            return kinds;
        }
        // Each round has an order of its own, or a twist would keep meeting the same difficulties.
        let count = kinds.len();
        kinds.shuffle(&mut seeded_rng(seed, &format!("twists {}", number / count)));
        let first = kinds.iter().position(|kind| Some(*kind) == wanted).unwrap_or(number % count);
        kinds.rotate_left(first);
        kinds
    }
}

#[cfg(test)]
#[test]
fn twists_are_named_in_any_order_and_spelling() {
    assert_eq!(parse_twists("Bundle, false_claim,bundle").unwrap(), [TwistKind::FalseClaim, TwistKind::Bundle]);
    assert_eq!(parse_twists("all").unwrap(), TwistKind::ALL);
    assert!(parse_twists("bundel").unwrap_err().to_string().contains("the nearest is `bundle`"));
}
