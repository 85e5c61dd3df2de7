//! The text that tells a row. An agent is only ever marked on a context that holds the row's facts and no others.

use std::collections::HashSet;

use anyhow::Result;

use super::{Record, Table};
use crate::llm::Author;
use crate::llm::schema;
use crate::meaning::{figure, holds, mentions};
use crate::text::{clip, spaced, words};

/// How many of a column's values are looked for in a context that should have none of them.
const VALUES_WATCHED: usize = 500;

fn facts<'a>(columns: &'a [String], record: &'a Record) -> impl Iterator<Item = (&'a str, &'a str)> {
    columns.iter().zip(&record.cells).filter_map(|(column, cell)| Some((column.as_str(), cell.as_deref()?)))
}

/// One fact to a line, so that no punctuation sticks to a value.
fn lines<'a>(facts: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    facts.map(|(column, value)| format!("\n{column}: {value}")).collect()
}

pub fn template(columns: &[String], record: &Record) -> String {
    format!("This is what we have on file.{}", lines(facts(columns, record)))
}

/// Code could not tell whether prose says these, so they follow it as lines.
fn is_flag(value: &str) -> bool {
    ["true", "false", "yes", "no", "y", "n"].contains(&value.to_lowercase().as_str())
}

pub struct Teller {
    columns: Vec<String>,
    /// For each column, values that it has in some row, spaced.
    values: Vec<Vec<String>>,
}

impl Teller {
    pub fn new(table: &Table) -> Self {
        let watched = |column| {
            let values = table.values(column).into_iter().filter(|value| value.len() > 2 && !is_flag(value));
            values.take(VALUES_WATCHED).map(spaced).collect()
        };
        Self { columns: table.columns.clone(), values: (0..table.columns.len()).map(watched).collect() }
    }

    /// None if the author twice gives a context with a flaw.
    pub async fn narrate(&self, author: &Author, record: &Record) -> Result<Option<String>> {
        let (flags, told): (Vec<_>, Vec<_>) = facts(&self.columns, record).partition(|(_, value)| is_flag(value));
        let blanks: Vec<_> = self.blanks(record).map(|at| self.columns[at].as_str()).collect();
        let mut brief = format!("The record:{}", lines(told.into_iter()));
        brief.extend((!blanks.is_empty()).then(|| format!("\n\nBlank fields: {}", blanks.join(", "))));
        for _ in 0..2 {
            let draft = author.ask(include_str!("context.md"), &brief, "context", schema::text()).await?;
            let context = draft.as_str().unwrap_or_default().trim().to_owned() + &lines(flags.iter().copied());
            match self.flaw(record, &context) {
                None => return Ok(Some(context)),
                Some(flaw) => {
                    brief += &format!("\n\nYour last narrative was rejected, since it {flaw}. Write another.")
                }
            }
        }
        Ok(None)
    }

    fn blanks<'a>(&self, record: &'a Record) -> impl Iterator<Item = usize> + 'a {
        record.cells.iter().enumerate().filter(|(_, cell)| cell.is_none()).map(|(at, _)| at)
    }

    /// The first thing that `context` lacks or adds, to follow "it".
    pub fn flaw(&self, record: &Record, context: &str) -> Option<String> {
        let (said, known) = (spaced(context), template(&self.columns, record));
        if said == spaced(&known) {
            return None;
        }
        for (column, value) in facts(&self.columns, record) {
            let is_held = match figure(value) {
                Some(figure) => holds(context, &figure),
                None => said.contains(&spaced(value)) || context.contains(value),
            };
            if !is_held {
                return Some(format!("lacks the {column}, {}", clip(value, 80)));
            }
        }
        // "One" is as often a pronoun.
        let mut stray = mentions(context).into_iter().filter(|mention| !holds(&known, &mention.figure));
        if let Some(text) =
            stray.find_map(|mention| Some(&context[mention.span]).filter(|text| !text.eq_ignore_ascii_case("one")))
        {
            return Some(format!("adds {text}, which is not in the row"));
        }
        let own = spaced(&known);
        let is_added = |phrase: &String| said.contains(phrase) && !own.contains(phrase);
        for at in self.blanks(record) {
            if is_added(&spaced(&self.columns[at])) || self.values[at].iter().any(is_added) {
                return Some(format!("speaks of the {}, which is blank in the row", self.columns[at]));
            }
        }
        self.blanks(record).next()?;
        new_name(context, &known).map(|name| format!("adds the name {name}, which is not in the row"))
    }
}

/// A capitalised word inside a sentence, that is neither in `known` nor part of a date.
fn new_name<'a>(context: &'a str, known: &str) -> Option<&'a str> {
    let known: HashSet<_> = words(known).chain(["i", "mr", "ms", "mrs", "id"].map(str::to_owned)).collect();
    let figures = mentions(context);
    let mut opens_sentence = true;
    let mut end = 0;
    context.split_inclusive(char::is_whitespace).find_map(|token| {
        let (start, word) = (end, token.trim_matches(|c: char| !c.is_alphanumeric()));
        end += token.len();
        let closes_sentence = token.ends_with('\n') || token.trim_end().ends_with(['.', '!', '?', ':']);
        let was_first = opens_sentence;
        opens_sentence = closes_sentence || was_first && word.is_empty();
        let is_figure = figures.iter().any(|mention| mention.span.start < end && start < mention.span.end);
        let is_new = words(word).next().is_some_and(|word| !known.contains(&word));
        (!was_first && !is_figure && is_new && word.starts_with(char::is_uppercase)).then_some(word)
    })
}

#[cfg(test)]
#[test]
fn a_context_holds_the_row_and_nothing_more() {
    let record = |cells: [&str; 4]| Record {
        cells: cells.map(|cell| Some(cell.to_owned()).filter(|cell| !cell.is_empty())).into(),
        context: None,
    };
    let table = Table {
        columns: ["name", "salary", "joined", "city"].map(str::to_owned).into(),
        records: vec![record(["Ann Lee", "41000", "2026-03-02", ""]), record(["Bo", "5", "", "Leeds"])],
        reviewed: None,
    };
    let flaw =
        |rest: &str| Teller::new(&table).flaw(&table.records[0], &format!("Ann Lee joined on 2 March 2026{rest}"));
    assert_eq!(flaw(". She earns 41,000 a year."), None);
    assert_eq!(flaw(" on 40,000.").unwrap(), "lacks the salary, 41000");
    assert_eq!(flaw(", aged 34, on 41,000.").unwrap(), "adds 34, which is not in the row");
    assert_eq!(flaw(" in leeds on 41,000.").unwrap(), "speaks of the city, which is blank in the row");
    assert_eq!(flaw(" in Oslo on 41,000.").unwrap(), "adds the name Oslo, which is not in the row");
}
