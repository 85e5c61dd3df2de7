//! Writes a run's cases to its journal.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use crate::journal::{Entry, Writer};
use crate::types::{Case, Ending, Message, RunSettings, SCRIPTED, Shard, TrialId};

const MAX_CASES: u32 = 10_000_000;

pub fn checked_count(cases: usize) -> Result<u32> {
    ensure!(cases <= MAX_CASES as usize, "a run holds at most {MAX_CASES} cases. Split it");
    Ok(cases as u32)
}

/// About how many replies an agent needs. A goal takes a look-up, a question, a call and a reply.
pub fn replies(steps: usize, goals: usize, introduces: bool) -> usize {
    (steps + 3 * goals + 2 * usize::from(introduces)).max(1)
}

/// How many cases are this process's, and about how many replies of the agent they need.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub cases: usize,
    pub replies: usize,
}

pub struct Planner<'a> {
    /// None when a plan is only being compared with one already written.
    writer: Option<&'a Writer>,
    shard: Option<Shard>,
    /// Only a model user has a persona, so otherwise no report should pivot on it.
    has_persona: bool,
    hasher: blake3::Hasher,
    cases: u32,
    pub size: Size,
}

impl<'a> Planner<'a> {
    pub fn new(writer: Option<&'a Writer>, settings: &RunSettings) -> Self {
        Self {
            writer,
            shard: settings.shard,
            has_persona: settings.models.user.model != SCRIPTED,
            hasher: blake3::Hasher::new(),
            cases: 0,
            size: Size::default(),
        }
    }

    /// Adds a case, and gives its position unless it is another shard's.
    pub fn add(&mut self, case: &Case) -> Result<Option<u32>> {
        serde_json::to_writer(&mut self.hasher, case)?;
        let position = self.cases;
        self.cases = checked_count(position as usize + 1)?;
        if self.shard.is_some_and(|shard| !shard.holds(position)) {
            return Ok(None);
        }
        self.size.cases += 1;
        self.size.replies += replies(case.plan.steps.len(), case.plan.goals().count(), !case.plan.identity.is_empty());
        let mut case = Cow::Borrowed(case);
        if !self.has_persona && case.meta.tags.contains_key("persona") {
            case.to_mut().meta.tags.remove("persona");
        }
        self.writer.map(|writer| writer.add_case(position, &case)).transpose()?;
        Ok(Some(position))
    }

    /// Gives a trial the conversation that it has already had, after its case's opening. It will only be graded.
    pub fn record(
        &mut self,
        id: TrialId,
        messages: impl IntoIterator<Item = Message>,
        ending: Option<Ending>,
    ) -> Result<()> {
        let entries = messages.into_iter().map(Entry::Message).chain(ending.map(Entry::Ended));
        self.writer.map_or(Ok(()), |writer| entries.into_iter().try_for_each(|entry| writer.append(id, &entry)))
    }

    /// A line for the summary.
    pub fn note(&mut self, text: impl Into<String>) -> Result<()> {
        self.writer.map_or(Ok(()), |writer| writer.note(text))
    }

    /// The whole plan's fingerprint, and its number of cases.
    pub fn finish(&self) -> Result<(String, u32)> {
        let fingerprint = self.hasher.finalize().to_hex()[..16].to_owned();
        self.writer
            .map(|writer| writer.append(None, &Entry::Planned { fingerprint: fingerprint.clone(), cases: self.cases }))
            .transpose()?;
        Ok((fingerprint, self.cases))
    }
}
