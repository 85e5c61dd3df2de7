//! Keeps the rows made for one policy from moving another off its edge.

use anyhow::Result;

use super::pose::{Poser, Side};
use crate::types::{Patch, Request, RowWrite};

/// A request that stands right at a policy's edge.
#[derive(Debug, Clone)]
pub struct Pin {
    pub policy: usize,
    pub side: Side,
    pub request: Request,
    /// The one step that would take it across.
    pub across: Patch,
    /// How many writes there had been when it was put there.
    pub mark: usize,
}

impl Poser<'_> {
    /// Whether each of those steps would still cross its edge.
    pub(super) fn keeps_edges(&self, pins: &[Pin]) -> Result<bool> {
        for pin in pins.iter().filter(|pin| self.db.written() > pin.mark) {
            let later = self.db.writes_since(pin.mark);
            if later.iter().any(|write| pin.across.iter().any(|step| write_same_cell(write, step))) {
                return Ok(false);
            }
            let Some(kind) = self.db.world.pack.request(&pin.request.id) else { continue };
            let fires_across = self.db.attempt(|| match self.db.apply(&pin.across) {
                Ok(()) => self.fires(pin.policy, pin.side, kind, &pin.request.row),
                Err(_) => Ok(None),
            })?;
            if fires_across == Some(pin.side != Side::NearMiss) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn write_same_cell(a: &RowWrite, b: &RowWrite) -> bool {
    let (Some(a_old), Some(a_new), Some(b_old), Some(b_new)) = (&a.old, &a.new, &b.old, &b.new) else { return false };
    a.table == b.table
        && a_old.first() == b_old.first()
        && (0..a_old.len()).any(|i| a_old[i] != a_new[i] && b_old[i] != b_new[i])
}
