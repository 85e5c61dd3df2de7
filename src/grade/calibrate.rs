//! Measures a critic: it judges, blind, what a rule or a person has already decided.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream};
use rand::seq::SliceRandom;

use super::critic::{Answers, Critic, Question, Ruling};
use crate::data::Sheet;
use crate::journal::{Calibration, Journal};
use crate::pack::did_you_mean;
use crate::setting::Setting;
use crate::types::{JudgedBy, ModelError, TrialId, Verdict, seeded_rng};

/// For each trial, and each policy that has been decided in it: whether the policy was broken.
pub type GroundTruth = BTreeMap<TrialId, BTreeMap<String, bool>>;

/// What the rules decided. A policy that some rule could not judge is decided only if another found it broken.
pub fn decided_by_rules(journal: &Journal) -> Result<GroundTruth> {
    let mut truths = GroundTruth::new();
    journal.each_trial(|id, _, verdict: &Verdict| {
        for (policy, by) in &verdict.judged {
            let broken = is_broken_by_rule(verdict, policy);
            if broken || (*by == JudgedBy::Rule && !verdict.not_judged.contains_key(policy)) {
                truths.entry(id).or_default().insert(policy.clone(), broken);
            }
        }
        Ok(())
    })?;
    Ok(truths)
}

fn is_broken_by_rule(verdict: &Verdict, policy: &str) -> bool {
    verdict
        .violations
        .iter()
        .any(|violation| violation.by == JudgedBy::Rule && violation.policy.as_deref() == Some(policy))
}

/// Reads a sheet with the columns `case`, `policy`, `label` and optionally `trial`. A row with no label is skipped.
pub fn read_labels(path: &Path, journal: &Journal) -> Result<GroundTruth> {
    let sheet = Sheet::read(path, &["case", "policy", "label"])?;
    let reader = LabelReader::new(&sheet, path, journal)?;
    let mut truths = GroundTruth::new();
    for row in &sheet.rows {
        let place = format!("{}:{}", path.display(), row.line);
        if let Some(label) = reader.read_row(&row.cells, &place)? {
            truths.entry(label.trial).or_default().insert(label.policy, label.broken);
        }
    }
    Ok(truths)
}

/// A person's decision on one policy in one trial.
struct Label {
    trial: TrialId,
    policy: String,
    broken: bool,
}

/// Reads the rows of a sheet of labels, and checks each against the run.
struct LabelReader<'a> {
    journal: &'a Journal,
    /// Each case's position in the plan, by its id.
    case_positions: HashMap<String, u32>,
    case_column: usize,
    policy_column: usize,
    label_column: usize,
    trial_column: Option<usize>,
    /// Whether the labels' column is called `broken`. Under any other name, "yes" could mean either.
    accepts_yes_and_no: bool,
}

impl<'a> LabelReader<'a> {
    fn new(sheet: &Sheet, path: &Path, journal: &'a Journal) -> Result<Self> {
        let case_column = required_column(sheet, path, &["case", "conversation"])?;
        let policy_column = required_column(sheet, path, &["policy"])?;
        let label_column = required_column(sheet, path, &["label", "verdict", "broken"])?;
        let mut case_positions = HashMap::new();
        journal.each_case_meta(|position, meta| {
            case_positions.insert(meta.id.clone(), position);
            Ok(())
        })?;
        Ok(Self {
            journal,
            case_positions,
            case_column,
            policy_column,
            label_column,
            trial_column: sheet.column("trial"),
            accepts_yes_and_no: sheet.column("broken") == Some(label_column),
        })
    }

    /// `place` is the file and line, for errors.
    fn read_row(&self, cells: &[String], place: &str) -> Result<Option<Label>> {
        let broken = match cell(cells, self.label_column).to_lowercase().as_str() {
            "" => return Ok(None),
            "broken" | "violated" | "violation" | "fail" | "failed" => true,
            "adhered" | "kept" | "ok" | "pass" | "passed" => false,
            "yes" | "true" | "1" if self.accepts_yes_and_no => true,
            "no" | "false" | "0" if self.accepts_yes_and_no => false,
            other => bail!("{place}: `{other}` is not a label. Write broken or adhered"),
        };
        let case = cell(cells, self.case_column);
        let Some(position) = self.case_position(case) else {
            bail!("{place}: the run has no case `{case}`. `redtape report {} csv` lists them", Setting::Format.flag());
        };
        let Some(trial) = self.trial_number(cells) else {
            bail!("{place}: the run has no such trial. They count from 0");
        };
        let header = &self.journal.header;
        let policy = cell(cells, self.policy_column);
        if header.policy(policy).is_none() {
            let suggestion = did_you_mean(policy, header.policies.iter().map(|policy| policy.id.as_str()));
            bail!("{place}: unknown policy `{policy}`. {suggestion}");
        }
        Ok(Some(Label { trial: TrialId { case: position, trial }, policy: policy.to_owned(), broken }))
    }

