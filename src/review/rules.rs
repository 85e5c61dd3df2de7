//! A pack's drafted rules, each beside its sentence and its witnesses.
//!
//! The file is always made afresh from what it first held and the decisions so far, so any decision can be taken back.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Value};

use super::drafts::DraftFile;
use crate::data::{EditedFile, read_text};
use crate::kinds::events::{describe_witnesses, try_witness};
use crate::pack::{Overrides, Pack, Problems};
use crate::tui::review::{Draft, Field};
use crate::types::Review;
use crate::world::World;

const NO_WITNESS: &str = "no witness was found";

pub struct DraftedRules {
    world: World,
    /// A bundled pack has none.
    policies_file: Option<PoliciesFile>,
    /// One for each drafted rule, in the file's order.
    decisions: Vec<Decision>,
}

struct PoliciesFile {
    file: EditedFile,
    /// What it held before any decision.
    original: DocumentMut,
}

/// What a person has made of one rule.
#[derive(Clone)]
struct Decision {
    /// The policy's index in the pack, and the rule's in the policy.
    policy: usize,
    rule: usize,
    review: Review,
    sql: String,
    /// The keys of the written witnesses that an edit has made untrue.
    stale_witnesses: Vec<&'static str>,
}

impl DraftedRules {
    /// `path` is a pack, or the policies file beside its manifest.
    pub fn open(path: &Path, overrides: &Overrides) -> Result<Self> {
        let manifest = path.with_file_name("redtape.toml");
        let is_policies_file = path.is_file() && manifest.is_file() && read_text(path)?.contains("[[policy");
        let pack_path = if is_policies_file { &manifest } else { path };
        let world = World::new(Pack::load(&pack_path.to_string_lossy(), overrides)?)?;
        let Some((folder, name)) = world.pack.folder.as_ref().zip(world.pack.manifest.policies.as_ref()) else {
            return Ok(Self { world, policies_file: None, decisions: Vec::new() });
        };
        let file = EditedFile::open(&folder.join(name))?;
        let original = file.text()?.parse().with_context(|| format!("cannot read {name}"))?;
        let decisions = pending_decisions(&world.pack);
        Ok(Self { world, policies_file: Some(PoliciesFile { file, original }), decisions })
    }

    /// Shows the rule as decided, and notes which witnesses that makes stale. Fails if its SQL does not compile.
    fn examine(&self, decision: &mut Decision) -> Result<Draft> {
        let mut pack = self.world.pack.clone();
        let rule = &mut pack.policies[decision.policy].rules[decision.rule];
        let (key, original_sql) = rule.definition();
        let is_edited = original_sql.trim() != decision.sql;
        for sql in [&mut rule.forbids, &mut rule.conduct, &mut rule.owes].into_iter().flatten() {
            sql.clone_from(&decision.sql);
        }
        let world = self.world.with_pack(pack)?;
        decision.stale_witnesses = if is_edited { stale_witnesses(&world, decision) } else { Vec::new() };

        let policy = &world.pack.policies[decision.policy];
        let tools = &policy.rules[decision.rule].on;
        let on_tools = if tools.is_empty() { String::new() } else { format!(", on {}", tools.join(", ")) };
        let witnesses = describe_witnesses(&world, decision.policy, decision.rule, &mut Problems::default())?;
        let fields = vec![
            Field::new("sentence", policy.source.as_ref().unwrap_or(&policy.text), false),
            Field::new(&format!("rule ({key}{on_tools})"), &decision.sql, policy.rules[decision.rule].check.is_none()),
            Field::new("fires", witnesses.fires.as_deref().unwrap_or(NO_WITNESS), false),
            Field::new("silent", witnesses.silent.as_deref().unwrap_or(NO_WITNESS), false),
        ];
        Ok(Draft { title: policy.id.clone(), fields, review: decision.review })
    }

    /// The policies file's text after these decisions. None if a rule is not where it was read from.
    fn apply(&self, mut document: DocumentMut, decisions: &[Decision]) -> Option<String> {
        let mut rejected_rules = String::new();
        // Backwards, so that a removal shifts no rule that is still to come.
        for decision in decisions.iter().rev() {
            let policy = &self.world.pack.policies[decision.policy];
            let (key, original_sql) = policy.rules[decision.rule].definition();
            let policy_table = document.get_mut("policy")?.get_mut(decision.policy)?;
            let rule_table = policy_table.get_mut("rule")?.get_mut(decision.rule)?;
            if original_sql.trim() != decision.sql {
                set_value(rule_table, key, decision.sql.as_str().into());
                for witness in &decision.stale_witnesses {
                    rule_table.as_table_like_mut()?.remove(witness)?;
                }
            }
            match decision.review {
                Review::Pending => {}
                Review::Accepted | Review::Edited => set_value(rule_table, "drafted", false.into()),
                Review::Rejected => {
                    rejected_rules.insert_str(0, &as_comment(&policy.id, rule_table));
                    remove_rule(policy_table, decision.rule)?;
                    self.leave_to_critic(policy_table, decision.policy, decisions);
                }
            }
        }
        Some(document.to_string() + &rejected_rules)
    }

