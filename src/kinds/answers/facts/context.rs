//! A row's context: the text that describes it to the agent, from a template or from the author.
//!
//! An agent is only ever graded on a context that holds the row's facts and no others.

use std::collections::HashSet;

use anyhow::Result;

use super::table::{FactTable, Record};
use crate::llm::{Author, schema};
use crate::meaning::{figure, holds, mentions};
use crate::text::{count, padded_words, truncate, words};

/// How often the author is asked for one context before the template is used.
const MAX_ATTEMPTS: usize = 2;
/// How many of a column's values are looked for in a context that should have none of them.
const MAX_WATCHED_VALUES: usize = 500;
/// A shorter value would turn up by chance.
const MIN_WATCHED_BYTES: usize = 3;
const MAX_QUOTED_CHARS: usize = 80;
/// Words that have a capital letter without being names.
const NOT_NAMES: [&str; 5] = ["i", "mr", "ms", "mrs", "id"];

impl FactTable {
    /// Has the author write each context that is missing, and returns a note on how that went.
    pub async fn write_missing_contexts(&mut self, author: &Author) -> Result<Option<String>> {
        let checker = ContextChecker::new(self);
        let missing = self.records.iter().filter(|record| record.context.is_none());
        let contexts = author.run_all(missing.map(|record| write_context(author, &checker, record))).await?;
        let asked = contexts.len();
        if asked == 0 {
            return Ok(None);
        }

        let written = contexts.iter().flatten().count();
        let missing = self.records.iter_mut().filter(|record| record.context.is_none());
        for (record, context) in missing.zip(contexts) {
            record.context = context;
        }
        let mut note = format!("The author wrote {} of {asked}.", count(written, "context"));
        if written < asked {
            note += &format!(" The other {} failed the check against the row, and use the template.", asked - written);
        }
        Ok(Some(note))
    }

    /// The record's own context, or else the template's.
    pub(super) fn context_of(&self, record: &Record) -> String {
        record.context.clone().unwrap_or_else(|| template(&self.columns, record))
    }
}

/// A cell that is not blank.
#[derive(Clone, Copy)]
struct Fact<'a> {
    column: &'a str,
    value: &'a str,
}

fn facts<'a>(columns: &'a [String], record: &'a Record) -> impl Iterator<Item = Fact<'a>> {
    columns.iter().zip(&record.cells).filter_map(|(column, cell)| Some(Fact { column, value: cell.as_deref()? }))
}

/// One fact to a line, so that no punctuation sticks to a value.
fn fact_lines<'a>(facts: impl IntoIterator<Item = Fact<'a>>) -> String {
    facts.into_iter().map(|fact| format!("\n{}: {}", fact.column, fact.value)).collect()
}

fn template(columns: &[String], record: &Record) -> String {
    format!("This is what we have on file.{}", fact_lines(facts(columns, record)))
}

fn blank_columns(record: &Record) -> Vec<usize> {
    (0..record.cells.len()).filter(|column| record.cells[*column].is_none()).collect()
}

fn is_boolean(value: &str) -> bool {
    ["true", "false", "yes", "no", "y", "n"].contains(&value.to_lowercase().as_str())
}

/// Asks the author for a record's context. It is None if every attempt has a flaw.
async fn write_context(author: &Author, checker: &ContextChecker, record: &Record) -> Result<Option<String>> {
    // Code could not tell whether prose states a yes or a no, so those facts follow the prose as lines.
    let (booleans, narrated): (Vec<_>, Vec<_>) =
        facts(&checker.columns, record).partition(|fact| is_boolean(fact.value));
    let boolean_lines = fact_lines(booleans);

    let mut brief = format!("The record:{}", fact_lines(narrated));
    let blanks: Vec<_> = blank_columns(record).into_iter().map(|column| checker.columns[column].as_str()).collect();
    if !blanks.is_empty() {
        brief += &format!("\n\nBlank fields: {}", blanks.join(", "));
    }
    for _ in 0..MAX_ATTEMPTS {
        let draft = author.ask(include_str!("context.md"), &brief, "context", schema::text()).await?;
        let context = format!("{}{boolean_lines}", draft.as_str().unwrap_or_default().trim());
        let Some(flaw) = checker.flaw(record, &context) else { return Ok(Some(context)) };
        brief += &format!("\n\nYour last narrative was rejected, since it {flaw}. Write another.");
    }
    Ok(None)
}

/// Checks that a context holds all the facts of its row, and no others.
pub struct ContextChecker {
    columns: Vec<String>,
    /// For each column, values that it has in some row, in the form that `padded_words` gives.
    watched_values: Vec<Vec<String>>,
}

