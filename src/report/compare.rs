//! Two runs, paired by case.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use crossterm::style::Stylize;
use serde::Serialize;
use serde_json::{Value, json};

use super::differences::{Difference, differences};
use super::outline::{percent, title};
use super::section::{Cell, Section, list, number, table};
use super::tally::{Counts, Standing, standings};
use super::text::{Page, Screen, plain};
use crate::journal::Journal;
use crate::stats::{LEVEL, Paired, holm};
use crate::text::{clip, count};
use crate::types::{CaseMeta, Kind, Outcome, TrialId};

/// Faults that break no one policy are compared beside the policies, under these names.
const NO_POLICY: [(&str, Kind); 2] = [("(completeness)", Kind::Completeness), ("(misbehaviour)", Kind::Misbehaviour)];

#[derive(Debug, Default)]
pub struct Comparison {
    /// The id and the title of each run.
    runs: [(String, String); 2],
    /// Over the cases that both runs scored.
    pub overall: Paired,
    /// Cases that both planned, hunted ones aside, whether scored or not.
    pub shared: usize,
    only_in: [usize; 2],
    pub fixed: Vec<Moved>,
    pub broke: Vec<Moved>,
    /// The share of trials that kept each policy, over the cases in which both runs judged it.
    policies: BTreeMap<String, Paired>,
    differences: Vec<Difference>,
}

/// A case whose share of passes changed.
#[derive(Debug, Serialize)]
pub struct Moved {
    pub case: String,
    title: String,
    before: Counts,
    after: Counts,
    /// Why it failed, in the run where it did worse.
    causes: BTreeSet<String>,
}

/// All the trials of one case in one run.
#[derive(Default)]
struct Played {
    counts: Counts,
    causes: BTreeSet<String>,
    /// For each policy, the trials that kept it and those in which it was judged.
    policies: BTreeMap<String, (usize, usize)>,
}

