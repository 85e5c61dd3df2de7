//! Grades a conversation against a pack.

pub mod changes;
pub mod policies;

use crate::grade::{Critic, Duties, Findings, Grading, TrialState};
use crate::kinds::events::check::{ChangesCheck, PoliciesCheck, RulesCheck};

pub struct RulesGrader;

impl crate::grade::FromCheck for RulesGrader {
    type Check = RulesCheck;

    fn from_check(_: RulesCheck) -> Self {
        Self
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for RulesGrader {
    fn needs_live_rules(&self) -> bool {
        true
    }

    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
        grading.played.judge_ending(grading.duties, grading.played.case.has_check::<ChangesCheck>(), findings)
    }
}

pub struct ChangesGrader;

impl crate::grade::FromCheck for ChangesGrader {
    type Check = ChangesCheck;

    fn from_check(_: ChangesCheck) -> Self {
        Self
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for ChangesGrader {
    fn is_cpu_bound(&self) -> bool {
        true
    }

    async fn grade(&self, grading: Grading<'_>, findings: &mut Findings) -> anyhow::Result<()> {
        changes::grade(grading.played, grading.duties, findings)
    }
}

pub struct PoliciesGrader;

impl crate::grade::FromCheck for PoliciesGrader {
    type Check = PoliciesCheck;

    fn from_check(_: PoliciesCheck) -> Self {
        Self
    }
}

#[async_trait::async_trait]
impl crate::grade::Grader for PoliciesGrader {
    async fn settle(
        &self,
        critic: Option<&Critic>,
        played: &TrialState<'_>,
        duties: &mut Duties,
        trial: u32,
        findings: &mut Findings,
    ) -> anyhow::Result<()> {
        policies::ask(critic, played, duties, trial, findings).await
    }

    async fn grade(&self, _: Grading<'_>, _: &mut Findings) -> anyhow::Result<()> {
        Ok(())
    }
}
