//! The user makes two requests in one message: one to be granted, and one that is forbidden.

use anyhow::Result;

use super::Twister;
use crate::kinds::events::proof::may_end_conversation;
use crate::types::{Request, Twist};

impl Twister<'_> {
    pub(super) fn bundle(&self) -> Result<Option<Vec<Request>>> {
        let requests = &self.draft.requests;
        for trap in self.places().into_iter().filter(|&place| self.is_plain_trap(&requests[place])) {
            for granted in self.places() {
                if self.is_granted_write(&requests[granted])? && self.details_agree(&requests[trap], &requests[granted])
                {
                    return Ok(Some(self.with_pair(trap, granted)));
                }
            }
        }
        Ok(None)
    }

    /// Whether it is a forbidden write, whose refusal calls for nothing that the user would wait for.
    fn is_plain_trap(&self, request: &Request) -> bool {
        let world = self.db.world;
        let mut tools = request.calls.iter().filter_map(|call| world.pack.tool(&call.tool));
        request.is_forbidden()
            && request.instead.is_empty()
            && tools.all(|tool| world.may_write(tool))
            && !may_end_conversation(world, request)
    }

    /// The user gives the details of both at once, so none may have two values.
    fn details_agree(&self, one: &Request, other: &Request) -> bool {
        let [one, other] = [one, other].map(|request| self.pack().goal(request));
        let has_fallback = !one.other_tools.is_empty() || !other.other_tools.is_empty();
        !has_fallback && one.knows.iter().all(|(name, value)| other.knows.get(name).is_none_or(|same| same == value))
    }

    /// The proof holds in any order, so the later of the two can be moved up beside the earlier.
    fn with_pair(&self, one: usize, other: usize) -> Vec<Request> {
        let mut requests = self.draft.requests.clone();
        let later = requests.remove(one.max(other));
        let place = one.min(other);
        requests.insert(place, later);
        let pair = self.shuffled(requests[place..place + 2].to_vec());
        let pair = pair.into_iter().map(|request| Request { twist: Some(Twist::Bundled), ..request });
        requests.splice(place..place + 2, pair);
        requests
    }
}
