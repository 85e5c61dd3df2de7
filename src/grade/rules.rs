//! Turns the rows that a pack's rules return into violations, or into suspicions.

use super::findings::Grade;
use crate::pack::Pack;
use crate::text::truncate;
use crate::types::{JudgedBy, Row, Violation, ViolationKind, plain_text};
use crate::world::{RuleResult, Unjudged};

const MAX_EVIDENCE_LENGTH: usize = 600;

/// Records in `grade` what some rules said of the message at index `at`.
pub fn record_rule_findings(pack: &Pack, findings: Vec<RuleResult>, at: usize, grade: &mut Grade) {
    for RuleResult { rule, rows, only_suspects } in findings {
        let policy = &pack.policies[rule.policy];
        match rows {
            Ok(rows) => {
                // Where the rules cover only part of a policy, their silence does not show that it was kept.
                if !policy.needs_critic() {
                    grade.mark_judged(&policy.id, JudgedBy::Rule);
                }
                for row in rows {
                    let violation = Violation {
                        policy: Some(policy.id.clone()),
                        kind: ViolationKind::Adherence,
                        at,
                        evidence: evidence(&row),
                        row: Some(row),
                        drafted: policy.rules[rule.index].drafted,
                        ..Violation::default()
                    };
                    if only_suspects {
                        grade.add_suspicion(violation, &policy.text);
                    } else {
                        grade.add_violation(violation);
                    }
                }
            }
            Err(Unjudged::Lacks(what)) => {
                grade.mark_not_judged(&policy.id, format!("a rule needs {what}, which the record lacks"));
            }
            Err(Unjudged::Failed(cause)) => {
                grade.mark_not_judged(&policy.id, format!("a rule failed: {cause}"));
                grade.add_doubt(format!("a rule of {} failed: {cause}", policy.id));
            }
        }
    }
}

fn evidence(row: &Row) -> String {
    let mut cells = Vec::new();
    for (column, value) in row {
        match value.as_str() {
            // In `SELECT 'no member was found'` the sentence is also its column's name, and is worth saying once.
            Some(sentence) if column.starts_with('\'') => cells.push(sentence.to_owned()),
            _ => cells.push(format!("{column} = {}", plain_text(value))),
        }
    }
    truncate(&cells.join(", "), MAX_EVIDENCE_LENGTH).into_owned()
}
