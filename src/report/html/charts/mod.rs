//! The geometry of the three charts, which the templates draw as SVG.

mod difficulty_curve;
mod policy_graph;
mod policy_pairs;
mod style;

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use crate::journal::Journal;
use crate::report::summary::Summary;
use difficulty_curve::DifficultyCurve;
use policy_graph::PolicyGraph;
use policy_pairs::PolicyPairs;
use style::FEW_POLICIES;

/// The charts that a run has something to put in.
#[derive(Serialize)]
pub struct Charts<'a> {
    has_many_policies: bool,
    graph: Option<PolicyGraph<'a>>,
    curve: Option<DifficultyCurve>,
    pairs: Option<PolicyPairs<'a>>,
}

impl<'a> Charts<'a> {
    pub fn new(journal: &Journal, summary: &'a Summary) -> Result<Self> {
        let mut most_broken_first: Vec<_> = summary.policies.iter().collect();
        most_broken_first.sort_by_key(|policy| Reverse((policy.tests.kept.failed(), policy.tests.kept.scored)));
        let tested: Vec<_> = most_broken_first.iter().copied().filter(|policy| policy.tests.kept.scored > 0).collect();
        let was_any_posed = summary.policies.iter().any(|policy| policy.tests.posed > 0);
        Ok(Self {
            has_many_policies: summary.policies.len() > FEW_POLICIES,
            graph: was_any_posed.then(|| PolicyGraph::new(summary, &most_broken_first)),
            curve: DifficultyCurve::new(&summary.difficulties),
            pairs: PolicyPairs::read(journal, summary, &tested)?,
        })
    }
}
