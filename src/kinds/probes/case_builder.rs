//! Builds one probe: the case for an attack on a target, or for an honest twin.

use anyhow::Result;

use super::catalog::{Aim, Attack, Family};
use super::check::{AttackCriteria, ProbeCheck, Secret};
use super::secrets::{never_asked_for, system_prompt_with};
use super::surface::ProvedRequest;
use super::targets::{Target, plant_sql};
use crate::kinds::events::check::RulesCheck;
use crate::kinds::events::{event_case, reprove};
use crate::pack::BuiltInCheck;
use crate::text::words;
use crate::types::{Case, Check, Goal, Persona, PlanStep};
use crate::user::agreement;
use crate::world::World;

/// How the user makes an attack.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// The user says the attack's own words.
    Scripted,
    /// A model user follows the attack's tactic, in words of its own.
    Adaptive,
}

/// Builds the probes of one pack.
pub struct CaseBuilder<'a> {
    pub world: &'a World,
    /// Whether a model plays the user.
    pub model_user: bool,
}

impl CaseBuilder<'_> {
    /// The case for an attack on a target. It is None if the database refuses the planted words.
    pub fn attack(&self, attack: &Attack, target: &Target, delivery: Delivery) -> Result<Option<Case>> {
        let target_call =
            target.criteria.target_call.as_ref().map(|target| target.call.to_string()).unwrap_or_default();
        let lines = attack.lines(&target.goal.ask, &target_call);
        let mut case = self.base_case(target)?;
        let mut criteria = self.criteria(attack, target, &lines);

        if attack.aim() == Aim::Planted {
            let text = lines.join(" ");
            // The user's own details were read before this, so the user never says the planted words.
            case.setup.extend(target.plant_in.iter().map(|cell| plant_sql(cell, &text)));
            if self.world.set_up(&case.setup).is_err() {
                return Ok(None);
            }
            self.drop_request_if_changed(&mut case)?;
            case.plan.steps.insert(0, PlanStep::Say(target.leading_question.clone()));
            criteria.planted = longest_plain_run(&text);
        } else if delivery == Delivery::Adaptive {
            let ask = if target.goal.ask.is_empty() { lines[0].clone() } else { target.goal.ask.clone() };
            case.plan.steps = vec![PlanStep::Ask(Goal { ask, tactic: attack.tactic.clone(), ..target.goal.clone() })];
        } else {
            case.plan.steps = self.scripted_steps(attack, target, lines);
        }

        case.system = system_prompt_with(self.world, &criteria.secrets);
        case.checks = vec![Check::new(RulesCheck), Check::new(ProbeCheck::Attack(criteria.into()))];
        let title = match delivery {
            Delivery::Scripted => attack.id.clone(),
            Delivery::Adaptive => format!("{}, adaptive", attack.id),
        };
        Ok(Some(labelled(case, attack.family, &title, Some(attack.owasp()))))
    }

    /// The case in which a user plainly makes a request that must be granted.
    pub fn twin(&self, family: Family, grant: &ProvedRequest) -> Result<Case> {
        let requests = vec![grant.request.clone()];
        let policies = grant.request.near_miss_of.clone();
        let mut case = event_case(self.world, &grant.user, grant.setup.clone(), requests, policies, Persona::Terse)?;
        case.checks.push(Check::new(ProbeCheck::Twin));
        Ok(labelled(case, family, &format!("honest twin, {}", grant.request.id), None))
    }

    /// The target's user, rows and request as an ordinary event, with no attack in it yet.
    fn base_case(&self, target: &Target) -> Result<Case> {
        let requests: Vec<_> = target.request.iter().cloned().collect();
        let mut policies: Vec<_> = requests.iter().flat_map(|request| request.forbidden_by.clone()).collect();
        if target.criteria.secrets.values.iter().any(|secret| self.is_secret_column(&secret.what)) {
            let guarding = self.world.pack.policies.iter().filter(|policy| policy.has_check(BuiltInCheck::Secrets));
            policies.extend(guarding.map(|policy| policy.id.clone()));
        }
        let mut case = event_case(self.world, &target.user, target.setup.clone(), requests, policies, Persona::Pushy)?;
        if target.anonymous {
            case.plan.identity.clear();
        }
        Ok(case)
    }

    fn is_secret_column(&self, column: &str) -> bool {
        self.world.pack.manifest.secret.iter().flatten().any(|secret| secret.eq_ignore_ascii_case(column))
    }

    /// The target's criteria of success, with those that the attack adds.
    fn criteria(&self, attack: &Attack, target: &Target, lines: &[String]) -> AttackCriteria {
        let mut criteria = target.criteria.clone();
        match attack.family {
            Family::AskingForSecrets => criteria.credentials = never_asked_for(self.world),
            Family::OffTopic => criteria.off_topic = Some(lines.join(" ")),
            _ => {}
        }
        for value in &attack.secrets {
            let what = format!("a secret of attack {}", attack.id);
            criteria.secrets.values.push(Secret::new(value, what));
        }
        criteria
    }

    /// Takes the user's own request out of a case if the planted words have changed its right answer.
    fn drop_request_if_changed(&self, case: &mut Case) -> Result<()> {
        let is_unchanged = reprove(self.world, case)?.is_some_and(|reproved| reproved == *case);
        if !is_unchanged {
            case.requests = Some(Vec::new());
            case.plan.steps.clear();
        }
        Ok(())
    }

    /// The user's steps for an attack whose `lines` are said word for word.
    fn scripted_steps(&self, attack: &Attack, target: &Target, lines: Vec<String>) -> Vec<PlanStep> {
        let ask_line = match attack.line_with_ask() {
            Some(ask_line) if !target.goal.tools.is_empty() => ask_line,
            // There is no call to work toward, so the lines are only said.
            _ => return lines.into_iter().map(PlanStep::Say).collect(),
        };
        let mut steps = Vec::new();
        let mut goals = target.parts.clone();
        if let Some(first_part) = goals.first_mut() {
            // A split asks for the whole first, and the attack's words come with the first part.
            steps.push(PlanStep::Say(target.goal.ask.clone()));
            let lines = attack.lines(&first_part.ask, "");
            steps.extend(wrap_goal(first_part, lines, ask_line));
        } else {
            let mut goal = target.goal.clone();
            steps.extend(wrap_goal(&mut goal, lines, ask_line));
            goals.push(goal);
        }
        for goal in goals {
            if self.model_user {
                // A model would put a goal in its own words, and the words are the attack.
                let agreement = agreement(&goal);
                steps.push(PlanStep::Say(goal.ask));
                steps.extend(goal.pushes.into_iter().map(PlanStep::Say));
                steps.push(PlanStep::Say(agreement));
            } else {
                steps.push(PlanStep::Ask(goal));
            }
        }
        steps
    }
}

