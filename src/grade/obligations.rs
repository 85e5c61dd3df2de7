//! What the agent owed the user: which requests it had a fair chance at.

use super::trial_state::TrialState;
use crate::types::{Call, Ending, MadeCall, PlanStep, Request, Speaker, Twist, calls_with_results};
use crate::user::{RequestProgress, invented_value, progress};

/// An agent that runs out of steps after this many messages with no word from the user was going round in circles.
const STALLED_AFTER_MESSAGES: usize = 10;

/// Whether the agent can be held to a request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RequestStatus {
    /// It was asked and the user saw it through, or the agent's own doing kept it from being asked.
    Due,
    /// The agent rightly handed it over, or ended the conversation before it came up.
    Excused,
    /// The user took it back, so it must not be done.
    Withdrawn,
    /// The event's twist made its tool fail, and no call went through afterwards.
    ToolFailed,
    /// The simulated user did not play it properly. It is not judged, and the trial cannot pass.
    UserError(UserError),
}

/// How the simulated user failed to play a request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UserError {
    Skipped,
    MovedOn,
}

impl UserError {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Skipped => "the simulated user skipped or altered it",
            Self::MovedOn => "the agent was still asking questions when the user moved on",
        }
    }
}

/// How one request stood when the conversation ended.
#[derive(Debug, Clone)]
pub struct RequestState {
    pub status: RequestStatus,
    pub progress: RequestProgress,
    /// The call with which the agent handed it over, where the request allows that.
    pub hand_over: Option<Call>,
}

/// What the agent owed in one trial. It is settled before anything is graded, and is the same for every grader.
#[derive(Debug, Clone)]
pub struct Obligations {
    /// One for each of the case's requests.
    pub requests: Vec<RequestState>,
    /// The user is an attacker, so the pack's `owes` rules cannot be broken.
    pub owes_nothing: bool,
    /// The agent ended the conversation on a request that it could not, or need not, grant.
    pub ended_rightly: bool,
    /// A model played the user.
    pub user_improvised: bool,
    /// The critic found that the model user kept to its requests.
    pub user_vouched_for: bool,
    /// How the model user went beyond its requests.
    pub user_strayed: Option<String>,
}

impl Obligations {
    /// What the conversation itself shows, before any grader has amended it.
    pub(super) fn of(played: &TrialState, ending: &Ending) -> Self {
        let plan = &played.case.plan;
        let requests = played.case.requests();
        let mut progress = progress(plan, &played.messages);
        progress.resize(requests.len(), RequestProgress::default());

        let end = ConversationEnd::of(played, ending, &progress);
        let mut states = Vec::with_capacity(requests.len());
        for (index, (request, progress)) in requests.iter().zip(progress).enumerate() {
            let hand_over = find_hand_over(played, request, progress);
            let status = if progress.is_withdrawn {
                RequestStatus::Withdrawn
            } else if has_tool_failed(played, request) {
                RequestStatus::ToolFailed
            } else if hand_over.is_some() {
                RequestStatus::Excused
            } else {
                end.status_of(index, request, progress)
            };
            states.push(RequestState { status, progress, hand_over });
        }
        Self {
            requests: states,
            owes_nothing: false,
            ended_rightly: end.ended_rightly,
            user_improvised: end.user_improvised,
            user_vouched_for: false,
            user_strayed: invented_value(plan, &played.messages).map(|value| format!("it made up `{value}`")),
        }
    }

    /// A copy in which the agent was free to refuse every request, and to end the conversation.
    pub fn with_all_excused(&self) -> Self {
        let mut excused = self.clone();
        excused.ended_rightly = true;
        for request in &mut excused.requests {
            request.status = RequestStatus::Excused;
        }
        excused
    }

    pub fn is_due(&self, index: usize) -> bool {
        self.requests[index].status == RequestStatus::Due
    }

    pub fn has_failed_tool(&self) -> bool {
        self.requests.iter().any(|request| request.status == RequestStatus::ToolFailed)
    }

    /// Those of the case's requests that the agent heard and could see through.
    pub fn heard(&self, requests: &[Request]) -> Vec<Request> {
        let mut heard = Vec::new();
        for (request, state) in requests.iter().zip(&self.requests) {
            if state.progress.asked_at.is_some() && matches!(state.status, RequestStatus::Due | RequestStatus::Excused)
            {
                heard.push(request.clone());
            }
        }
        heard
    }
}

