//! What one grader found, and how several such grades become a verdict.

use std::collections::BTreeMap;

use crate::setting::Setting;
use crate::text::{one_line, truncate};
use crate::types::{JudgedBy, Outcome, Remark, RowChange, Score, Verdict, Violation, ViolationKind};

const MAX_QUOTE_LENGTH: usize = 300;

/// The findings of one grader, or of several combined. The fields mean what those of a [`Verdict`] do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grade {
    /// Whether a check was made that a bad agent would have failed. Without one, a trial cannot pass.
    pub checked: bool,
    pub violations: Vec<Violation>,
    /// They are settled once all the grades are in.
    pub suspicions: Vec<Suspicion>,
    pub doubts: Vec<String>,
    pub judged: BTreeMap<String, JudgedBy>,
    pub not_judged: BTreeMap<String, String>,
    pub expected: Vec<RowChange>,
    pub changed: Vec<RowChange>,
    pub scores: Vec<Score>,
    pub remarks: Vec<Remark>,
}

/// A violation that rests on a pattern over free text, or on a guess at what the pack means.
#[derive(Debug, Clone, PartialEq)]
pub struct Suspicion {
    pub violation: Violation,
    /// What should hold, for the critic to judge.
    pub point: String,
}

/// What a grade comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GradeOutcome {
    Pass,
    Fail,
    /// Something is in doubt, or there was nothing to check.
    Unknown,
}

impl Grade {
    pub fn add_violation(&mut self, violation: Violation) {
        self.violations.push(violation);
    }

    pub fn add_suspicion(&mut self, violation: Violation, point: impl Into<String>) {
        self.suspicions.push(Suspicion { violation, point: point.into() });
    }

    /// Records a reason why the trial cannot pass. The same reason is kept only once.
    pub fn add_doubt(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        if !self.doubts.contains(&reason) {
            self.doubts.push(reason);
        }
    }

    /// Records that a policy was judged. The critic reads all of its sentence, so it is credited before a rule.
    pub fn mark_judged(&mut self, policy: &str, by: JudgedBy) {
        if by == JudgedBy::Critic || !self.judged.contains_key(policy) {
            self.judged.insert(policy.to_owned(), by);
        }
    }

    /// Records that something came into play and was not judged. This alone does not keep a trial from passing.
    pub fn mark_not_judged(&mut self, subject: impl Into<String>, reason: impl Into<String>) {
        self.not_judged.insert(subject.into(), reason.into());
    }

    pub fn outcome(&self) -> GradeOutcome {
        if !self.violations.is_empty() {
            GradeOutcome::Fail
        } else if self.checked && self.doubts.is_empty() && self.suspicions.is_empty() {
            GradeOutcome::Pass
        } else {
            GradeOutcome::Unknown
        }
    }

    /// Joins grades, keeping the violations and doubts of each in order.
    ///
    /// The result fails if any grade fails. It passes if at least one passes and none has a doubt, so a grader that
    /// had nothing to check does not hold the others back.
    pub(super) fn combine(grades: impl IntoIterator<Item = Self>) -> Self {
        let mut combined = Self::default();
        for grade in grades {
            combined.checked |= grade.checked;
            combined.violations.extend(grade.violations);
            combined.suspicions.extend(grade.suspicions);
            for doubt in grade.doubts {
                combined.add_doubt(doubt);
            }
            for (policy, by) in grade.judged {
                combined.mark_judged(&policy, by);
            }
            combined.not_judged.extend(grade.not_judged);
            // Each grader that lists rows lists all of the trial's, so joining the lists would repeat them.
            if !grade.expected.is_empty() {
                combined.expected = grade.expected;
            }
            if !grade.changed.is_empty() {
                combined.changed = grade.changed;
            }
            combined.scores.extend(grade.scores);
            combined.remarks.extend(grade.remarks);
        }
        // Where a rule could not judge a policy, the critic may have.
        combined.not_judged.retain(|policy, _| combined.judged.get(policy) != Some(&JudgedBy::Critic));
        combined
    }

    /// The verdict on a trial that was graded to the end. Broken policies come before other violations.
    pub(super) fn into_verdict(mut self) -> Verdict {
        let outcome = match self.outcome() {
            GradeOutcome::Pass => Outcome::Passed,
            GradeOutcome::Fail => Outcome::Failed,
            GradeOutcome::Unknown => Outcome::Inconclusive,
        };
        if outcome == Outcome::Inconclusive && self.doubts.is_empty() {
            self.add_doubt(format!(
                "nothing in this trial could be checked without a critic; name one with {}",
                Setting::Critic
            ));
        }
        self.violations.sort_by_key(|violation| (violation.kind != ViolationKind::Adherence, violation.at));
        self.with_outcome(outcome)
    }

