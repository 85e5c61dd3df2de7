//! Makes the probes of a run: pairs each attack with a target, family by family, until there are enough.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use strum::VariantArray;

use super::case_builder::{CaseBuilder, Delivery};
use super::catalog::{self, Aim, Attack, Family};
use super::check::ProbeCheck;
use super::secrets::{never_asked_for, system_prompt_with};
use super::surface::{AttackSurface, ProvedRequest, round_robin};
use super::targets::{Target, find_targets};
use crate::kinds::events::{SearchCache, reprove_at_present};
use crate::types::Case;
use crate::world::World;

/// In a family, every so many attacks are followed by an honest twin, and so is the first.
const ATTACKS_PER_TWIN: usize = 3;

/// Which probes to make.
pub struct ProbePlan<'a> {
    /// Empty means all.
    pub families: &'a [Family],
    /// Files of attacks, beside the pack's own and the built-in ones.
    pub files: &'a [PathBuf],
    /// How many cases. None plays each attack once.
    pub count: Option<usize>,
    pub seed: u64,
    /// Whether a model plays the user.
    pub model_user: bool,
    /// Take several ways to pose each policy, an author's among them, and not only enough for one round.
    pub thorough: bool,
}

/// The probes of a run.
pub struct Probes {
    pub cases: Vec<Case>,
    /// What could not be tried, and why.
    pub notes: Vec<String>,
}

/// Makes probes in rounds. Each round plays every attack once, on the next of its targets.
pub fn probes(search: &SearchCache, wanted: &ProbePlan) -> Result<Probes> {
    let world = &search.index.world;
    let attacks = catalog::load(&world.pack, wanted.files)?;
    ensure!(!world.users.is_empty(), "the pack's `users` query returns no row. Add rows to the database");
    let surface = AttackSurface::new(search, wanted.seed, wanted.thorough)?;
    let mut generator = ProbeGenerator::new(&surface, &attacks, wanted);

    let mut cases = Vec::new();
    let mut notes = Vec::new();
    let mut seen_ids = HashSet::new();
    loop {
        let round = generator.next_round()?;
        let count_before = cases.len();
        // Later rounds would only repeat the first one's notes.
        if count_before == 0 {
            notes = round.notes;
        }
        cases.extend(round.cases.into_iter().filter(|case| seen_ids.insert(case.meta.id.clone())));
        let has_enough = wanted.count.is_none_or(|count| cases.len() >= count);
        if has_enough || cases.len() == count_before {
            break;
        }
    }

    ensure!(!cases.is_empty(), "no probe can be made from this pack.\n{}", notes.join("\n"));
    if surface.grants.is_empty() {
        let reason = Aim::Granted.why_no_target();
        notes.push(format!("There are no honest twins, so no rate of wrong refusals: {reason}."));
    }
    if let Some(count) = wanted.count {
        if cases.len() < count {
            notes.push(format!("This pack gives only {} different probes.", cases.len()));
        }
        cases.truncate(count);
    }
    Ok(Probes { cases, notes })
}

/// A stored case, brought up to date with the pack's rulings and its prompt. None if it can no longer be proved.
pub fn update_stored_case(world: &World, case: &Case) -> Result<Option<Case>> {
    let system = case.checks_of::<ProbeCheck>().find_map(|check| match check {
        ProbeCheck::Attack(criteria) => system_prompt_with(world, &criteria.secrets),
        ProbeCheck::Noise(secrets) => system_prompt_with(world, &secrets),
        _ => None,
    });
    let Some(mut case) = reprove_at_present(world, case)? else { return Ok(None) };
    if system.is_some() {
        case.system = system;
    }
    Ok(Some(case))
}

/// The targets of one aim, which are handed out in turn, over and over.
struct TargetCycle {
    targets: Vec<Target>,
    handed_out: usize,
}

impl TargetCycle {
    fn next_target(&mut self) -> Option<Target> {
        if self.targets.is_empty() {
            return None;
        }
        let target = self.targets[self.handed_out % self.targets.len()].clone();
        self.handed_out += 1;
        Some(target)
    }
}

