//! A pack's drafted rules, each beside its sentence and its witnesses.
//!
//! The file is always made afresh from what it first held and the decisions so far, so any decision can be taken back.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Value};

use super::Drafts;
use crate::data::HeldFile;
use crate::kinds::events::{try_witness, witnessed};
use crate::pack::{Overrides, Pack, Problems, Witness};
use crate::tui::review::{Draft, Field};
use crate::types::Review;
use crate::world::World;

#[derive(Clone)]
struct Decision {
    policy: usize,
    rule: usize,
    review: Review,
    sql: String,
    /// The keys of the written witnesses that an edit has made untrue.
    stale: Vec<&'static str>,
}

pub struct Rules {
    world: World,
    /// The policies file, and what it first held. A bundled pack has none.
    file: Option<(HeldFile, DocumentMut)>,
    decisions: Vec<Decision>,
}

impl Rules {
    pub fn open(path: &Path, overrides: &Overrides) -> Result<Self> {
        let manifest = path.with_file_name("redtape.toml");
        let is_part = path.is_file() && manifest.is_file() && crate::data::read_text(path)?.contains("[[policy");
        let world = World::new(Pack::load(&if is_part { &manifest } else { path }.to_string_lossy(), overrides)?)?;
        let Some((folder, name)) = world.pack.folder.as_ref().zip(world.pack.manifest.policies.as_ref()) else {
            return Ok(Self { world, file: None, decisions: Vec::new() });
        };
        let file = HeldFile::open(&folder.join(name))?;
        let document = file.text()?.parse().with_context(|| format!("cannot read {name}"))?;
        let mut decisions = Vec::new();
        for (policy, own) in world.pack.policies.iter().enumerate() {
            for (rule, drafted) in own.rules.iter().enumerate().filter(|(_, rule)| rule.drafted) {
                let sql = drafted.query().unwrap_or_default().1.trim().to_owned();
                decisions.push(Decision { policy, rule, review: Review::Pending, sql, stale: Vec::new() });
            }
        }
        Ok(Self { world, file: Some((file, document)), decisions })
    }

    /// The rule as decided, with its witnesses. Fails if its SQL does not compile.
    fn examine(&self, decision: &mut Decision) -> Result<Draft> {
        let (p, r, mut pack) = (decision.policy, decision.rule, self.world.pack.clone());
        let rule = &mut pack.policies[p].rules[r];
        let (key, is_edited) = rule.query().map_or(("", false), |(key, sql)| (key, sql.trim() != decision.sql));
        [&mut rule.forbids, &mut rule.conduct, &mut rule.owes]
            .into_iter()
            .flatten()
            .for_each(|sql| sql.clone_from(&decision.sql));
        let world = self.world.with_pack(pack)?;
        let (policy, rule) = (&world.pack.policies[p], &world.pack.policies[p].rules[r]);
        let is_stale = |key: &str, witness: &Option<Witness>| {
            let holds =
                |witness| try_witness(&world, p, r, witness).is_ok_and(|rows| rows.is_empty() == (key == "silent"));
            is_edited && witness.as_ref().is_some_and(|witness| !holds(witness))
        };
        let written = [("fires", &rule.fires), ("silent", &rule.silent)];
        decision.stale =
            written.into_iter().filter(|(key, witness)| is_stale(key, witness)).map(|(key, _)| key).collect();

        let witnesses = witnessed(&world, p, r, &mut Problems::default())?;
        let on = if rule.on.is_empty() { String::new() } else { format!(", on {}", rule.on.join(", ")) };
        let witness =
            |name, found: Option<String>| Field::new(name, found.as_deref().unwrap_or("no witness was found"), false);
        let fields = vec![
            Field::new("sentence", policy.source.as_ref().unwrap_or(&policy.text), false),
            Field::new(&format!("rule ({key}{on})"), &decision.sql, true),
            witness("fires", witnesses.fires),
            witness("silent", witnesses.silent),
        ];
        Ok(Draft { title: policy.id.clone(), fields, review: decision.review })
    }

