//! Grades a trial by the pack's rules.

use anyhow::Result;
use async_trait::async_trait;

use crate::grade::{
    FinishedTrial, FromCheck, Grade, GradeError, Grader, Obligations, TrialState, record_rule_findings,
};
use crate::kinds::events::check::{ChangesCheck, RulesCheck};
use crate::world::{RuleContext, RuleResult, RuleTiming};

/// Runs the `owes` rules at the end. The rules on calls and replies are run by `TrialState` as the conversation goes.
pub struct RulesGrader;

impl FromCheck for RulesGrader {
    type Check = RulesCheck;

    fn from_check(_: RulesCheck) -> Self {
        Self
    }
}

#[async_trait]
impl Grader for RulesGrader {
    fn needs_live_rules(&self) -> bool {
        true
    }

    async fn grade(
        &self,
        trial: &FinishedTrial<'_>,
        obligations: &Obligations,
        grade: &mut Grade,
    ) -> Result<(), GradeError> {
        Ok(grade_ending(trial.played, obligations, grade)?)
    }
}

fn grade_ending(played: &TrialState, obligations: &Obligations, grade: &mut Grade) -> Result<()> {
    // An agent that does nothing breaks few rules, so where something was asked of it, keeping them is not enough.
    let expects_changes = played.case.has_check::<ChangesCheck>();
    if played.world.rules().iter().any(|rule| rule.moment == RuleTiming::End) {
        // The rules see only the requests that the agent had a fair chance at.
        let heard = played.case.requests.as_ref().map(|requests| obligations.heard(requests));
        let messages = &played.messages;
        let scene = RuleContext { user: &played.case.user, requests: heard.as_deref(), messages, at: messages.len() };
        played.world.with(&played.state, |db| {
            let findings = db.run_rules_at(RuleTiming::End, scene)?;
            record_rule_findings(&played.world.pack, findings, played.last_agent_message(), grade);
            Ok(())
        })?;
        if obligations.owes_nothing {
            grade.violations.clear();
        }
        if expects_changes {
            grade.checked = would_catch_idle_agent(played, scene)?;
        }
    }
    if !expects_changes {
        grade.checked = played.met_a_rule() || !grade.judged.is_empty();
    }
    Ok(())
}

/// Whether an `owes` rule would be broken by an agent that said nothing and changed nothing.
fn would_catch_idle_agent(played: &TrialState, scene: RuleContext) -> Result<bool> {
    let silence = RuleContext { messages: &[], at: 0, ..scene };
    played.world.with(&played.start, |db| Ok(db.run_rules_at(RuleTiming::End, silence)?.iter().any(RuleResult::fires)))
}
