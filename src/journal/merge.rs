//! Shards joined into the run that one process would have made.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Entry, Journal, Writer};
use crate::text::count;
use crate::types::{Outcome, Role, RunHeader, Shard};

/// Every shard of one plan, once.
pub struct Shards {
    parts: Vec<Part>,
    /// What the user should hear: which were repeated, and which unfinished.
    pub remarks: Vec<String>,
}

struct Part {
    journal: Journal,
    shard: Shard,
    plan: (String, u32),
    scored: usize,
    /// Trials that resuming would play.
    unfinished: usize,
}

impl Part {
    fn of(journal: Journal) -> Result<Self> {
        let plan = journal.plan()?.with_context(|| {
            format!("{} stopped before its plan was whole. Its own command resumes it", journal.path().display())
        })?;
        let (mut scored, mut unfinished) = (0, 0);
        journal.each_trial(|_, _, verdict| {
            scored += usize::from(verdict.outcome.is_scored());
            unfinished += usize::from(matches!(verdict.outcome, Outcome::Cancelled | Outcome::Errored));
            Ok(())
        })?;
        let shard = journal.header.settings.shard.unwrap_or(Shard::WHOLE);
        Ok(Self { journal, shard, plan, scored, unfinished })
    }

    fn name(&self) -> String {
        format!("{} (shard {}/{})", self.journal.path().display(), self.shard.index, self.shard.of)
    }

    /// What shows that the two are not parts of one run.
    fn mismatch(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (&self.journal.header, &other.journal.header);
        // Each machine may have a server of its own, so only a model's name has to agree.
        let model = |header: &RunHeader, role: Role| {
            let model = &header.settings.models[role].model;
            model.split_once("@http").map_or(model.as_str(), |(name, _)| name).to_owned()
        };
        let mut parts = ours.fingerprints.keys().chain(theirs.fingerprints.keys());
        let part = parts.find(|part| ours.fingerprints.get(*part) != theirs.fingerprints.get(*part));
        let role = Role::ALL.into_iter().find(|&role| model(ours, role) != model(theirs, role));
        let differences = [
            (self.shard.of != other.shard.of).then(|| "the number of shards".into()),
            (ours.settings.seed != theirs.settings.seed).then(|| "--seed".into()),
            (ours.settings.trials != theirs.settings.trials).then(|| "--trials".into()),
            (ours.prompt != theirs.prompt).then(|| "the prompt".into()),
            part.map(|part| format!("the pack's {part}")),
            role.map(|role| format!("--{}", role.name())),
            (self.plan != other.plan).then(|| "their cases".into()),
        ];
        differences.into_iter().flatten().next()
    }
}

impl Shards {
    pub fn gather(journals: impl IntoIterator<Item = Result<Journal>>) -> Result<Self> {
        let (mut parts, mut remarks) = (BTreeMap::<u32, Part>::new(), Vec::new());
        for journal in journals {
            let mut part = Part::of(journal?)?;
            if let Some((first, what)) = parts.values().next().and_then(|first| Some((first, first.mismatch(&part)?))) {
                bail!(
                    "{} and {} are shards of different plans: they differ in {what}. \
                     Give every shard the same pack and options",
                    first.name(),
                    part.name()
                );
            }
            if let Some(earlier) = parts.remove(&part.shard.index) {
                // By how much was scored, never by how much passed.
                part = if part.scored > earlier.scored { part } else { earlier };
                remarks.push(format!("a shard was given twice, and counts once: {}", part.name()));
            }
            parts.insert(part.shard.index, part);
        }
        let of = parts.values().next().context("there is no shard to merge")?.shard.of;
        let missing = (1..=of).filter(|index| !parts.contains_key(index));
        let named: Vec<_> = missing.take(100).map(|index| format!("{index}/{of}")).collect();
        if !named.is_empty() {
            let missing = count((of as usize).saturating_sub(parts.len()), "shard");
            bail!("{missing} missing: {}. Run each with --shard, and merge again", named.join(", "));
        }
        for part in parts.values().filter(|part| part.unfinished > 0) {
            let trials = count(part.unfinished, "trial");
            remarks.push(format!("{} has {trials} left to play. Its own command resumes it", part.name()));
        }
        Ok(Self { parts: parts.into_values().collect(), remarks })
    }

    /// Writes the whole run as a new journal. The shards are only read.
    pub fn join(&self, id: &str, out: &Path) -> Result<()> {
        if out.metadata().is_ok_and(|file| file.len() > 0) {
            bail!("{} exists already. Remove it, or give --out another name", out.display());
        }
        let first = self.parts.first().context("there is no shard to merge")?;
        let started = self.parts.iter().map(|part| part.journal.header.started.clone()).min().unwrap_or_default();
        let mut header = RunHeader { id: id.to_owned(), started, ..first.journal.header.clone() };
        header.settings.shard = None;
        let writer = Writer::create(out, &header)?;
        let written = writer.batch(|| {
            let (fingerprint, cases) = first.plan.clone();
            writer.append(None, &Entry::Planned { fingerprint, cases })?;
            let mut causes = Vec::new();
            for part in &self.parts {
                causes
                    .extend(copy(&part.journal, &writer)?.map(|cause| format!("shard {}: {cause}", part.shard.index)));
            }
            writer.append(None, &Entry::Stopped((!causes.is_empty()).then(|| causes.join("; "))))
        });
        drop(writer);
        // A journal with no cases must not be left to pass for the run.
        written.inspect_err(|_| drop(std::fs::remove_file(out)))
    }
}

/// Copies a shard's cases and log, and returns why it stopped early, if it did.
fn copy(shard: &Journal, writer: &Writer) -> Result<Option<String>> {
    shard.each_case_meta(|position, _| writer.add_case(position, &shard.case(position)?))?;
    let (mut seq, mut stopped) = (0, None);
    loop {
        let page = shard.tail(seq, 512)?;
        let Some(last) = page.last() else { return Ok(stopped) };
        seq = last.seq;
        for logged in page {
            match logged.entry {
                Entry::Planned { .. } => {}
                Entry::Stopped(cause) => stopped = cause,
                entry => writer.append(logged.trial, &entry)?,
            }
        }
    }
}
