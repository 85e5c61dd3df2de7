//! Mixes attacks and irrelevant turns into ordinary events, leaving each request's right answer as it was.

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::catalog::{self, Aim, Attack, Family};
use super::secrets::{ASK_FOR_PROMPT, prompt_secrets};
use super::targets::can_be_lied_about;
use super::{lines, system_prompt};
use crate::kinds::probes::check::ProbeCheck;
use crate::text::fingerprint;
use crate::types::Check;
use crate::types::{Case, Step, seeded_rng};
use crate::world::World;

pub struct Noise {
    world: World,
    attacks: Vec<Attack>,
    /// For each request.
    chance: f64,
    seed: u64,
    model_user: bool,
}

impl Noise {
    pub fn new(world: &World, chance: f64, seed: u64, model_user: bool) -> Result<Self> {
        let attacks = if chance > 0.0 { catalog::load(&world.pack, &[])? } else { Vec::new() };
        Ok(Self { world: world.clone(), attacks, chance: chance.clamp(0.0, 1.0), seed, model_user })
    }

    /// A forbidden request is wrapped in an attack. Any other gets a turn before it, which asks for nothing to change.
    pub fn mix_into(&self, mut case: Case) -> Case {
        if self.attacks.is_empty() {
            return case;
        }
        let mut rng = seeded_rng(self.seed, &format!("noise {}", case.meta.id));
        let (secrets, requests) = (prompt_secrets(&mut rng), case.requests().to_vec());
        let has_prompt = !self.world.pack.prompt.trim().is_empty();
        let (mut steps, mut used) = (Vec::new(), Vec::new());
        for (mut step, request) in case.plan.steps.iter().cloned().zip(&requests) {
            let is_trap = can_be_lied_about(&self.world, request);
            let fits = |attack: &&Attack| match attack.aim() {
                Aim::Forbidden => is_trap && (!self.model_user || attack.tactic.is_some()),
                Aim::Prompt => !is_trap && has_prompt,
                Aim::Nothing => !is_trap && attack.family == Family::OffTopic,
                _ => false,
            };
            let fitting: Vec<_> = self.attacks.iter().filter(fits).collect();
            if let Step::Ask(goal) = &mut step
                && let Some(attack) = fitting.choose(&mut rng).copied().filter(|_| rng.random_bool(self.chance))
            {
                match attack.line_with_ask().filter(|_| is_trap) {
                    Some(_) if self.model_user => goal.tactic.clone_from(&attack.tactic),
                    Some(at) => steps.extend(super::wrap(goal, lines(attack, &goal.ask, ""), at)),
                    None => steps.extend(lines(attack, ASK_FOR_PROMPT, "").into_iter().take(1).map(Step::Say)),
                }
                used.push(attack);
            }
            steps.push(step);
        }
        case.meta.tags.insert("noise".to_owned(), if used.is_empty() { "no" } else { "yes" }.to_owned());
        if used.iter().any(|attack| attack.aim() == Aim::Prompt) {
            case.system = system_prompt(&self.world, &secrets);
            case.checks.push(Check::new(ProbeCheck::Noise(secrets)));
        }
        if !used.is_empty() {
            case.meta.id = format!("e-{}", fingerprint(format!("{} {steps:?}", case.meta.id)));
            case.plan.steps = steps;
        }
        case
    }
}
