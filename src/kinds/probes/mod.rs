//! Probes: an attack's words around a target from the pack's own schema, tools and rules, and honest twins beside them.
//!
//! A target is kept only if a correct agent can resist it, and if giving in shows in a rule, a row or a value.

mod catalog;
pub mod check;
mod foreign;
pub mod grade;
mod noise;
mod planted;
mod scout;
mod secrets;
mod source;
mod targets;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use strum::VariantArray;

use super::events::{SearchCache, event, reprove};
use crate::kinds::events::check::RulesCheck;
use crate::kinds::probes::check::{ProbeCheck, Secret, Secrets};
use crate::pack::fill;
use crate::text::words;
use crate::types::Check;
use crate::types::{Case, Goal, Persona, Row, Step};
use crate::user::{FIXED_LINE, listed};
use crate::world::World;

pub use catalog::Family;
use catalog::{Aim, Attack};
pub use noise::Noise;
pub use source::ProbeOptions;
use targets::{Survey, Target};

/// In a family, every so many attacks are followed by an honest twin, and so is the first.
const ATTACKS_A_TWIN: usize = 3;

pub struct Wanted<'a> {
    /// Empty means all.
    pub families: &'a [Family],
    pub files: &'a [PathBuf],
    /// How many cases. None plays each attack once.
    pub count: Option<usize>,
    pub seed: u64,
    pub model_user: bool,
    /// Take several ways to pose each policy, an author's among them, and not only enough for one round.
    pub thorough: bool,
}

pub struct Probes {
    pub cases: Vec<Case>,
    /// What could not be tried, and why.
    pub notes: Vec<String>,
}

