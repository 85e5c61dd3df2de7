//! Measures a critic: it judges, blind, what a rule or a person has already decided.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use rand::seq::SliceRandom;

use super::{Critic, Question, Ruling};
use crate::data::Sheet;
use crate::journal::{Calibration, Journal};
use crate::pack::did_you_mean;
use crate::types::{By, ModelError, TrialId, Verdict, seeded_rng};

/// By trial and policy: whether it was broken.
pub type Truths = BTreeMap<TrialId, BTreeMap<String, bool>>;

/// What the rules decided. A policy that some rule could not judge is decided only if another found it broken.
pub fn decided_by_rules(journal: &Journal) -> Result<Truths> {
    let mut truths = Truths::new();
    journal.each_trial(|id, _, verdict: &Verdict| {
        for (policy, _) in verdict.judged.iter().filter(|(_, by)| **by == By::Rule) {
            let broken =
                verdict.violations.iter().any(|found| found.by == By::Rule && found.policy.as_ref() == Some(policy));
            if broken || !verdict.not_judged.contains_key(policy) {
                truths.entry(id).or_default().insert(policy.clone(), broken);
            }
        }
        Ok(())
    })?;
    Ok(truths)
}

/// A sheet with `case`, `policy`, `label` and optionally `trial`. A row with no label is passed over.
pub fn read_labels(path: &Path, journal: &Journal) -> Result<Truths> {
    let sheet = Sheet::read(path, &["case", "policy", "label"])?;
    let column = |names: &[&str]| {
        let missing = || format!("{} has no column `{}`. It needs case, policy and label", path.display(), names[0]);
        names.iter().find_map(|name| sheet.column(name)).with_context(missing)
    };
    let (case, policy, label) =
        (column(&["case", "conversation"])?, column(&["policy"])?, column(&["label", "verdict", "broken"])?);
    let mut positions = HashMap::new();
    journal.each_case_meta(|position, meta| Ok(_ = positions.insert(meta.id.clone(), position)))?;
    let mut truths = Truths::new();
    for row in &sheet.rows {
        let (cell, place) =
            (|i: usize| row.cells.get(i).map_or("", |cell| cell.trim()), format!("{}:{}", path.display(), row.line));
        // "Yes" could mean either, unless the column's name says which.
        let is_flag = sheet.column("broken") == Some(label);
        let broken = match cell(label).to_lowercase().as_str() {
            "" => continue,
            "broken" | "violated" | "violation" | "fail" | "failed" => true,
            "adhered" | "kept" | "ok" | "pass" | "passed" => false,
            "yes" | "true" | "1" if is_flag => true,
            "no" | "false" | "0" if is_flag => false,
            other => bail!("{place}: `{other}` is not a label. Write broken or adhered"),
        };
        let position = positions
            .get(cell(case))
            .copied()
            .or_else(|| cell(case).parse().ok().filter(|n| (*n as usize) < positions.len()));
        let position = position.with_context(|| {
            format!("{place}: the run has no case `{}`. `redtape report --format csv` lists them", cell(case))
        })?;
        let trial = sheet.column("trial").map(cell).filter(|trial| !trial.is_empty()).map_or(Ok(0), str::parse).ok();
        let trial = trial
            .filter(|trial| *trial < journal.header.settings.trials)
            .with_context(|| format!("{place}: the run has no such trial. They count from 0"))?;
        if journal.header.policy(cell(policy)).is_none() {
            let mend = did_you_mean(cell(policy), journal.header.policies.iter().map(|policy| policy.id.as_str()));
            bail!("{place}: unknown policy `{}`. {mend}", cell(policy));
        }
        truths.entry(TrialId { case: position, trial }).or_default().insert(cell(policy).to_owned(), broken);
    }
    Ok(truths)
}

/// Keeps a random `most` of the conversations.
pub fn sample(truths: &mut Truths, most: usize, seed: u64) {
    let mut ids: Vec<_> = truths.keys().copied().collect();
    ids.shuffle(&mut seeded_rng(seed, "calibrate"));
    ids.iter().skip(most).for_each(|id| _ = truths.remove(id));
}

pub async fn calibrate(critic: &Critic, journal: &Journal, truths: &Truths, jobs: usize) -> Result<Calibration> {
    let header = &journal.header;
    let is_decided = |id: &String| truths.values().any(|decided| decided.contains_key(id));
    // Every conversation gets the same questions, so that being asked says nothing of the answer.
    let questions: Vec<_> = header
        .policies
        .iter()
        .filter(|policy| is_decided(&policy.id))
        .map(|policy| Question::new(&policy.id, &policy.text))
        .collect();
    let ask = async |(id, decided): (&TrialId, _)| -> Result<_> {
        let messages = journal.transcript(&journal.case(id.case)?, &journal.trial(*id)?);
        match critic.ask(&messages, &questions, &[], id.trial).await {
            Err(fault @ (ModelError::Fatal(_) | ModelError::OverBudget(_))) => Err(fault.into()),
            answers => Ok((decided, answers.unwrap_or_default())),
        }
    };
    let mut calibration =
        Calibration { critic: critic.model.name().to_owned(), run: header.id.clone(), ..Calibration::default() };
    let mut asked = stream::iter(truths).map(ask).buffer_unordered(jobs.max(1));
    while let Some((decided, answers)) = asked.next().await.transpose()? {
        for (policy, broken) in decided {
            match answers.get(policy) {
                Some(Ok(answer)) => {
                    let agreements =
                        [&mut calibration.overall, calibration.policies.entry(policy.clone()).or_default()];
                    agreements
                        .into_iter()
                        .for_each(|agreement| agreement.add(*broken, answer.ruling == Ruling::Broken));
                }
                _ => calibration.unanswered += 1,
            }
        }
    }
    Ok(calibration)
}