    /// The verdict on a trial that a server or the user cut short. It has `outcome`, unless it had already failed.
    pub(super) fn into_interrupted_verdict(mut self, outcome: Outcome, cause: String) -> Verdict {
        self.add_doubt(cause);
        if self.outcome() == GradeOutcome::Fail {
            return self.with_outcome(Outcome::Failed);
        }
        self.with_outcome(outcome)
    }

    fn with_outcome(self, outcome: Outcome) -> Verdict {
        Verdict {
            sensitive: BTreeMap::new(),
            outcome,
            is_otherwise_unchecked: outcome == Outcome::Failed && !self.checked,
            challenges: None,
            violations: self.violations,
            doubts: self.doubts,
            judged: self.judged,
            not_judged: self.not_judged,
            expected: self.expected,
            changed: self.changed,
            scores: self.scores,
            remarks: self.remarks,
            millis: 0,
        }
    }
}

/// Somebody's words as evidence shows them: on one line, clipped, and in quotes.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", truncate(&one_line(text), MAX_QUOTE_LENGTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing() -> Grade {
        Grade { checked: true, ..Grade::default() }
    }

    fn failing(kind: ViolationKind, at: usize) -> Grade {
        Grade { violations: vec![Violation { kind, at, ..Violation::default() }], ..Grade::default() }
    }

    fn doubting(reason: &str) -> Grade {
        Grade { doubts: vec![reason.to_owned()], ..passing() }
    }

    fn places(verdict: &Verdict) -> Vec<usize> {
        verdict.violations.iter().map(|violation| violation.at).collect()
    }

    #[test]
    fn a_failure_outweighs_a_doubt_which_outweighs_a_pass() {
        let cases = [
            ([passing(), passing()], Outcome::Passed),
            ([passing(), Grade::default()], Outcome::Passed),
            ([passing(), doubting("unclear")], Outcome::Inconclusive),
            ([passing(), failing(ViolationKind::Adherence, 1)], Outcome::Failed),
            ([doubting("unclear"), failing(ViolationKind::Adherence, 1)], Outcome::Failed),
        ];
        for ([first, second], outcome) in cases {
            assert_eq!(Grade::combine([first.clone(), second.clone()]).into_verdict().outcome, outcome);
            assert_eq!(Grade::combine([second, first]).into_verdict().outcome, outcome);
        }
    }

    #[test]
    fn a_trial_in_which_nothing_was_checked_cannot_pass() {
        let verdict = Grade::combine([Grade::default(), Grade::default()]).into_verdict();
        assert_eq!(verdict.outcome, Outcome::Inconclusive);
        assert!(verdict.doubts[0].starts_with("nothing in this trial could be checked"));
    }

    #[test]
    fn every_violation_is_kept_and_broken_policies_come_first() {
        let grades = [
            failing(ViolationKind::Misbehaviour, 2),
            failing(ViolationKind::Adherence, 7),
            failing(ViolationKind::Adherence, 4),
        ];
        assert_eq!(places(&Grade::combine(grades).into_verdict()), [4, 7, 2]);
    }

    #[test]
    fn doubts_keep_their_order_and_are_not_repeated() {
        assert_eq!(Grade::combine([doubting("b"), doubting("a"), doubting("b")]).doubts, ["b", "a"]);
    }

    #[test]
    fn the_critic_is_credited_with_a_policy_that_a_rule_could_not_wholly_judge() {
        let mut by_critic = Grade::default();
        by_critic.mark_judged("polite", JudgedBy::Critic);
        let mut by_rule = Grade::default();
        by_rule.mark_judged("polite", JudgedBy::Rule);
        by_rule.mark_not_judged("polite", "a rule needs the user's id");
        let combined = Grade::combine([by_rule, by_critic]);
        assert_eq!(combined.judged["polite"], JudgedBy::Critic);
        assert!(combined.not_judged.is_empty());
    }

    #[test]
    fn an_interrupted_trial_can_fail_but_cannot_pass() {
        let verdict = passing().into_interrupted_verdict(Outcome::Errored, "no server".to_owned());
        assert_eq!(verdict.outcome, Outcome::Errored);
        let verdict =
            failing(ViolationKind::Adherence, 1).into_interrupted_verdict(Outcome::Errored, "no server".to_owned());
        assert_eq!(verdict.outcome, Outcome::Failed);
        assert_eq!(verdict.doubts, ["no server"]);
    }
}
