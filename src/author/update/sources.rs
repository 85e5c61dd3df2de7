//! What differs in the prompt, the database and the tools, and the work that it makes.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Update, differences};
use crate::author::create::{read_prompt, unwritten};
use crate::author::record::{relative, table_prints};
use crate::author::sentences::{passages, share_within, stated_time};
use crate::author::{plain, seed};
use crate::data::{read_text, read_tools};
use crate::pack::{Pack, Policy, Script, Source, Tool};
use crate::text::{clip, fingerprint, sentence_texts, sentences, spaced};
use crate::world::{DEFAULT_NOW, World};

impl Update<'_> {
    /// The edit may be to the pack's copy of the prompt, or to the file that it was copied from.
    fn take_prompt(&mut self) -> Result<()> {
        let Some(path) = self.source(&self.brief.prompt, &self.record.prompt_file) else { return Ok(()) };
        let (text, copy) =
            (read_prompt(&path)?, self.pack.manifest.prompt.clone().unwrap_or_else(|| "prompt.md".to_owned()));
        let (was, from) = (
            std::mem::replace(&mut self.record.prompt_file_was, fingerprint(&text)),
            relative(&path, &self.brief.folder)?,
        );
        let is_same_file = self.record.prompt_file.as_ref() == Some(&from);
        self.record.prompt_file = Some(from).filter(|from| *from != copy);
        if text == self.pack.prompt || is_same_file && was == fingerprint(&text) {
            return Ok(());
        }
        if !was.is_empty() && was != fingerprint(&self.pack.prompt) {
            let (own, other) = (self.brief.folder.join(&copy), path.display());
            ensure!(
                self.brief.prompt.is_some(),
                "both {} and {other} have been edited. Give --prompt with the one to use",
                own.display()
            );
            self.log.notes.push(format!("the pack's prompt had edits of its own, and is kept as {copy}.bak"));
            self.files.insert(format!("{copy}.bak"), self.pack.prompt.clone());
        }
        self.set_in_manifest("prompt", &copy)?;
        self.files.insert(copy, text.clone());
        self.pack.prompt = text;
        Ok(())
    }

    pub(super) fn follow_prompt(&mut self) -> Result<()> {
        self.take_prompt()?;
        let (prompt, has_record) = (self.pack.prompt.clone(), !self.record.prompt.is_empty());
        let before = if has_record { self.record.prompt.clone() } else { self.old.prompt.clone() };
        let only_in = |one: &str, other: &str| {
            let known: BTreeSet<_> = sentences(other).iter().map(|sentence| spaced(&sentence.text)).collect();
            sentences(one).into_iter().filter(|sentence| !known.contains(&spaced(&sentence.text))).collect::<Vec<_>>()
        };
        let (mut added, removed) = (only_in(&prompt, &before), only_in(&before, &prompt));
        if !has_record && before == prompt {
            // With no earlier prompt to compare, what is new is what no policy covers.
            added = sentences(&prompt);
            added.retain(|sentence| {
                sentence.is_rule_like() && !self.pack.policies.iter().any(|policy| rests_on(policy, &sentence.text))
            });
        }
        self.changes.extend(removed.iter().map(|sentence| format!("prompt - {}", clip(&sentence.text, 160))));
        self.changes.extend(added.iter().map(|sentence| format!("prompt + {}", clip(&sentence.text, 160))));
        if self.changes.is_empty() && before != prompt {
            self.changes.push("prompt ~ only its layout differs".to_owned());
        }
        let mut wanted: Vec<String> = added.into_iter().map(|sentence| sentence.text).collect();
        for policy in &self.old.policies {
            if !removed.iter().any(|sentence| rests_on(policy, &sentence.text)) {
                continue;
            } else if self.is_untouched("policy", &policy.id) {
                self.pack.policies.retain(|other| other.id != policy.id);
                self.work.withdrawn.push(policy.id.clone());
                // What remains of its sentences still needs a policy.
                let remaining = sentence_texts(&prompt);
                wanted.extend(
                    remaining
                        .filter(|text| self.brief.author.is_some() && rests_on(policy, text) && !wanted.contains(text))
                        .collect::<Vec<_>>(),
                );
            } else {
                let mend = "Mend or delete it, or it may convict an agent that follows the new prompt";
                self.log.notes.push(format!(
                    "policy `{}` has your edits and is kept, but its sentence has changed. {mend}",
                    policy.id
                ));
            }
        }
        self.work.sentences = Some(wanted);
        if let Some(now) = stated_time(&prompt).filter(|now| {
            self.pack.manifest.now == stated_time(&before) && self.pack.manifest.now.as_ref() != Some(now)
        }) {
            self.set_in_manifest("now", &now)?;
            self.pack.manifest.now = Some(now);
        }
        self.record.prompt = prompt;
        Ok(())
    }

    /// The new database, as a world with no tool, request or policy.
    pub(super) fn follow_database(&mut self) -> Result<World> {
        let folder = &self.brief.folder;
        let load = |pack: &Pack| {
            World::new(Pack { tools: Vec::new(), requests: Vec::new(), policies: Vec::new(), ..pack.clone() })
        };
        let alone = |path: &Path| World::new(Pack { database: Some(Source::Path(path.to_owned())), ..Pack::default() });
        if let Some(path) = self.source(&self.brief.database, &self.record.schema_file) {
            let (given, from) = (alone(&path)?, relative(&path, folder)?);
            let own = self.record.schema_file.as_ref().and(self.pack.manifest.database.clone());
            if seed::is_bare(&given)? {
                self.reseed(
                    &path,
                    &given,
                    own.as_ref().map(|own| alone(&folder.join(own)).map(|world| (own.clone(), world))).transpose()?,
                )?;
                self.record.schema_file = Some(from);
            } else if self.pack.manifest.database.as_ref() != Some(&from) {
                self.changes.push(format!("database ~ now {from}"));
                self.set_in_manifest("database", &from)?;
                (self.pack.database, self.record.schema_file) = (Some(Source::Path(path)), None);
            }
        }
        let mut base = load(&self.pack)?;
        if base.pack.manifest.users.is_none() && !base.schema.tables.is_empty() && self.brief.database.is_some() {
            base = plain::with_users(&base)?;
            self.set_in_manifest("users", base.pack.manifest.users.as_deref().unwrap_or_default())?;
        }
        let before = std::mem::replace(&mut self.record.tables, table_prints(&base.schema));
        // A pack written by hand has no earlier schema to compare.
        if !self.record.parts.is_empty() {
            for (sign, table) in differences(&before, &self.record.tables) {
                self.changes.push(format!("table {sign} {table}"));
                self.work.tables.extend(
                    (self.record.tools_file.is_none() && (sign == '+' || self.brief.author.is_none())).then_some(table),
                );
            }
        }
        Ok(base)
    }

    /// Makes the pack's own database follow a bare schema, keeping the rows that it has.
    fn reseed(&mut self, path: &Path, given: &World, own: Option<(String, World)>) -> Result<()> {
        let name = match &own {
            Some((name, world)) if table_prints(&world.schema) == table_prints(&given.schema) => {
                self.pack.database = Some(Source::Path(self.brief.folder.join(name)));
                return Ok(());
            }
            Some((name, _)) => name.clone(),
            None => "seeded.sql".to_owned(),
        };
        let file = self.brief.folder.join(&name);
        if file.exists() {
            self.files.insert(format!("{name}.bak"), read_text(&file)?);
        }
        let now = self.pack.manifest.now.as_deref().unwrap_or(DEFAULT_NOW);
        let sql = seed::script(path, own.map(|_| file).as_deref(), now, self.brief.seed)?;
        self.changes.push(format!("database ~ {name} follows the new schema, and keeps each row that fits it"));
        self.set_in_manifest("database", &name)?;
        self.files.insert(name.clone(), sql.clone());
        self.pack.database = Some(Source::Script(Script { name, sql }));
        Ok(())
    }

    pub(super) fn follow_tools(&mut self) -> Result<()> {
        let Some(path) = self.source(&self.brief.tools, &self.record.tools_file) else { return Ok(()) };
        let specs = read_tools(&path)?;
        let by_name = |specs: &[crate::types::ToolSpec]| {
            specs.iter().map(|spec| (spec.name.clone(), json!(spec).to_string())).collect()
        };
        let before = if self.record.tools_file.is_some() { self.record.tools.clone() } else { self.pack.tool_specs() };
        for (sign, name) in differences(&by_name(&before), &by_name(&specs)) {
            self.changes.push(format!("tools {sign} {name}"));
            let (own, spec) = (self.pack.tool(&name).cloned(), specs.iter().find(|spec| spec.name == name));
            if own.is_some() && !self.is_untouched("tool", &name) {
                self.log.notes.push(format!(
                    "tool `{name}` has your edits and is kept, but its definition has changed. Mend it to match"
                ));
                continue;
            }
            self.pack.tools.retain(|tool| tool.name != name);
            match (own, spec) {
                (Some(own), Some(spec)) if own.parameters == spec.parameters => {
                    self.pack.tools.push(Tool { description: spec.description.clone(), ..own })
                }
                (_, Some(spec)) => {
                    self.pack.tools.push(plain::stand_in(&unwritten(spec)));
                    self.work.tools.push(unwritten(spec));
                }
                (_, None) => {}
            }
        }
        (self.record.tools, self.record.tools_file) = (specs, Some(relative(&path, &self.brief.folder)?));
        Ok(())
    }
}

/// Whether a policy came from this sentence: by its `source`, or with none, by its wording.
fn rests_on(policy: &Policy, sentence: &str) -> bool {
    match &policy.source {
        Some(source) => passages(source)
            .any(|part| spaced(sentence).contains(&spaced(part)) || spaced(part).contains(&spaced(sentence))),
        None => share_within(sentence, &policy.text) >= 0.6 || share_within(&policy.text, sentence) >= 0.8,
    }
}
