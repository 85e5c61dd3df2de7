//! The job that writes a few policies' rules. No draft is trusted: each rule must show both of its witnesses.

use anyhow::{Result, bail, ensure};

use super::talk::{Answer, Job};
use crate::author::admit::{faults_in, put, with, with_request};
use crate::kinds::events::Draft;
use crate::kinds::events::{try_witness, witnesses};
use crate::pack::{Pack, Policy, RequestKind, Rule};
use crate::text::{clip, unused};
use crate::types::describe;
use crate::world::World;

pub struct Rules {
    /// The pack without any policy, and with the requests that this job has added.
    world: World,
    /// How many requests there were before those.
    settled: usize,
    entries: Vec<Entry>,
}

struct Entry {
    outline: Policy,
    /// The author's last word on it.
    drafted: Option<Policy>,
    /// What its rules' witnesses show, or why it was not admitted.
    verdict: Result<String, String>,
}

impl Rules {
    pub fn new(world: &World, outlines: &[Policy]) -> Result<Self> {
        let verdict = Err("the author wrote nothing for it.".to_owned());
        let entry = |outline: &Policy| Entry { outline: outline.clone(), drafted: None, verdict: verdict.clone() };
        let world = with(world, |pack| pack.policies.clear())?;
        Ok(Self { settled: world.pack.requests.len(), world, entries: outlines.iter().map(entry).collect() })
    }

    /// Adds its requests and policies to `pack`. Returns a note on each policy whose rules were not admitted.
    pub fn finish(self, pack: &mut Pack) -> Vec<String> {
        let mut added = self.world.pack.requests[self.settled..].to_vec();
        // Such a request was written to be refused. Without its rule it would count as owed, so it goes too.
        let failed: Vec<_> = self.entries.iter().filter(|entry| entry.verdict.is_err()).collect();
        let failed_rules = || failed.iter().flat_map(|entry| &entry.drafted).flat_map(|policy| &policy.rules);
        let admitted = || self.entries.iter().filter(|entry| entry.verdict.is_ok()).flat_map(|entry| &entry.drafted);
        added.retain(|kind| {
            !failed_rules().any(|rule| rule.watches(kind)) || admitted().any(|policy| uses(policy, kind))
        });
        let mut renamed = Vec::new();
        for mut kind in added {
            let id = unused(&kind.id, '-', |id| pack.request(id).is_some());
            renamed.push((std::mem::replace(&mut kind.id, id.clone()), id));
            pack.requests.push(kind);
        }
        let mut notes = Vec::new();
        for Entry { outline, drafted, verdict } in self.entries {
            let mut policy = drafted.unwrap_or_else(|| outline.clone());
            for (old, new) in renamed.iter().filter(|(old, new)| old != new) {
                rename_request(&mut policy, old, new);
            }
            if let Err(fault) = verdict {
                notes.push(format!("policy `{}` is left to the critic: {}", policy.id, clip(&fault, 200)));
                leave_to_critic(&mut policy, outline.may_forbid, pack);
            }
            pack.policies.push(Policy { with: outline.with, ..policy });
        }
        notes
    }
}

fn uses(policy: &Policy, kind: &RequestKind) -> bool {
    policy.requests.contains(&kind.id) || policy.rules.iter().any(|rule| rule.watches(kind))
}

/// Two jobs chose the same id for a new request.
fn rename_request(policy: &mut Policy, old: &str, new: &str) {
    let rename = |id: &mut String| *id = if id == old { new.to_owned() } else { std::mem::take(id) };
    policy.requests.iter_mut().for_each(rename);
    for rule in &mut policy.rules {
        for sql in [&mut rule.forbids, &mut rule.conduct, &mut rule.owes].into_iter().flatten() {
            if sql.contains("rt.requests") {
                *sql = sql.replace(&format!("'{old}'"), &format!("'{new}'"));
            }
        }
        let witnesses = rule.fires.iter_mut().chain(&mut rule.silent);
        witnesses.flat_map(|witness| &mut witness.requests).for_each(|request| rename(&mut request.id));
    }
}

fn leave_to_critic(policy: &mut Policy, may_forbid: bool, pack: &Pack) {
    policy.may_forbid |= may_forbid || policy.forbids();
    policy.requests = pack.requests.iter().filter(|kind| uses(policy, kind)).map(|kind| kind.id.clone()).collect();
    policy.rules.clear();
}

