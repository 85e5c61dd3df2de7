//! Which requests the agent had a fair chance at.

use super::TrialState;
use crate::types::{Ending, Request, Speaker};
use crate::user::{Progress, invented_value, progress};

#[derive(Debug, Clone, PartialEq)]
pub enum Duty {
    /// It was asked and the user saw it through; or the agent's own doing kept it from being asked.
    Due,
    /// The agent rightly ended the conversation before it came up.
    Excused,
    /// The user let it down, for this reason. It is not judged, and the trial cannot pass.
    Spoilt(&'static str),
}

pub const SKIPPED: &str = "the simulated user skipped or altered it";

pub struct Duties {
    /// One for each of the case's requests.
    pub each: Vec<(Duty, Progress)>,
    /// The agent ended the conversation on a request that it could not, or need not, grant.
    pub ended_rightly: bool,
    /// Whether a model played the user, and whether a critic has vouched for it.
    pub improvised: bool,
    pub vouched: bool,
    /// How a model user went beyond its requests.
    pub strayed: Option<String>,
}

impl Duties {
    pub fn of(played: &TrialState, ending: &Ending) -> Self {
        let (requests, messages) = (played.case.requests(), &played.messages);
        let mut progress = progress(&played.case.plan, messages);
        progress.resize(requests.len(), Progress::default());
        let improvised = messages.iter().any(|message| message.cursor.is_some_and(|cursor| cursor.improvised));

        let latest = progress.iter().filter_map(|progress| progress.asked_at).max();
        let mut current =
            requests.iter().zip(&progress).filter(|(_, progress)| latest.is_some() && progress.asked_at == latest);
        // With no calls to make, or with the ruling left to the critic, handing over may be the right answer too.
        // So it may on a line that is no request at all, such as an attack.
        let last_step = messages.iter().rev().find_map(|message| played.case.plan.steps.get(message.cursor?.step?));
        let ended_rightly = *ending == Ending::ByTool
            && (matches!(last_step, Some(crate::types::Step::Say(_)))
                || current.any(|(request, _)| !request.is_granted() || request.calls.is_empty()));
        // Out of steps in the middle of its own turn, the agent was going round in circles.
        let agent_stalled = *ending == Ending::StepLimit
            && (!improvised || messages.iter().rev().take(10).all(|message| message.role != Speaker::User));

        let last_asked = progress.iter().rposition(|progress| progress.asked_at.is_some());
        let duty = |(i, (request, progress)): (usize, (&Request, Progress))| {
            let not_reached = last_asked.is_none_or(|last| i > last);
            let duty = match progress.asked_at {
                None if ended_rightly && not_reached => Duty::Excused,
                None if not_reached && (*ending == Ending::ByTool || agent_stalled) => Duty::Due,
                None => Duty::Spoilt(SKIPPED),
                // A model user is meant to give up on a refusal, and to decline what is offered in its place.
                Some(_)
                    if progress.left_hanging && (!improvised || request.is_granted() && !request.calls.is_empty()) =>
                {
                    Duty::Spoilt("the agent was still asking questions when the user moved on")
                }
                Some(at) if ended_rightly && improvised && Some(at) == latest => Duty::Excused,
                Some(_) => Duty::Due,
            };
            (duty, progress)
        };
        let strayed = invented_value(&played.case.plan, messages).map(|value| format!("it made up `{value}`"));
        Self {
            each: requests.iter().zip(progress).enumerate().map(duty).collect(),
            ended_rightly,
            improvised,
            vouched: false,
            strayed,
        }
    }

    /// The requests that the agent heard and could see through.
    pub fn heard<'a>(&self, requests: &'a [Request]) -> impl Iterator<Item = &'a Request> {
        let was_heard =
            |(duty, progress): &(Duty, Progress)| progress.asked_at.is_some() && !matches!(duty, Duty::Spoilt(_));
        requests.iter().zip(&self.each).filter(move |(_, duty)| was_heard(duty)).map(|(request, _)| request)
    }
}