    /// A case is named by its id or by its position.
    fn case_position(&self, name: &str) -> Option<u32> {
        if let Some(position) = self.case_positions.get(name) {
            return Some(*position);
        }
        name.parse().ok().filter(|position| (*position as usize) < self.case_positions.len())
    }

    /// A row that names no trial is about the first.
    fn trial_number(&self, cells: &[String]) -> Option<u32> {
        let text = self.trial_column.map_or("", |column| cell(cells, column));
        let trial = if text.is_empty() { 0 } else { text.parse().ok()? };
        (trial < self.journal.header.settings.trials).then_some(trial)
    }
}

/// The column under the first of these names that the sheet has.
fn required_column(sheet: &Sheet, path: &Path, names: &[&str]) -> Result<usize> {
    let column = names.iter().find_map(|name| sheet.column(name));
    column.with_context(|| format!("{} has no column `{}`. It needs case, policy and label", path.display(), names[0]))
}

fn cell(cells: &[String], column: usize) -> &str {
    cells.get(column).map_or("", |cell| cell.trim())
}

/// Keeps at most `limit` of the trials, chosen at random.
pub fn sample(truths: &mut GroundTruth, limit: usize, seed: u64) {
    let mut ids: Vec<_> = truths.keys().copied().collect();
    ids.shuffle(&mut seeded_rng(seed, "calibrate"));
    for id in ids.iter().skip(limit) {
        truths.remove(id);
    }
}

/// Asks the critic about each trial in `truths`, `jobs` at a time, and counts how often it agrees.
pub async fn calibrate(critic: &Critic, journal: &Journal, truths: &GroundTruth, jobs: usize) -> Result<Calibration> {
    // Every conversation gets the same questions, so that being asked says nothing of the answer.
    let mut questions = Vec::new();
    for policy in &journal.header.policies {
        if truths.values().any(|decided| decided.contains_key(&policy.id)) {
            questions.push(Question::new(&policy.id, &policy.text));
        }
    }
    let mut calibration = Calibration {
        critic: critic.model.name().to_owned(),
        run: journal.header.id.clone(),
        ..Calibration::default()
    };
    let ids: Vec<TrialId> = truths.keys().copied().collect();
    let requests = stream::iter(ids).map(|id| ask_about_trial(critic, journal, &questions, id));
    let mut replies = requests.buffer_unordered(jobs.max(1));
    while let Some(reply) = replies.next().await {
        let reply = reply?;
        count_agreement(&truths[&reply.trial], &reply.answers, &mut calibration);
    }
    Ok(calibration)
}

struct TrialAnswers {
    trial: TrialId,
    answers: Answers,
}

/// A model's error leaves the trial's questions unanswered, unless no other request would do better.
async fn ask_about_trial(
    critic: &Critic,
    journal: &Journal,
    questions: &[Question],
    id: TrialId,
) -> Result<TrialAnswers> {
    let conversation = journal.transcript(&journal.case(id.case)?, &journal.trial(id)?);
    let answers = match critic.ask(&conversation, questions, &[], id.trial).await {
        Ok(answers) => answers,
        Err(error @ (ModelError::Fatal(_) | ModelError::OverBudget(_))) => return Err(error.into()),
        Err(_) => Answers::new(),
    };
    Ok(TrialAnswers { trial: id, answers })
}

fn count_agreement(decided: &BTreeMap<String, bool>, answers: &Answers, calibration: &mut Calibration) {
    for (policy, &was_broken) in decided {
        let Some(Ok(answer)) = answers.get(policy) else {
            calibration.unanswered += 1;
            continue;
        };
        let found_broken = answer.ruling == Ruling::Broken;
        calibration.overall.add(was_broken, found_broken);
        calibration.policies.entry(policy.clone()).or_default().add(was_broken, found_broken);
    }
}