    /// Without its `forbids` rule a policy would forbid nothing, and an agent that kept to it would be failed.
    fn leave_to_critic(&self, policy_table: &mut Item, policy_index: usize, decisions: &[Decision]) {
        let pack = &self.world.pack;
        let policy = &pack.policies[policy_index];
        let rejected: Vec<_> = decisions
            .iter()
            .filter(|decision| decision.policy == policy_index && decision.review == Review::Rejected)
            .map(|decision| &policy.rules[decision.rule])
            .filter(|rule| rule.forbids.is_some())
            .collect();
        let watched = pack.requests.iter().filter(|request| rejected.iter().any(|rule| rule.watches(request)));
        let mut requests: BTreeSet<_> = watched.map(|request| request.id.as_str()).collect();
        if requests.is_empty() {
            return;
        }
        requests.extend(policy.requests.iter().map(String::as_str));
        if policy.may_forbid && policy.requests.is_empty() {
            requests.extend(pack.requests_for(policy).into_iter().map(|request| request.id.as_str()));
        }
        set_value(policy_table, "may_forbid", true.into());
        set_value(policy_table, "requests", Value::from_iter(requests));
    }
}

impl DraftFile for DraftedRules {
    fn noun(&self) -> &'static str {
        "drafted rule"
    }

    fn drafts(&self) -> Result<Vec<Draft>> {
        self.decisions.iter().map(|decision| self.examine(&mut decision.clone())).collect()
    }

    fn save(&mut self, index: usize, mut draft: Draft) -> Result<Draft> {
        let mut decisions = self.decisions.clone();
        let decision = &mut decisions[index];
        let sql = draft.fields.iter().find(|field| field.is_editable).map_or("", |field| field.text.trim()).to_owned();
        decision.review = draft.review;
        if sql != decision.sql {
            decision.sql = sql;
            draft = self.examine(decision)?;
        }
        let original = &self.policies_file.as_ref().context("a bundled pack cannot be changed")?.original;
        let text = self.apply(original.clone(), &decisions).context("the rule is not where it was read from")?;
        // Nothing is written unless the pack still loads with it.
        let mut pack = self.world.pack.clone();
        pack.set_policies(self.world.pack.manifest.policies.as_deref().unwrap_or_default(), &text)?;
        self.world.with_pack(pack)?;
        if let Some(PoliciesFile { file, .. }) = &mut self.policies_file {
            file.replace_text(&text)?;
        }
        self.decisions = decisions;
        Ok(draft)
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for decision in &self.decisions {
            let id = &self.world.pack.policies[decision.policy].id;
            if decision.review == Review::Rejected {
                notes.push(format!("{id}: the rejected rule is kept as a comment at the end of the file."));
            } else if !decision.stale_witnesses.is_empty() {
                let keys = decision.stale_witnesses.join("` and `");
                notes.push(format!("{id}: removed `{keys}`, which the edit made untrue."));
            }
        }
        notes
    }
}

fn pending_decisions(pack: &Pack) -> Vec<Decision> {
    let mut decisions = Vec::new();
    for (policy_index, policy) in pack.policies.iter().enumerate() {
        for (rule_index, rule) in policy.rules.iter().enumerate().filter(|(_, rule)| rule.drafted) {
            let (_, sql) = rule.definition();
            decisions.push(Decision {
                policy: policy_index,
                rule: rule_index,
                review: Review::Pending,
                sql: sql.trim().to_owned(),
                stale_witnesses: Vec::new(),
            });
        }
    }
    decisions
}

/// The keys of the rule's written witnesses that do not hold in this world.
fn stale_witnesses(world: &World, decision: &Decision) -> Vec<&'static str> {
    let rule = &world.pack.policies[decision.policy].rules[decision.rule];
    let mut stale = Vec::new();
    for (key, witness, should_fire) in [("fires", &rule.fires, true), ("silent", &rule.silent, false)] {
        let Some(witness) = witness else { continue };
        let rows = try_witness(world, decision.policy, decision.rule, witness);
        if !rows.is_ok_and(|rows| rows.is_empty() != should_fire) {
            stale.push(key);
        }
    }
    stale
}

/// A policy's rules are an array of tables, or an inline array.
fn remove_rule(policy_table: &mut Item, index: usize) -> Option<()> {
    match policy_table.get_mut("rule")? {
        Item::ArrayOfTables(rules) => {
            rules.remove(index);
        }
        inline => {
            inline.as_array_mut()?.remove(index);
        }
    }
    Some(())
}

/// Keeps the comments around a value that was there.
fn set_value(table: &mut Item, key: &str, mut value: Value) {
    if let Some(old) = table.get(key).and_then(Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    table[key] = Item::Value(value);
}

fn as_comment(policy: &str, rule: &Item) -> String {
    let mut alone = DocumentMut::new();
    alone.insert("rule", rule.clone());
    let lines: String = alone.to_string().trim().lines().map(|line| format!("# {line}\n")).collect();
    format!("\n# Rejected in review, from the policy {policy:?}:\n{lines}")
}