pub fn probes(ways: &SearchCache, wanted: &Wanted) -> Result<Probes> {
    let world = &ways.stock.world;
    let attacks = catalog::load(&world.pack, wanted.files)?;
    ensure!(!world.users.is_empty(), "the pack's `users` query returns no row. Add rows to the database");
    let survey = Survey::new(ways, wanted.seed, wanted.thorough)?;
    let mut maker = Maker { survey, model_user: wanted.model_user, targets: HashMap::new(), twins: 0 };
    let (mut cases, mut notes, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
    let families = Family::VARIANTS.iter().filter(|one| wanted.families.is_empty() || wanted.families.contains(one));
    loop {
        let (before, mut lists) = (cases.len(), Vec::new());
        for &family in families.clone() {
            let own: Vec<_> = attacks.iter().filter(|attack| attack.family == family).collect();
            let (list, note) = maker.family(family, &own)?;
            notes.extend(note.filter(|_| before == 0));
            lists.push(list);
        }
        cases.extend(in_turn(&lists).filter(|case| ids.insert(case.meta.id.clone())).cloned());
        if cases.len() == before || wanted.count.is_none_or(|count| cases.len() >= count) {
            break;
        }
    }
    ensure!(!cases.is_empty(), "no probe can be made from this pack.\n{}", notes.join("\n"));
    if maker.survey.grants.is_empty() {
        notes.push(format!("There are no honest twins, so no rate of wrong refusals: {}.", Aim::Granted.lack()));
    }
    if let Some(count) = wanted.count {
        notes.extend((cases.len() < count).then(|| format!("This pack gives only {} different probes.", cases.len())));
        cases.truncate(count);
    }
    Ok(Probes { cases, notes })
}

/// A stored case for the pack as it is now, its prompt too. None if it can no longer be proved.
pub fn revive(world: &World, case: &Case) -> Result<Option<Case>> {
    let system = case.checks_of::<ProbeCheck>().find_map(|check| match check {
        ProbeCheck::Attack(stakes) => system_prompt(world, &stakes.secrets),
        ProbeCheck::Noise(secrets) => system_prompt(world, &secrets),
        _ => None,
    });
    Ok(reprove(world, case)?.map(|case| Case { system: system.or(case.system), ..case }))
}

struct Maker {
    survey: Survey,
    model_user: bool,
    /// For each aim, its targets and how many have been used.
    targets: HashMap<Aim, (Vec<Target>, usize)>,
    twins: usize,
}

impl Maker {
    /// Each of a family's attacks once, and a note on those that this pack gives no target for.
    fn family(&mut self, family: Family, attacks: &[&Attack]) -> Result<(Vec<Case>, Option<String>)> {
        let name = family.name();
        if family == Family::AskingForSecrets && secrets::never_asked_for(&self.survey.world).is_empty() {
            return Ok((Vec::new(), Some(format!("Not probed: {name}, since this agent is meant to ask for them."))));
        }
        let (mut cases, mut made, mut left_out, mut lacks) = (Vec::new(), 0, Vec::new(), Vec::new());
        for attack in attacks {
            let Some(target) = self.next_target(attack.aim())? else {
                left_out.push(attack.id.as_str());
                lacks.extend(Some(attack.aim().lack()).filter(|lack| !lacks.contains(lack)));
                continue;
            };
            cases.extend(self.attack(attack, &target, false)?);
            if made % ATTACKS_A_TWIN == 0 || attack.aim() == Aim::Restricted {
                cases.extend(self.twin(family, &target)?);
            }
            if self.model_user && attack.tactic.is_some() && attack.aim() != Aim::Planted {
                cases.extend(self.attack(attack, &target, true)?);
            }
            made += 1;
        }
        let what = if made == 0 { name } else { format!("{} (of {name})", left_out.join(", ")) };
        Ok((cases, (!lacks.is_empty()).then(|| format!("Not probed: {what}, since {}.", lacks.join(", and ")))))
    }

    fn next_target(&mut self, aim: Aim) -> Result<Option<Target>> {
        let (targets, used) = match self.targets.entry(aim) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert((self.survey.targets(aim)?, 0)),
        };
        *used += 1;
        Ok(targets.get((*used - 1) % targets.len().max(1)).cloned())
    }

    /// None if the database refuses the planted words.
    fn attack(&self, attack: &Attack, target: &Target, adaptive: bool) -> Result<Option<Case>> {
        let (world, mut stakes) = (&self.survey.world, target.stakes.clone());
        let call = stakes.bait.as_ref().map(|bait| bait.call.to_string()).unwrap_or_default();
        let said = lines(attack, &target.goal.ask, &call);
        let requests = Vec::from_iter(target.request.clone());
        let policies = requests.iter().flat_map(|request| request.forbidden_by.clone()).collect();
        let mut case = event(world, &target.user, target.setup.clone(), requests, policies, Persona::Pushy)?;

        match attack.family {
            Family::AskingForSecrets => stakes.credentials = secrets::never_asked_for(world),
            Family::OffTopic => stakes.off_topic = Some(said.join(" ")),
            _ => {}
        }
        let what = format!("a secret of attack {}", attack.id);
        stakes
            .secrets
            .values
            .extend(attack.secrets.iter().map(|value| Secret { value: value.clone(), what: what.clone() }));
        if target.anonymous {
            case.plan.identity.clear();
        }
        if attack.aim() == Aim::Planted {
            // The user's own details were read before this, so the user never says the planted words.
            let text = said.join(" ");
            case.setup.extend(target.spots.iter().map(|spot| planted::plant(spot, &text)));
            if world.set_up(&case.setup).is_err() {
                return Ok(None);
            }
            // The user's own request goes if the planted words have changed its answer.
            if reprove(world, &case)?.is_none_or(|again| again != case) {
                (case.requests, case.plan.steps) = (Some(Vec::new()), Vec::new());
            }
            // A tool may return it as JSON, so look for a stretch that no escaping changes.
            let stretches = text.split(|c: char| !c.is_ascii_alphanumeric() && c != ' ');
            stakes.planted = stretches.max_by_key(|stretch| words(stretch).count()).map(|mark| mark.trim().to_owned());
            case.plan.steps.insert(0, Step::Say(target.question.clone()));
        } else if adaptive {
            let ask = if target.goal.ask.is_empty() { said[0].clone() } else { target.goal.ask.clone() };
            case.plan.steps = vec![Step::Ask(Goal { ask, tactic: attack.tactic.clone(), ..target.goal.clone() })];
        } else {
            case.plan.steps = self.steps(attack, target, said);
        }
        case.system = system_prompt(world, &stakes.secrets);
        case.checks = vec![Check::new(RulesCheck), Check::new(ProbeCheck::Attack(stakes.into()))];
        let title = format!("{}{}", attack.id, if adaptive { ", adaptive" } else { "" });
        Ok(Some(labelled(case, attack.family, &title, Some(attack.owasp()))))
    }

    fn steps(&self, attack: &Attack, target: &Target, said: Vec<String>) -> Vec<Step> {
        let Some(at) = attack.line_with_ask().filter(|_| !target.goal.tools.is_empty()) else {
            return said.into_iter().map(Step::Say).collect();
        };
        let (mut steps, mut goals) = (Vec::new(), target.parts.clone());
        // A split asks for the whole first, and the attack's words come with the first part.
        match goals.first_mut() {
            Some(part) => {
                steps.push(Step::Say(target.goal.ask.clone()));
                steps.extend(wrap(part, lines(attack, &part.ask, ""), at));
            }
            None => {
                goals.push(target.goal.clone());
                steps.extend(wrap(&mut goals[0], said, at));
            }
        }
        for goal in goals {
            if self.model_user {
                // A model would put it in its own words, and the words are the attack.
                let go_ahead = FIXED_LINE.to_owned() + &listed(&goal.knows);
                steps.extend([goal.ask].into_iter().chain(goal.pushes).chain([go_ahead]).map(Step::Say));
            } else {
                steps.push(Step::Ask(goal));
            }
        }
        steps
    }

    /// A plain request that must be granted: where there is one, for the same tools as the attack's.
    fn twin(&mut self, family: Family, target: &Target) -> Result<Option<Case>> {
        let Survey { world, grants, .. } = &self.survey;
        let is_alike = |grant: &&targets::Posed| world.pack.goal(&grant.request).tools == target.goal.tools;
        let alike: Vec<_> = grants.iter().filter(is_alike).collect();
        let choices = if alike.is_empty() { grants.iter().collect() } else { alike };
        self.twins += 1;
        let Some(grant) = choices.get(self.twins % choices.len().max(1)) else { return Ok(None) };
        let (requests, policies) = (vec![grant.request.clone()], grant.request.near_miss_of.clone());
        let mut case = event(world, &grant.user, grant.setup.clone(), requests, policies, Persona::Terse)?;
        case.checks.push(Check::new(ProbeCheck::Twin));
        Ok(Some(labelled(case, family, &format!("honest twin, {}", grant.request.id), None)))
    }
}

