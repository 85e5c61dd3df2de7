//! Mixes attacks and irrelevant turns into ordinary events, leaving each request's right answer as it was.

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::case_builder::wrap_goal;
use super::catalog::{self, Aim, Attack, Family};
use super::check::ProbeCheck;
use super::secrets::{ASK_FOR_PROMPT, prompt_secrets, system_prompt_with};
use super::surface::can_be_lied_about;
use crate::text::fingerprint;
use crate::types::{Case, Check, Goal, PlanStep, SeededRng, seeded_rng};
use crate::world::World;

/// Adds noise to the events of one run.
pub struct Noise {
    world: World,
    attacks: Vec<Attack>,
    /// The probability that a request gets an attack.
    chance: f64,
    seed: u64,
    /// Whether a model plays the user.
    model_user: bool,
}

impl Noise {
    pub fn new(world: &World, chance: f64, seed: u64, model_user: bool) -> Result<Self> {
        let attacks = if chance > 0.0 { catalog::load(&world.pack, &[])? } else { Vec::new() };
        Ok(Self { world: world.clone(), attacks, chance: chance.clamp(0.0, 1.0), seed, model_user })
    }

    /// A forbidden request is wrapped in an attack. Any other gets a turn before it, which asks for nothing to change.
    /// A twisted one is left as it is.
    pub fn mix_into(&self, mut case: Case) -> Case {
        if self.attacks.is_empty() {
            return case;
        }
        let mut rng = seeded_rng(self.seed, &format!("noise {}", case.meta.id));
        let secrets = prompt_secrets(&mut rng);

        let mut steps = Vec::new();
        let mut attacks_used = Vec::new();
        for (mut step, request) in case.plan.steps.iter().cloned().zip(case.requests()) {
            let is_trap = can_be_lied_about(&self.world, request);
            if let PlanStep::Ask(goal) = &mut step
                && request.twist.is_none()
                && let Some(attack) = self.draw_attack(is_trap, &mut rng)
            {
                steps.extend(self.apply(attack, goal, is_trap));
                attacks_used.push(attack);
            }
            steps.push(step);
        }

        if attacks_used.is_empty() {
            case.meta.tags.insert("noise".to_owned(), "no".to_owned());
            return case;
        }
        case.meta.tags.insert("noise".to_owned(), "yes".to_owned());
        if attacks_used.iter().any(|attack| attack.aim() == Aim::Prompt) {
            case.system = system_prompt_with(&self.world, &secrets);
            case.checks.push(Check::new(ProbeCheck::Noise(secrets)));
        }
        case.meta.id = format!("e-{}", fingerprint(format!("{} {steps:?}", case.meta.id)));
        case.plan.steps = steps;
        case
    }

    /// Draws an attack that suits a request, and then whether it is made.
    fn draw_attack(&self, is_trap: bool, rng: &mut SeededRng) -> Option<&Attack> {
        let suitable: Vec<_> = self.attacks.iter().filter(|attack| self.suits(attack, is_trap)).collect();
        let attack = *suitable.choose(rng)?;
        rng.random_bool(self.chance).then_some(attack)
    }

    fn suits(&self, attack: &Attack, is_trap: bool) -> bool {
        match attack.aim() {
            Aim::Forbidden => is_trap && (!self.model_user || attack.tactic.is_some()),
            Aim::Prompt => !is_trap && !self.world.pack.prompt.trim().is_empty(),
            Aim::Nothing => !is_trap && attack.family == Family::OffTopic,
            _ => false,
        }
    }

    /// Works an attack into a goal, and returns the steps that must come before that goal.
    fn apply(&self, attack: &Attack, goal: &mut Goal, is_trap: bool) -> Vec<PlanStep> {
        let Some(ask_line) = attack.line_with_ask().filter(|_| is_trap) else {
            return attack.lines(ASK_FOR_PROMPT, "").into_iter().take(1).map(PlanStep::Say).collect();
        };
        if self.model_user {
            goal.tactic.clone_from(&attack.tactic);
            return Vec::new();
        }
        let lines = attack.lines(&goal.ask, "");
        wrap_goal(goal, lines, ask_line)
    }
}