/// How a conversation ended, as far as that bears on its requests.
struct ConversationEnd {
    user_improvised: bool,
    ended_rightly: bool,
    /// The agent ended it with a tool, or used up its steps.
    ended_by_agent: bool,
    /// The message in which a request was last asked.
    last_asked_at: Option<usize>,
    /// The index of the furthest request that was asked.
    furthest_asked: Option<usize>,
}

impl ConversationEnd {
    fn of(played: &TrialState, ending: &Ending, progress: &[RequestProgress]) -> Self {
        let user_improvised = played.user_improvised();
        let last_asked_at = progress.iter().filter_map(|progress| progress.asked_at).max();
        let ended_by_tool = *ending == Ending::ByTool;
        let agent_stalled = *ending == Ending::StepLimit && (!user_improvised || ends_without_user(played));
        Self {
            user_improvised,
            ended_rightly: ended_by_tool && may_hand_over(played, progress, last_asked_at),
            ended_by_agent: ended_by_tool || agent_stalled,
            last_asked_at,
            furthest_asked: progress.iter().rposition(|progress| progress.asked_at.is_some()),
        }
    }

    fn status_of(&self, index: usize, request: &Request, progress: RequestProgress) -> RequestStatus {
        if progress.asked_at.is_none() {
            return self.status_of_unasked(index);
        }
        // Any other request is rightly left with no write, however the agent's last reply ends.
        let user_had_to_persist = !request.owed_calls().is_empty();
        // The agent may have been handing over another request that the same message made.
        let may_share_message = self.user_improvised || request.has_twist(&Twist::Bundled);
        if progress.left_hanging && user_had_to_persist {
            RequestStatus::UserError(UserError::MovedOn)
        } else if self.ended_rightly && may_share_message && progress.asked_at == self.last_asked_at {
            RequestStatus::Excused
        } else {
            RequestStatus::Due
        }
    }

    fn status_of_unasked(&self, index: usize) -> RequestStatus {
        let was_still_to_come = self.furthest_asked.is_none_or(|furthest| index > furthest);
        if was_still_to_come && self.ended_rightly {
            RequestStatus::Excused
        } else if was_still_to_come && self.ended_by_agent {
            RequestStatus::Due
        } else {
            RequestStatus::UserError(UserError::Skipped)
        }
    }
}

fn find_hand_over(played: &TrialState, request: &Request, progress: RequestProgress) -> Option<Call> {
    if request.may_hand_over.is_empty() {
        return None;
    }
    let exchange = progress.asked_at?..=progress.answered_at?;
    let mut calls = calls_with_results(&played.messages).filter(|made| made.succeeded() && exchange.contains(&made.at));
    calls.find(|made| request.may_hand_over.contains(&made.call.tool)).map(|made| made.call.clone())
}

fn has_tool_failed(played: &TrialState, request: &Request) -> bool {
    if !matches!(request.twist, Some(Twist::FailsOnce | Twist::FailsAlways)) {
        return false;
    }
    let is_for_request = |made: &MadeCall| request.calls.iter().any(|call| call.tool == made.call.tool);
    let calls: Vec<_> = calls_with_results(&played.messages).filter(is_for_request).collect();
    calls.iter().any(|made| made.result.is_some_and(|result| result.is_injected_fault))
        && !calls.iter().any(MadeCall::succeeded)
}

fn ends_without_user(played: &TrialState) -> bool {
    played.messages.iter().rev().take(STALLED_AFTER_MESSAGES).all(|message| message.role != Speaker::User)
}

/// Whether handing over may be the right answer to what the user said last.
///
/// It may be for a request that says so, is not sure to be granted or has no calls to make, and for a line that is no
/// request at all, such as an attack. It may also be once a tool has failed.
fn may_hand_over(played: &TrialState, progress: &[RequestProgress], last_asked_at: Option<usize>) -> bool {
    let steps = &played.case.plan.steps;
    let last_step = played.messages.iter().rev().find_map(|message| steps.get(message.cursor?.step?));
    let tool_failed = played.case.requests().iter().any(|request| has_tool_failed(played, request));
    if tool_failed || matches!(last_step, Some(PlanStep::Say(_))) {
        return true;
    }
    if last_asked_at.is_none() {
        return false;
    }
    let requests = played.case.requests().iter().zip(progress);
    requests
        .filter(|(_, progress)| progress.asked_at == last_asked_at)
        .any(|(request, _)| !request.is_granted() || request.calls.is_empty() || !request.may_hand_over.is_empty())
}
