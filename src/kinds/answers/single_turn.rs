//! What the cases of questions and of facts share: one message from the user, an id and a title.

use std::collections::HashMap;

use super::check::AnswerCheck;
use crate::text::{fingerprint, one_line, truncate};
use crate::types::{Case, CaseMeta, Check, Plan, PlanStep};

const MAX_TITLE_CHARS: usize = 120;

/// Gives each case an id that outlasts a change of its place in the sheet, its check or the documents.
#[derive(Default)]
pub struct CaseIds {
    times_used: HashMap<String, usize>,
}

impl CaseIds {
    /// An id made from `content`. Where the same content comes again, a number is added.
    pub fn next(&mut self, prefix: &str, content: &str) -> String {
        let id = format!("{prefix}-{}", fingerprint(content));
        let times_used = self.times_used.entry(id.clone()).or_default();
        *times_used += 1;
        if *times_used == 1 { id } else { format!("{id}-{times_used}") }
    }
}

/// The start of `text` on one line, for a case's title.
pub fn title_from(text: &str) -> String {
    truncate(&one_line(text), MAX_TITLE_CHARS).into_owned()
}

/// A case in which the user says one thing, word for word.
pub fn single_turn_case(meta: CaseMeta, message: String, check: AnswerCheck) -> Case {
    let plan = Plan { steps: vec![PlanStep::Say(message)], ..Plan::default() };
    Case { meta, plan, checks: vec![Check::new(check)], ..Case::default() }
}
