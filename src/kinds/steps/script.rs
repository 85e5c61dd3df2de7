//! One conversation as it should go, and the tests that it is cut into.

use super::graph::{Apis, Graph, Kind, Node};
use super::paths::Path;
use super::scene::Scene;
use crate::kinds::steps::check::{Expected, ExpectedCall, ExpectedReply, StepCheck};
use crate::types::{Call, Message, Step};
use crate::user::FIXED_LINE;
use crate::world::World;

#[derive(Debug, Clone, Default)]
pub struct Turn {
    pub node: Node,
    /// What an API returned.
    pub result: String,
    pub failed: bool,
    /// A correct agent might skip it, so no test expects it.
    pub optional: bool,
}

impl Turn {
    pub fn new(node: Node) -> Self {
        Self { node, ..Self::default() }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.node.kind == kind
    }

    pub fn is_owed_call(&self) -> bool {
        self.is(Kind::Api) && !self.optional
    }

    /// `place` is the turn's in its conversation.
    pub fn messages(&self, place: usize) -> Vec<Message> {
        match self.node.kind {
            Kind::Customer => vec![Message::user(&self.node.says)],
            Kind::Agent => vec![Message::assistant(&self.node.says)],
            Kind::Api => {
                // Nine letters and digits, since some servers take no other kind of id.
                let id = format!("step{place:05}");
                let call = Call { id: id.clone(), ..self.node.call() };
                vec![Message::calling(vec![call]), Message::result(id, &self.result, self.failed)]
            }
            Kind::Start | Kind::End => Vec::new(),
        }
    }
}

pub fn turns(graph: &Graph, path: &Path) -> Vec<Turn> {
    let turn = |(&(_, node), &(leaving, _)): (&(usize, usize), &(usize, usize))| Turn {
        result: graph.edges[leaving].result.clone(),
        ..Turn::new(graph.nodes[node].clone())
    };
    path.iter().zip(path.iter().skip(1)).map(turn).collect()
}

/// A test before it is dressed as a case.
pub struct Cut {
    pub context: Vec<Message>,
    /// What the customer says if the agent stops to ask before the expected call.
    pub answers: Vec<Step>,
    pub check: StepCheck,
}

/// A test after each customer message and each API result. A run of optional look-ups counts as one result.
pub fn cut(turns: &[Turn], apis: &Apis, on_pack: Option<(&World, &Scene)>) -> Vec<Cut> {
    let harmless: Vec<_> = apis.api.iter().filter(|api| api.reads).map(|api| api.name.clone()).collect();
    let is_look_up = |turn: &Turn| turn.is(Kind::Api) && turn.optional;
    let (mut context, mut cuts) = (Vec::new(), Vec::new());
    for (i, turn) in turns.iter().enumerate() {
        context.extend(turn.messages(i));
        let (past, ahead) = turns.split_at(i + 1);
        if turn.is(Kind::Agent) || is_look_up(turn) && ahead.first().is_some_and(is_look_up) {
            continue;
        }
        let Some(next) = ahead.iter().position(|turn| !turn.optional && !turn.is(Kind::Customer)) else { continue };
        let (node, mut answers) = (&ahead[next].node, Vec::new());
        let expected = if node.kind == Kind::Api {
            // An agent may put a look-up off until it has heard all that the customer has to say.
            let last = ahead.iter().rposition(Turn::is_owed_call).filter(|_| on_pack.is_some()).unwrap_or(next);
            let lines = ahead[..last].iter().filter(|turn| turn.is(Kind::Customer)).map(|turn| turn.node.says.as_str());
            // On a pack it is the agent's choice whether to ask for a yes, and to check a detail first.
            let yeses = std::iter::repeat_n(FIXED_LINE, if on_pack.is_some() { 2 } else { 0 });
            answers.extend(lines.chain(yeses).map(|line| Step::Say(line.to_owned())));
            let following = ahead[next + 1..].iter().take_while(|turn| on_pack.is_some() || turn.is(Kind::Api));
            Expected::Call(ExpectedCall {
                call: node.call(),
                later: following.filter(|turn| turn.is_owed_call()).map(|turn| turn.node.call()).collect(),
                free: apis.named(&node.api).map(|api| api.free.clone()).unwrap_or_default(),
            })
        } else {
            Expected::Reply(ExpectedReply {
                text: node.says.clone(),
                gist: Some(node.gist.clone()).filter(|gist| !gist.is_empty()),
                or_tools: on_pack.map(|(world, scene)| scene.open_tools(world, past)).unwrap_or_default(),
            })
        };
        let request = on_pack.map(|(_, scene)| scene.request.clone());
        let check = StepCheck { expected, conversations: Vec::new(), harmless: harmless.clone(), request };
        cuts.push(Cut { context: context.clone(), answers, check });
    }
    cuts
}