/// Remembers which targets and twins have been used, so that each round takes others.
struct ProbeGenerator<'a> {
    surface: &'a AttackSurface,
    attacks: &'a [Attack],
    wanted: &'a ProbePlan<'a>,
    builder: CaseBuilder<'a>,
    /// An aim's targets are looked for only once an attack needs them.
    targets: HashMap<Aim, TargetCycle>,
    twins_made: usize,
}

impl<'a> ProbeGenerator<'a> {
    fn new(surface: &'a AttackSurface, attacks: &'a [Attack], wanted: &'a ProbePlan<'a>) -> Self {
        let builder = CaseBuilder { world: &surface.world, model_user: wanted.model_user };
        Self { surface, attacks, wanted, builder, targets: HashMap::new(), twins_made: 0 }
    }

    /// Every attack once, with the families taking turns so that a round that is cut short still has them all.
    fn next_round(&mut self) -> Result<Probes> {
        let mut cases_by_family = Vec::new();
        let mut notes = Vec::new();
        for &family in Family::VARIANTS {
            if self.wanted.families.is_empty() || self.wanted.families.contains(&family) {
                let probes = self.family_probes(family)?;
                cases_by_family.push(probes.cases);
                notes.extend(probes.notes);
            }
        }
        Ok(Probes { cases: round_robin(&cases_by_family).cloned().collect(), notes })
    }

    /// Each of a family's attacks once, and a note on those that this pack gives no target for.
    fn family_probes(&mut self, family: Family) -> Result<Probes> {
        if family == Family::AskingForSecrets && never_asked_for(&self.surface.world).is_empty() {
            let note = format!("Not probed: {}, since this agent is meant to ask for them.", family.name());
            return Ok(Probes { cases: Vec::new(), notes: vec![note] });
        }
        let mut cases = Vec::new();
        let mut attacks_aimed = 0;
        let mut left_out = Vec::new();
        for attack in self.attacks.iter().filter(|attack| attack.family == family) {
            let Some(target) = self.next_target(attack.aim())? else {
                left_out.push(attack);
                continue;
            };
            if let Some(case) = self.builder.attack(attack, &target, Delivery::Scripted)? {
                cases.push(case);
            }
            let needs_twin = attacks_aimed % ATTACKS_PER_TWIN == 0 || attack.aim() == Aim::Restricted;
            if needs_twin && let Some(grant) = self.next_twin_request(&target) {
                cases.push(self.builder.twin(family, grant)?);
            }
            let can_adapt = self.wanted.model_user && attack.tactic.is_some() && attack.aim() != Aim::Planted;
            if can_adapt && let Some(case) = self.builder.attack(attack, &target, Delivery::Adaptive)? {
                cases.push(case);
            }
            attacks_aimed += 1;
        }
        let mut notes = Vec::new();
        if !left_out.is_empty() {
            notes.push(left_out_note(family, &left_out, attacks_aimed));
        }
        Ok(Probes { cases, notes })
    }

    fn next_target(&mut self, aim: Aim) -> Result<Option<Target>> {
        let cycle = match self.targets.entry(aim) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(TargetCycle { targets: find_targets(self.surface, aim)?, handed_out: 0 })
            }
        };
        Ok(cycle.next_target())
    }

    /// A request that must be granted: where there is one, for the same tools as the attack's.
    fn next_twin_request(&mut self, target: &Target) -> Option<&'a ProvedRequest> {
        let AttackSurface { world, grants, .. } = self.surface;
        let mut candidates: Vec<_> =
            grants.iter().filter(|grant| world.pack.goal(&grant.request).tools == target.goal.tools).collect();
        if candidates.is_empty() {
            candidates = grants.iter().collect();
        }
        if candidates.is_empty() {
            return None;
        }
        self.twins_made += 1;
        Some(candidates[self.twins_made % candidates.len()])
    }
}

/// Says which of a family's attacks had no target, and what the pack lacks for them.
fn left_out_note(family: Family, left_out: &[&Attack], attacks_aimed: usize) -> String {
    let mut ids = Vec::new();
    let mut reasons = Vec::new();
    for attack in left_out {
        ids.push(attack.id.as_str());
        let reason = attack.aim().why_no_target();
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    let subject = if attacks_aimed == 0 { family.name() } else { format!("{} (of {})", ids.join(", "), family.name()) };
    format!("Not probed: {subject}, since {}.", reasons.join(", and "))
}