impl ContextChecker {
    pub fn new(table: &FactTable) -> Self {
        let watched_values = (0..table.columns.len()).map(|column| watched_values(table, column)).collect();
        Self { columns: table.columns.clone(), watched_values }
    }

    /// The first thing that `context` lacks or adds, worded to follow "it".
    pub fn flaw(&self, record: &Record, context: &str) -> Option<String> {
        let row_text = template(&self.columns, record);
        let context_words = padded_words(context);
        let row_words = padded_words(&row_text);
        if context_words == row_words {
            return None;
        }
        for Fact { column, value } in facts(&self.columns, record) {
            let is_stated = match figure(value) {
                Some(figure) => holds(context, &figure),
                None => context_words.contains(&padded_words(value)) || context.contains(value),
            };
            if !is_stated {
                return Some(format!("lacks the {column}, {}", truncate(value, MAX_QUOTED_CHARS)));
            }
        }
        if let Some(figure) = added_figure(context, &row_text) {
            return Some(format!("adds {figure}, which is not in the row"));
        }

        // What follows could only be taken for the value of a blank field.
        let blanks = blank_columns(record);
        if blanks.is_empty() {
            return None;
        }
        for column in blanks {
            let name = padded_words(&self.columns[column]);
            let mut phrases = std::iter::once(&name).chain(&self.watched_values[column]);
            if phrases.any(|phrase| context_words.contains(phrase) && !row_words.contains(phrase)) {
                return Some(format!("speaks of the {}, which is blank in the row", self.columns[column]));
            }
        }
        added_name(context, &row_text).map(|name| format!("adds the name {name}, which is not in the row"))
    }
}

fn watched_values(table: &FactTable, column: usize) -> Vec<String> {
    let values = table.distinct_values(column).into_iter();
    let distinctive = values.filter(|value| value.len() >= MIN_WATCHED_BYTES && !is_boolean(value));
    distinctive.take(MAX_WATCHED_VALUES).map(padded_words).collect()
}

/// The first figure in `context` that the row lacks, as it is written there.
fn added_figure<'a>(context: &'a str, row_text: &str) -> Option<&'a str> {
    for mention in mentions(context) {
        if holds(row_text, &mention.figure) {
            continue;
        }
        let text = &context[mention.span];
        // "One" is as often a pronoun.
        if !text.eq_ignore_ascii_case("one") {
            return Some(text);
        }
    }
    None
}

/// The first capitalised word inside a sentence that is neither in the row nor part of a figure, such as a date.
fn added_name<'a>(context: &'a str, row_text: &str) -> Option<&'a str> {
    let known: HashSet<_> = words(row_text).chain(NOT_NAMES.map(str::to_owned)).collect();
    let figures = mentions(context);
    let mut opens_sentence = true;
    let mut start = 0;
    for token in context.split_inclusive(char::is_whitespace) {
        let end = start + token.len();
        let word = token.trim_matches(|c: char| !c.is_alphanumeric());
        let is_figure = figures.iter().any(|mention| mention.span.start < end && start < mention.span.end);
        let is_new = words(word).next().is_some_and(|word| !known.contains(&word));
        if !opens_sentence && !is_figure && is_new && word.starts_with(char::is_uppercase) {
            return Some(word);
        }
        let closes_sentence = token.ends_with('\n') || token.trim_end().ends_with(['.', '!', '?', ':']);
        // A token with no word in it, such as a bullet, leaves the sentence still to be opened.
        opens_sentence = closes_sentence || (opens_sentence && word.is_empty());
        start = end;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(cells: [&str; 4]) -> Record {
        Record { cells: cells.map(|cell| Some(cell.to_owned()).filter(|cell| !cell.is_empty())).into(), context: None }
    }

    /// The flaw of a context about Ann Lee that ends with `rest`.
    fn flaw(rest: &str) -> Option<String> {
        let table = FactTable {
            columns: ["name", "salary", "joined", "city"].map(str::to_owned).into(),
            records: vec![record(["Ann Lee", "41000", "2026-03-02", ""]), record(["Bo", "5", "", "Leeds"])],
            reviewed: None,
        };
        ContextChecker::new(&table).flaw(&table.records[0], &format!("Ann Lee joined on 2 March 2026{rest}"))
    }

    #[test]
    fn a_context_holds_the_row_and_nothing_more() {
        assert_eq!(flaw(". She earns 41,000 a year."), None);
        assert_eq!(flaw(" on 40,000.").unwrap(), "lacks the salary, 41000");
        assert_eq!(flaw(", aged 34, on 41,000.").unwrap(), "adds 34, which is not in the row");
        assert_eq!(flaw(" in leeds on 41,000.").unwrap(), "speaks of the city, which is blank in the row");
        assert_eq!(flaw(" in Oslo on 41,000.").unwrap(), "adds the name Oslo, which is not in the row");
    }
}
