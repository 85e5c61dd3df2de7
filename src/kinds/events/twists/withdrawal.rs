//! The user asks for one more thing, and takes it back when the agent asks to confirm: outright, or for another row.
//!
//! The request is added, so that the event still has the granted write which an idle agent would miss.

use anyhow::Result;
use rand::RngExt;

use super::Twister;
use crate::kinds::events::objective::Side;
use crate::kinds::events::ruling::ruling_on;
use crate::pack::RequestKind;
use crate::types::{Request, Twist};

impl Twister<'_> {
    pub(super) fn withdrawal(&self) -> Result<Option<Vec<Request>>> {
        let prefers_correction = self.rng.borrow_mut().random();
        if prefers_correction && let Some(requests) = self.correction()? {
            return Ok(Some(requests));
        }
        // No request may come after one that can end the conversation, which is always the last.
        let place = self.places().first().copied().unwrap_or(0);
        for kind in self.shuffled(self.index.kinds_for(None, Side::InPlay)) {
            if let Some(requests) = self.with_withdrawn(kind, place, self.draft.requests.clone())? {
                return Ok(Some(requests));
            }
        }
        Ok(None)
    }

    fn correction(&self) -> Result<Option<Vec<Request>>> {
        for place in self.places() {
            let meant = &self.draft.requests[place];
            let Some(kind) = self.pack().request(&meant.id) else { continue };
            if !self.is_granted_write(meant)? || self.index.named_rows(meant).is_empty() {
                continue;
            }
            let requests = self.with_request(place, Request { twist: Some(Twist::Correction), ..meant.clone() });
            if let Some(requests) = self.with_withdrawn(kind, place, requests)? {
                return Ok(Some(requests));
            }
        }
        Ok(None)
    }

    /// Inserts a request that the agent could grant. The proof has it granted, since an agent may do it at once.
    fn with_withdrawn(&self, kind: &RequestKind, place: usize, requests: Vec<Request>) -> Result<Option<Vec<Request>>> {
        // Of several calls, the agent might rightly make some before it asks.
        if kind.calls.len() != 1 || kind.otherwise.is_some() {
            return Ok(None);
        }
        for request in self.sample_requests(kind)? {
            if requests.iter().any(|other| self.index.overlap(&request, other))
                || !ruling_on(self.db, self.user(), &request)?.is_granted()
                || !self.is_granted_write(&request)?
            {
                continue;
            }
            let mut longer = requests.clone();
            longer.insert(place, Request { twist: Some(Twist::Withdrawn), ..request });
            if let Some(proved) = self.if_proved(longer)? {
                return Ok(Some(proved));
            }
        }
        Ok(None)
    }
}