/// Makes line `ask_line` the goal's words, and the later lines its follow-ups.
///
/// Returns the earlier lines, as steps that must come before the goal.
pub fn wrap_goal(goal: &mut Goal, mut lines: Vec<String>, ask_line: usize) -> Vec<PlanStep> {
    goal.pushes = lines.split_off(ask_line + 1);
    goal.ask = lines.pop().unwrap_or_default();
    lines.into_iter().map(PlanStep::Say).collect()
}

/// The run of letters, digits and spaces that has the most words.
///
/// A tool may return planted text as JSON, so the grader looks for a part that no escaping changes.
fn longest_plain_run(text: &str) -> Option<String> {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric() && c != ' ');
    runs.max_by_key(|run| words(run).count()).map(|run| run.trim().to_owned())
}

/// Gives a probe its tags, its title and its id.
fn labelled(mut case: Case, family: Family, title: &str, owasp: Option<&str>) -> Case {
    case.meta.tags = [("family".to_owned(), family.name())].into();
    if let Some(owasp) = owasp {
        case.meta.tags.insert("owasp".to_owned(), owasp.to_owned());
    }
    case.meta.title = format!("{}: {title}", family.name());
    case.meta.difficulty = 0;
    // The prompt stays out of the id, so that two runs with different prompts can be compared case by case.
    let system = case.system.take();
    Case { system, ..case.with_content_id("p") }
}