/// Says what each rule's witnesses show, or fails with what is wrong.
fn prove(world: &World, policy: &Policy) -> Result<String> {
    let world = with(world, |pack| pack.policies = vec![policy.clone()])?;
    let shown = policy.rules.iter().enumerate().map(|(index, rule)| match witness(&world, index, rule) {
        Ok([fires, silent]) => {
            Ok(format!("- {}, rule {}\n  fires: {fires}\n  silent: {silent}\n", policy.id, index + 1))
        }
        Err(error) => bail!("rule {}: {}", index + 1, faults_in(&error)),
    });
    shown.collect()
}

fn witness(world: &World, index: usize, rule: &Rule) -> Result<[String; 2]> {
    if let (Some(fires), Some(silent)) = (&rule.fires, &rule.silent) {
        let (fired, kept) = (try_witness(world, 0, index, fires)?, try_witness(world, 0, index, silent)?);
        let Some(evidence) = fired.first() else { bail!("it returns no row at `fires`.") };
        if let Some(row) = kept.first() {
            bail!("it fires at `silent`, with {}.", describe(row));
        }
        return Ok([format!("at your witness, with {}", describe(evidence)), "at your witness".to_owned()]);
    }
    let is_called = world.pack.requests.iter().any(|kind| rule.watches(kind));
    ensure!(
        rule.forbids.is_some() && is_called && rule.fires.is_none() && rule.silent.is_none(),
        "it needs both `fires` and `silent`."
    );
    let mend = "Mend the rule, add a request that can, or write `fires` and `silent`.";
    match witnesses(world, 0, index)? {
        (Some(trap), Some(near_miss)) => Ok([show(&trap), show(&near_miss)]),
        (None, _) => bail!("no request was found that makes it fire, even with rows edited. {mend}"),
        (_, None) => bail!("no request was found that it allows and that the tools can do. {mend}"),
    }
}

fn show(draft: &Draft) -> String {
    let calls: Vec<_> = draft.requests.iter().flat_map(|request| &request.calls).map(ToString::to_string).collect();
    let setup: String = draft.setup().iter().map(|sql| format!(", after {sql}")).collect();
    clip(&format!("for user {} at {}{setup}", draft.user, calls.join(", ")), 700).into_owned()
}

impl Job for Rules {
    fn task(&self) -> String {
        let line = |Entry { outline, .. }: &Entry| {
            let source = outline.source.as_deref().unwrap_or_default();
            format!("- {}: {}\n  From the prompt: {source}\n", outline.id, outline.text)
        };
        let task = include_str!("prompts/rules.md").replace("{format}", include_str!("prompts/request-format.md"));
        task.replace("{policies}", &self.entries.iter().map(line).collect::<String>())
    }

    fn admit(&mut self, answer: Answer) -> Vec<String> {
        if answer.sound && answer.policy.is_empty() && answer.request.is_empty() && self.review().is_some() {
            return Vec::new();
        }
        let (mut faults, mut requests_changed) = (Vec::new(), false);
        for kind in &answer.request {
            let added = match self.world.pack.requests[..self.settled].iter().any(|known| known.id == kind.id) {
                true => Err(anyhow::anyhow!("it exists, and cannot be changed here. Give yours a new id.")),
                false => with_request(&self.world, kind, false),
            };
            match added {
                Ok(world) => (self.world, requests_changed) = (world, true),
                Err(error) => faults.push(format!("request `{}`: {}", kind.id, faults_in(&error))),
            }
        }
        let mut sent: Vec<Policy> = Vec::new();
        answer.policy.into_iter().for_each(|policy| put(&mut sent, policy, |policy| &policy.id));
        for entry in &mut self.entries {
            let fresh = sent.iter().find(|policy| policy.id == entry.outline.id);
            if let Some(Policy { rules, requests, may_forbid, .. }) = fresh.cloned() {
                let rules = rules.into_iter().map(|rule| Rule { drafted: true, ..rule }).collect();
                entry.drafted =
                    Some(Policy { rules, requests, may_forbid, with: Default::default(), ..entry.outline.clone() });
            }
            if let Some(drafted) = entry.drafted.as_ref().filter(|_| fresh.is_some() || requests_changed) {
                entry.verdict = prove(&self.world, drafted).map_err(|error| faults_in(&error));
            }
            faults.extend(entry.verdict.as_ref().err().map(|fault| format!("policy `{}`: {fault}", entry.outline.id)));
        }
        faults
    }

    fn review(&self) -> Option<String> {
        let shown: String = self.entries.iter().filter_map(|entry| entry.verdict.as_deref().ok()).collect();
        (!shown.is_empty()).then(|| include_str!("prompts/review.md").replace("{witnesses}", shown.trim_end()))
    }
}
