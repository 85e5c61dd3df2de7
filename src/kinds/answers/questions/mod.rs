//! Questions with known answers, as cases: read from a sheet, drafted from documents, reworded.

mod draft;
mod reword;
mod sheet;
mod source;

use std::collections::HashMap;

use crate::data::Index;
use crate::kinds::answers::check::{AnswerCheck, ExpectedAnswer};
use crate::text::{clip, fingerprint, one_line};
use crate::types::{Case, CaseMeta, Plan, Step, TextCheck};
use crate::types::{Check, Passage};

pub use draft::Sources;
pub use reword::reword_all;
pub use sheet::{Columns, HEADERS, check_of, read_questions};
pub use source::{DraftedSheet, QuestionOptions, draft_sheet};

/// How many passages a case carries, to find a failure's cause in.
const PASSAGES: usize = 8;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    pub text: String,
    pub answer: String,
    pub category: String,
    pub check: TextCheck,
    pub rewordings: Vec<String>,
}

/// Gives each case an id that outlasts a change of its place in the sheet, its check or the documents.
#[derive(Default)]
pub(super) struct Ids(HashMap<String, usize>);

impl Ids {
    pub fn next(&mut self, prefix: &str, content: &str) -> String {
        let id = format!("{prefix}-{}", fingerprint(content));
        let seen = self.0.entry(id.clone()).or_default();
        *seen += 1;
        if *seen == 1 { id } else { format!("{id}-{seen}") }
    }
}

/// A case for each wording, in the sheet's order.
pub fn cases(questions: &[Question], knowledge: Option<&[Passage]>) -> Vec<Case> {
    let (index, mut ids, mut cases) = (knowledge.map(Index::new), Ids::default(), Vec::new());
    let has_categories = questions.iter().any(|question| !question.category.is_empty());
    let has_rewordings = questions.iter().any(|question| !question.rewordings.is_empty());
    for question in questions {
        let wordings: Vec<_> = [&question.text].into_iter().chain(&question.rewordings).collect();
        let names: Vec<_> =
            wordings.iter().map(|text| ids.next("qa", &format!("{text}\0{}", question.answer))).collect();
        let query = format!("{} {}", question.text, question.answer);
        let expected = ExpectedAnswer {
            question: question.text.clone(),
            reference: question.answer.clone(),
            check: question.check.clone(),
            group: names.first().filter(|_| names.len() > 1).cloned(),
            knowledge: index.as_ref().map(|index| index.nearest(&query, PASSAGES).into_iter().cloned().collect()),
        };
        for (i, (text, id)) in wordings.into_iter().zip(names).enumerate() {
            let mut meta = CaseMeta { id, title: clip(&one_line(text), 120).into_owned(), ..CaseMeta::default() };
            let category = if question.category.is_empty() { "(none)" } else { &question.category };
            let wording = if i == 0 { "original" } else { "reworded" };
            meta.tags.extend(has_categories.then(|| ("category".to_owned(), category.to_owned())));
            meta.tags.extend(has_rewordings.then(|| ("wording".to_owned(), wording.to_owned())));
            cases.push(single_turn(meta, text.clone(), AnswerCheck::Question(expected.clone())));
        }
    }
    cases
}

/// The user says one thing, word for word.
pub(super) fn single_turn(meta: CaseMeta, message: String, check: AnswerCheck) -> Case {
    let plan = Plan { steps: vec![Step::Say(message)], ..Plan::default() };
    Case { meta, plan, checks: vec![Check::new(check)], ..Case::default() }
}
