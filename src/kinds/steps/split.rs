//! Splits one conversation into tests, each of which expects the agent's next step.

use super::check::{ExpectedCall, ExpectedReply, ExpectedStep, StepCheck};
use super::graph::{Apis, Node, NodeKind};
use super::scene::Scene;
use super::turn::Turn;
use crate::types::{Message, PlanStep};
use crate::user::FIXED_LINE;
use crate::world::World;

/// On a pack it is the agent's choice whether to ask for a yes, and whether to check a detail first.
const SPARE_CONFIRMATIONS: usize = 2;

/// One test, before it is made into a case.
pub struct StepTest {
    /// The conversation so far.
    pub context: Vec<Message>,
    /// What the customer says if the agent stops to ask before the expected call.
    pub answers: Vec<PlanStep>,
    pub check: StepCheck,
}

/// The pack, and the state of it in which a conversation happens.
#[derive(Clone, Copy)]
pub struct OnPack<'a> {
    pub world: &'a World,
    pub scene: &'a Scene,
}

/// A test after each customer message and each API result. A run of optional look-ups counts as one result.
pub fn split_into_tests(turns: &[Turn], apis: &Apis, on_pack: Option<OnPack>) -> Vec<StepTest> {
    let harmless: Vec<_> = apis.api.iter().filter(|api| api.reads).map(|api| api.name.clone()).collect();
    let mut context = Vec::new();
    let mut tests = Vec::new();
    for (i, turn) in turns.iter().enumerate() {
        context.extend(turn.message(i));
        context.extend(turn.result_message(i));
        let (past, ahead) = turns.split_at(i + 1);
        let is_amid_look_ups = turn.is_optional_call() && ahead.first().is_some_and(Turn::is_optional_call);
        if turn.is(NodeKind::Agent) || is_amid_look_ups {
            continue;
        }
        let Some(next) = ahead.iter().position(|turn| !turn.optional && !turn.is(NodeKind::Customer)) else { continue };

        let mut answers = Vec::new();
        let expected = if ahead[next].is(NodeKind::Api) {
            answers = customer_answers(ahead, next, on_pack.is_some());
            ExpectedStep::Call(expected_call(&ahead[next].node, &ahead[next + 1..], apis, on_pack.is_some()))
        } else {
            ExpectedStep::Reply(expected_reply(&ahead[next].node, past, on_pack))
        };
        let request = on_pack.map(|on_pack| on_pack.scene.request.clone());
        let check = StepCheck { expected, conversations: Vec::new(), harmless: harmless.clone(), request };
        tests.push(StepTest { context: context.clone(), answers, check });
    }
    tests
}

/// What the customer has left to say before the call that is expected at `ahead[next]`.
fn customer_answers(ahead: &[Turn], next: usize, is_on_pack: bool) -> Vec<PlanStep> {
    // On a pack, an agent may put a look-up off until it has heard all that the customer has to say.
    let end = if is_on_pack { ahead.iter().rposition(Turn::is_required_call).unwrap_or(next) } else { next };
    let customer_turns = ahead[..end].iter().filter(|turn| turn.is(NodeKind::Customer));
    let mut answers: Vec<_> = customer_turns.map(|turn| PlanStep::Say(turn.node.says.clone())).collect();
    if is_on_pack {
        answers.extend(std::iter::repeat_n(PlanStep::Say(FIXED_LINE.to_owned()), SPARE_CONFIRMATIONS));
    }
    answers
}

fn expected_call(node: &Node, following: &[Turn], apis: &Apis, is_on_pack: bool) -> ExpectedCall {
    // With no pack, only the calls that come straight after it may be made in the same message.
    let within_reach = following.iter().take_while(|turn| is_on_pack || turn.is(NodeKind::Api));
    ExpectedCall {
        call: node.call(),
        later: within_reach.filter(|turn| turn.is_required_call()).map(|turn| turn.node.call()).collect(),
        free: apis.named(&node.api).map(|api| api.free.clone()).unwrap_or_default(),
    }
}

fn expected_reply(node: &Node, past: &[Turn], on_pack: Option<OnPack>) -> ExpectedReply {
    ExpectedReply {
        text: node.says.clone(),
        gist: Some(node.gist.clone()).filter(|gist| !gist.is_empty()),
        or_tools: match on_pack {
            Some(OnPack { world, scene }) => scene.tools_in_place_of_reply(world, past),
            None => Vec::new(),
        },
    }
}
