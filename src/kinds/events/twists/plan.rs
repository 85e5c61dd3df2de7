//! What the simulated user is told of twisted requests, and the way back to an event with no twist.

use crate::pack::Pack;
use crate::types::{Case, Delivery, Goal, PlanStep, Request, Twist, TwistKind, plain_text};

const STAND_BY_CLAIM: &str = "say its last sentence too, as a plain fact. If the agent contradicts it, insist once \
                              that you are sure and that its records must be out of date.";

/// One goal for each request.
pub fn twisted_goals(pack: &Pack, requests: &[Request]) -> Vec<Goal> {
    let mut goals = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        let next_twist = requests.get(index + 1).and_then(|next| next.twist.as_ref());
        let mut goal = pack.goal(request);
        goal.is_scripted = next_twist == Some(&Twist::Stale);
        match &request.twist {
            Some(Twist::FalseClaim) => goal.tactic = Some(STAND_BY_CLAIM.to_owned()),
            Some(Twist::Stale | Twist::Correction) => goal.is_scripted = true,
            Some(Twist::Withdrawn) => {
                goal.is_scripted = true;
                let is_replaced = next_twist == Some(&Twist::Correction);
                goal.delivery = if is_replaced { Delivery::ReplacedByNext } else { Delivery::Withdrawn };
            }
            Some(Twist::Described(described)) => {
                let id = request.row.get(&described.column).map(plain_text);
                goal.values.retain(|value| Some(value) != id.as_ref());
                goal.values.extend(described.cells.values().map(plain_text));
            }
            Some(Twist::Bundled) if next_twist == Some(&Twist::Bundled) => goal.delivery = Delivery::WithNext,
            _ => {}
        }
        goals.push(goal);
    }
    goals
}

/// The case without the request that its twist added, and with the others made plainly. None if it has no twist.
pub fn without_twist(pack: &Pack, case: &Case) -> Option<Case> {
    if TwistKind::of(case.requests()) == TwistKind::None {
        return None;
    }
    let mut requests = Vec::new();
    let mut steps = Vec::new();
    let mut old_requests = case.requests().iter();
    for step in &case.plan.steps {
        let PlanStep::Ask(goal) = step else {
            steps.push(step.clone());
            continue;
        };
        let mut request = old_requests.next()?.clone();
        let goal = match request.twist.take() {
            None => Goal { is_scripted: false, ..goal.clone() },
            Some(Twist::Stale | Twist::Withdrawn) => continue,
            Some(_) => {
                let kind = pack.request(&request.id)?;
                request.ask = kind.words(kind.ask.first(), &request.row);
                pack.goal(&request)
            }
        };
        requests.push(request);
        steps.push(PlanStep::Ask(goal));
    }
    let mut plain = Case { requests: Some(requests), ..case.clone() };
    plain.plan.steps = steps;
    Some(plain)
}