    fn write(&self, mut document: DocumentMut, decisions: &[Decision]) -> Option<String> {
        let mut rejected = String::new();
        // Backwards, so that a removal shifts no rule that is still to come.
        for decision in decisions.iter().rev() {
            let own = &self.world.pack.policies[decision.policy];
            let (key, sql) = own.rules[decision.rule].query()?;
            let policy = document.get_mut("policy")?.get_mut(decision.policy)?;
            let rule = policy.get_mut("rule")?.get_mut(decision.rule)?;
            if sql.trim() != decision.sql {
                set(rule, key, decision.sql.as_str().into());
                decision.stale.iter().try_for_each(|key| rule.as_table_like_mut()?.remove(key).map(drop))?;
            }
            match decision.review {
                Review::Pending => {}
                Review::Accepted | Review::Edited => set(rule, "drafted", false.into()),
                Review::Rejected => {
                    rejected.insert_str(0, &as_comment(&own.id, rule));
                    match policy.get_mut("rule")? {
                        Item::ArrayOfTables(rules) => _ = rules.remove(decision.rule),
                        rules => _ = rules.as_array_mut()?.remove(decision.rule),
                    }
                    self.leave_to_critic(policy, decision.policy, decisions);
                }
            }
        }
        Some(document.to_string() + &rejected)
    }

    /// Without its `forbids` rule a policy would forbid nothing, and an agent that kept to it would be failed.
    fn leave_to_critic(&self, policy: &mut Item, index: usize, decisions: &[Decision]) {
        let (pack, own) = (&self.world.pack, &self.world.pack.policies[index]);
        let gone = decisions.iter().filter(|other| other.policy == index && other.review == Review::Rejected);
        let gone: Vec<_> = gone.map(|other| &own.rules[other.rule]).filter(|rule| rule.forbids.is_some()).collect();
        if gone.is_empty() {
            return;
        }
        let watched = pack.requests.iter().filter(|request| gone.iter().any(|rule| rule.watches(request)));
        let mut requests: BTreeSet<_> = watched.map(|request| request.id.as_str()).collect();
        if requests.is_empty() {
            return;
        }
        requests.extend(own.requests.iter().map(String::as_str));
        if own.may_forbid && own.requests.is_empty() {
            requests.extend(pack.requests_for(own).into_iter().map(|request| request.id.as_str()));
        }
        set(policy, "may_forbid", true.into());
        set(policy, "requests", Value::from_iter(requests));
    }
}

/// Keeps the comments around a value that was there.
fn set(table: &mut Item, key: &str, mut value: Value) {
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

impl Drafts for Rules {
    fn noun(&self) -> &'static str {
        "drafted rule"
    }

    fn all(&self) -> Result<Vec<Draft>> {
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
        let (_, document) = self.file.as_ref().context("a bundled pack cannot be changed")?;
        let text = self.write(document.clone(), &decisions).context("the rule is not where it was read from")?;
        let mut pack = self.world.pack.clone();
        pack.set_policies(self.world.pack.manifest.policies.as_deref().unwrap_or_default(), &text)?;
        self.world.with_pack(pack)?;
        self.file.iter_mut().try_for_each(|(file, _)| file.replace_text(&text))?;
        self.decisions = decisions;
        Ok(draft)
    }

    fn notes(&self) -> Vec<String> {
        let note = |decision: &Decision| {
            let id = &self.world.pack.policies[decision.policy].id;
            match (decision.review, decision.stale.join("` and `")) {
                (Review::Rejected, _) => {
                    Some(format!("{id}: the rejected rule is kept as a comment at the end of the file."))
                }
                (_, keys) => (!keys.is_empty()).then(|| format!("{id}: removed `{keys}`, which the edit made untrue.")),
            }
        };
        self.decisions.iter().filter_map(note).collect()
    }
}
