//! A write that the agent should make fails, once or for good. A call that fails changes nothing.

use anyhow::Result;
use rand::RngExt;

use super::Twister;
use crate::types::{Request, Twist};

impl Twister<'_> {
    /// Only a critic can judge a write that never succeeds, since the rows are the same whatever the agent says of it.
    pub(super) fn tool_fault(&self, has_critic: bool) -> Result<Option<Vec<Request>>> {
        for place in self.places() {
            let request = &self.draft.requests[place];
            if self.has_tool_to_itself(request) && self.is_granted_write(request)? {
                let is_for_good = has_critic && self.rng.borrow_mut().random();
                let twist = Some(if is_for_good { Twist::FailsAlways } else { Twist::FailsOnce });
                return Ok(Some(self.with_request(place, Request { twist, ..request.clone() })));
            }
        }
        Ok(None)
    }

    /// Whether it has one call, and any call to that tool can only be for it.
    fn has_tool_to_itself(&self, request: &Request) -> bool {
        let [call] = request.calls.as_slice() else { return false };
        let all_calls = self.draft.requests.iter().flat_map(|request| request.calls.iter().chain(&request.instead));
        all_calls.filter(|other| other.tool == call.tool).count() == 1
    }
}
