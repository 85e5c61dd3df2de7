//! Makes a case for each row of a table of facts.

use std::collections::{BTreeSet, HashSet};

use super::table::{FactTable, MAX_CATEGORIES, Record};
use crate::kinds::answers::check::{AnswerCheck, ExpectedField};
use crate::kinds::answers::single_turn::{CaseIds, single_turn_case, title_from};
use crate::text::{unused_name, words};
use crate::types::{Case, CaseMeta};

/// A column that the agent is asked to report.
struct ReportedColumn<'a> {
    index: usize,
    name: &'a str,
    tag: &'a str,
    /// Its distinct values where it has few, and otherwise none.
    categories: BTreeSet<&'a str>,
}

impl<'a> ReportedColumn<'a> {
    fn new(table: &'a FactTable, index: usize, tag: &'a str) -> Self {
        let mut categories = table.distinct_values(index);
        if categories.len() > MAX_CATEGORIES {
            categories.clear();
        }
        Self { index, name: &table.columns[index], tag, categories }
    }

    fn expected_for(&self, record: &Record) -> ExpectedField {
        let value = record.cells[self.index].clone();
        let others = match value.as_deref() {
            Some(own) => self.categories.iter().copied().filter(|other| *other != own).map(str::to_owned).collect(),
            None => Vec::new(),
        };
        ExpectedField { column: self.name.to_owned(), tag: self.tag.to_owned(), value, others }
    }
}

impl FactTable {
    /// A case for each row, in order, which asks for the columns with the `chosen` indexes.
    pub fn cases(&self, chosen: &[usize]) -> Vec<Case> {
        let tags = tags(chosen.iter().map(|index| self.columns[*index].as_str()));
        let columns: Vec<_> =
            chosen.iter().zip(&tags).map(|(index, tag)| ReportedColumn::new(self, *index, tag)).collect();
        let empty_tags: Vec<_> = tags.iter().map(|tag| format!("<{tag}></{tag}>")).collect();
        let request = format!(include_str!("request.md"), tags = empty_tags.join("\n"));

        let mut case_ids = CaseIds::default();
        let mut cases = Vec::with_capacity(self.records.len());
        for record in &self.records {
            let values = record.cells.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ");
            let id = case_ids.next("fact", &format!("{values}\0{}", tags.join(" ")));
            let meta = CaseMeta { id, title: title_from(&values), ..CaseMeta::default() };
            let message = format!("{}\n\n{}", self.context_of(record), request.trim_end());
            let fields = columns.iter().map(|column| column.expected_for(record)).collect();
            let mut case = single_turn_case(meta, message, AnswerCheck::Fields(fields));
            // The context is all that the agent should go by, and a pack's database lacks a synthetic row.
            case.tools = Some(Vec::new());
            cases.push(case);
        }
        cases
    }
}

/// Each column's name as a tag, such that no two differ only in case or separators.
fn tags<'a>(columns: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut tags = Vec::new();
    for column in columns {
        let tag = unused_name(&tag_name(column), '_', |candidate| !taken.insert(words(candidate).collect::<String>()));
        tags.push(tag);
    }
    tags
}

/// A column's name with only the characters that a tag may have.
fn tag_name(column: &str) -> String {
    let parts: Vec<_> =
        column.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).filter(|part| !part.is_empty()).collect();
    let name = parts.join("_");
    if words(&name).next().is_some() { name } else { "field".to_owned() }
}

#[cfg(test)]
#[test]
fn tags_are_plain_and_distinct() {
    assert_eq!(tags(["Net pay ($)", "net_pay", "#", "a<b>"].into_iter()), ["Net_pay", "net_pay_2", "field", "a_b"]);
}