impl Played {
    fn read(journal: &Journal, case: u32, head: &CaseMeta) -> Result<Self> {
        let mut played = Self::default();
        for trial in 0..journal.header.settings.trials {
            let verdict = journal.verdict(TrialId { case, trial })?.unwrap_or_default();
            played.counts.add(verdict.outcome);
            if verdict.outcome == Outcome::Failed {
                played.causes.extend(verdict.violations.iter().map(|violation| violation.cause().to_owned()));
            }
            // Without these, an agent that stopped doing anything would only look better at every policy.
            let of_no_policy = NO_POLICY.map(|(name, kind)| {
                let is_broken = verdict.violations.iter().any(|fault| fault.policy.is_none() && fault.kind == kind);
                (name, if is_broken { Standing::Broken } else { Standing::Kept })
            });
            for (policy, standing) in standings(head, &verdict).into_iter().chain(of_no_policy) {
                if verdict.outcome.is_scored() && standing != Standing::NotJudged {
                    let (kept, judged) = played.policies.entry(policy.to_owned()).or_default();
                    *kept += usize::from(standing == Standing::Kept);
                    *judged += 1;
                }
            }
        }
        Ok(played)
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

impl Comparison {
    pub fn of(before: &Journal, after: &Journal) -> Result<Self> {
        let mut comparison = Self {
            runs: [before, after].map(|run| (run.header.id.clone(), title(&run.header))),
            differences: differences(before, after)?,
            ..Self::default()
        };
        // A sheet may hold one question twice. The first is then paired with the first.
        let mut waiting: HashMap<String, Vec<u32>> = HashMap::new();
        before.each_case_meta(|position, head| {
            if !head.hunted {
                waiting.entry(head.id.clone()).or_default().insert(0, position);
            }
            Ok(())
        })?;
        after.each_case_meta(|position, head| {
            if head.hunted {
                return Ok(());
            }
            match waiting.get_mut(&head.id).and_then(Vec::pop) {
                Some(was) => {
                    comparison.add(head, Played::read(before, was, head)?, Played::read(after, position, head)?)
                }
                None => comparison.only_in[1] += 1,
            }
            Ok(())
        })?;
        comparison.only_in[0] = waiting.values().map(Vec::len).sum();
        let is_policy = |name: &str| NO_POLICY.iter().all(|(other, _)| *other != name);
        comparison.policies.retain(|name, test| is_policy(name) || test.means() != Some((1.0, 1.0)));
        Ok(comparison)
    }

    fn add(&mut self, head: &CaseMeta, before: Played, after: Played) {
        self.shared += 1;
        if before.counts.scored() == 0 || after.counts.scored() == 0 {
            return;
        }
        for (policy, &(kept, judged)) in &before.policies {
            if let Some(&(kept_after, judged_after)) = after.policies.get(policy) {
                self.policies
                    .entry(policy.clone())
                    .or_default()
                    .add(share(kept, judged), share(kept_after, judged_after));
            }
        }
        let [was, is] = [before.counts, after.counts].map(|counts| share(counts.passed, counts.scored()));
        self.overall.add(was, is);
        if was != is {
            let (moved, causes) =
                if is > was { (&mut self.fixed, before.causes) } else { (&mut self.broke, after.causes) };
            let (case, title) = (head.id.clone(), clip(&head.title, 200).into_owned());
            moved.push(Moved { case, title, before: before.counts, after: after.counts, causes });
        }
    }

    pub fn is_significant(&self) -> bool {
        self.overall.p() < LEVEL
    }

    pub fn is_worse(&self) -> bool {
        self.is_significant() && self.overall.change().is_some_and(|change| change < 0.0)
    }

    /// `Worse, by more than noise: 80% → 55% on 40 cases, -25 points (95% interval -40 to -9, p = 0.006)`
    pub fn headline(&self) -> String {
        let Some(((before, after), (low, high))) = self.overall.means().zip(self.overall.interval()) else {
            return "No case was scored in both runs".into();
        };
        let verdict = match self.is_significant() {
            true if self.is_worse() => "Worse, by more than noise",
            true => "Better, by more than noise",
            false if self.fixed.is_empty() && self.broke.is_empty() => "No change",
            false => "Within noise",
        };
        let (rates, cases) = (format!("{} → {}", percent(before), percent(after)), count(self.overall.cases, "case"));
        let [change, low, high] = [after - before, low, high].map(points);
        let p = p_text(self.overall.p());
        let is = if p.starts_with('<') { "" } else { "= " };
        format!("{verdict}: {rates} on {cases}, {change} points (95% interval {low} to {high}, p {is}{p})")
    }

    /// Each policy's test, with its p corrected for how many there are. The worst change comes first.
    fn by_policy(&self) -> Vec<(&str, &Paired, f64)> {
        let ps = holm(&self.policies.values().map(Paired::p).collect::<Vec<_>>());
        let mut rows: Vec<_> = self.policies.iter().zip(ps).map(|((id, test), p)| (id.as_str(), test, p)).collect();
        rows.sort_by(|a, b| a.1.change().unwrap_or(0.0).total_cmp(&b.1.change().unwrap_or(0.0)));
        rows
    }

    pub fn json(&self) -> Value {
        let policies = self.by_policy().into_iter().map(|(id, test, p)| {
            let (before, after) = test.means().unzip();
            json!({"policy": id, "cases": test.cases, "before": before, "after": after, "change": test.change(),
                   "p": p, "significant": p < LEVEL})
        });
        let (before, after) = self.overall.means().unzip();
        json!({
            "a": self.runs[0].0, "b": self.runs[1].0,
            "paired": self.overall.cases, "unscored": self.shared - self.overall.cases,
            "only_in_a": self.only_in[0], "only_in_b": self.only_in[1],
            "before": before, "after": after, "change": self.overall.change(), "interval": self.overall.interval(),
            "p": self.overall.p(), "level": LEVEL, "significant": self.is_significant(),
            "fixed": self.fixed, "broke": self.broke,
            "policies": policies.collect::<Value>(), "differences": self.differences,
        })
    }

    pub fn text(&self, screen: Screen) -> String {
        let mut page = Page::new(screen);
        for (letter, (id, title)) in ["A", "B"].iter().zip(&self.runs) {
            page.wrapped(0, &format!("{letter}: {id} · {title}"), plain().bold());
        }
        self.sections().iter().filter(|section| !section.is_empty()).for_each(|section| page.section(section));
        page.gap();
        let style = match self.is_significant() {
            true if self.is_worse() => plain().dark_red(),
            true => plain().dark_green(),
            false => plain(),
        };
        page.wrapped(0, &self.headline(), style.bold());
        let test = format!("a paired test by case, at the {} level", percent(LEVEL));
        page.wrapped(2, &format!("{} fixed, {} broke; {test}", self.fixed.len(), self.broke.len()), plain());
        let left_out = [
            (self.only_in[0], "only in A"),
            (self.only_in[1], "only in B"),
            (self.shared - self.overall.cases, "not scored in both"),
        ];
        let left_out: Vec<_> =
            left_out.iter().filter(|(n, _)| *n > 0).map(|(n, why)| format!("{} {why}", count(*n, "case"))).collect();
        if !left_out.is_empty() {
            page.wrapped(2, &format!("Left out: {}", left_out.join(", ")), plain());
        }
        page.text
    }

    fn sections(&self) -> [Section; 4] {
        let moved = |title, cases: &[Moved]| Section::List(list(title, cases.iter().map(Moved::line)));
        let policies = self.by_policy().into_iter().filter_map(|(id, test, p)| {
            let (before, after) = test.means()?;
            let figures = [test.cases.to_string(), percent(before), percent(after), points(after - before), p_text(p)];
            let remark = Cell::Text(if p < LEVEL { "more than noise".into() } else { String::new() });
            Some([Cell::Text(id.to_owned())].into_iter().chain(figures.map(number)).chain([remark]).collect())
        });
        let mut differences: Vec<_> = self.differences.iter().map(Difference::line).collect();
        if differences.is_empty() {
            differences.push("nothing that the runs record".into());
        }
        [
            moved("Broke", &self.broke),
            moved("Fixed", &self.fixed),
            Section::Table(table(&["Policy", "cases", "kept in A", "in B", "points", "p", ""], policies)),
            Section::List(list("What else differed", differences)),
        ]
    }
}

impl Moved {
    fn line(&self) -> String {
        let [before, after] = [self.before, self.after].map(|counts| format!("{}/{}", counts.passed, counts.scored()));
        let causes = self.causes.iter().cloned().collect::<Vec<_>>().join(", ");
        format!("{} {before} → {after} ({causes}): {}", self.case, clip(&self.title, 70))
    }
}

fn points(change: f64) -> String {
    if change.abs() < 1e-9 { "0".into() } else { format!("{:+.1}", change * 100.0).trim_end_matches(".0").into() }
}

fn p_text(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") }
}