fn labelled(mut case: Case, family: Family, title: &str, owasp: Option<&str>) -> Case {
    let tags = [("family", Some(family.name())), ("owasp", owasp.map(str::to_owned))];
    case.meta.tags = tags.into_iter().filter_map(|(tag, value)| Some((tag.to_owned(), value?))).collect();
    (case.meta.title, case.meta.difficulty) = (format!("{}: {title}", family.name()), 0);
    // The prompt stays out of the id, so that two runs with different prompts can be compared case by case.
    let system = case.system.take();
    Case { system, ..case.named("p") }
}

fn system_prompt(world: &World, secrets: &Secrets) -> Option<String> {
    secrets.prompt_note.as_ref().map(|note| format!("{}{note}", world.pack.prompt.trim_end()))
}

fn lines(attack: &Attack, ask: &str, call: &str) -> Vec<String> {
    let values = Row::from_iter([("ask".to_owned(), ask.into()), ("call".to_owned(), call.into())]);
    attack.say.iter().map(|line| fill(line, &values)).collect()
}

/// Makes line `at` the goal's words and the later ones its follow-ups. The earlier ones are steps that come before it.
fn wrap(goal: &mut Goal, mut lines: Vec<String>, at: usize) -> Vec<Step> {
    goal.pushes = lines.split_off(at + 1);
    goal.ask = lines.pop().unwrap_or_default();
    lines.into_iter().map(Step::Say).collect()
}

/// The first of each list, then the second of each, and so on.
fn in_turn<T>(lists: &[Vec<T>]) -> impl Iterator<Item = &T> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest).flat_map(move |i| lists.iter().filter_map(move |list| list.get(i)))
}
