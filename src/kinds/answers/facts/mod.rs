//! Rows of a table, as cases: the agent reads a context that tells the row, and reports each field in a tag.

mod context;
mod source;
mod synthetic;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::questions::{Ids, single_turn};
use crate::data::{Grid, Sheet, quote, unguarded};
use crate::kinds::answers::check::{AnswerCheck, ExpectedField};
use crate::llm::Author;
use crate::text::{clip, count, nearest, one_line, unused, words};
use crate::types::Review;
use crate::types::{Case, CaseMeta, Row, plain};
use crate::world::{Bound, World};
use context::Teller;

pub use source::{FactOptions, FactSet};

/// The column of a saved set that holds each row's context.
pub const CONTEXT: &str = "context";
const MAX_ROWS: usize = 1_000_000;
/// A column with no more distinct values than this is one of categories.
const FEW_VALUES: usize = 20;

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub columns: Vec<String>,
    pub records: Vec<Record>,
    /// How much has been reviewed, where the contexts were written ahead of the run.
    pub reviewed: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    /// One for each column. None is a blank.
    pub cells: Vec<Option<String>>,
    pub context: Option<String>,
}

/// A cell as a person would write it.
fn cell(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        other => unguarded(plain(other).trim()).to_owned(),
    };
    Some(text).filter(|text| !text.is_empty())
}

/// Where a sheet has its contexts and their reviews, if it is a saved set.
pub fn saved_columns(sheet: &Sheet) -> Option<(usize, usize)> {
    let (context, review) = (sheet.column(CONTEXT)?, sheet.column(Review::COLUMN)?);
    sheet.rows.iter().all(|row| Review::of_cell(&row.cells[review]).is_some()).then_some((context, review))
}

impl Table {
    fn of_rows(name: &str, columns: Vec<String>, rows: &[Row]) -> Result<Self> {
        ensure!(!rows.is_empty(), "{name} has no rows. Add some below the header");
        ensure!(rows.len() <= MAX_ROWS, "{name} has over {MAX_ROWS} rows. Use a part of it");
        let record =
            |row: &Row| Record { cells: columns.iter().map(|column| cell(row.get(column)?)).collect(), context: None };
        Ok(Self { records: rows.iter().map(record).collect(), columns, reviewed: None })
    }

    /// A plain table, or a saved set without the rows that were rejected.
    pub fn read(path: &Path, fields: &[String]) -> Result<Self> {
        let (name, fields) = (path.display().to_string(), fields.iter().map(String::as_str).collect::<Vec<_>>());
        let sheet = Sheet::read(path, &fields)?;
        let Some((context, review)) = saved_columns(&sheet) else {
            return Self::of_rows(&name, sheet.columns.clone(), &sheet.typed_rows());
        };
        let own = sheet.columns.iter().enumerate().filter(|(at, _)| ![context, review].contains(at));
        let whole = Self::of_rows(&name, own.map(|(_, column)| column.clone()).collect(), &sheet.typed_rows())?;
        let (teller, mut records, mut reviews) = (Teller::new(&whole), Vec::new(), Vec::new());
        for (row, record) in sheet.rows.iter().zip(&whole.records) {
            let (told, review) =
                (unguarded(&row.cells[context]), Review::of_cell(&row.cells[review]).unwrap_or_default());
            // A person may tell a fact in words that code would miss.
            if review == Review::Pending
                && !told.is_empty()
                && let Some(flaw) = teller.flaw(record, told)
            {
                bail!("{name}:{}: the context {flaw}. Mend it, or accept it in `redtape review {name}`", row.line);
            }
            let context = Some(told.to_owned()).filter(|told| !told.is_empty());
            records.extend((review != Review::Rejected).then(|| Record { cells: record.cells.clone(), context }));
            reviews.push(review);
        }
        ensure!(!records.is_empty(), "{name} has no row to test. Every one was rejected");
        Ok(Self { columns: whole.columns, records, reviewed: Some(Review::tally(reviews, "context")) })
    }

    /// A table or a view. With no name, the only table.
    pub fn of_database(world: &World, name: Option<&str>) -> Result<Self> {
        let known = world.schema.tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>();
        let name = match (name, known.as_slice()) {
            (Some(name), _) | (None, &[name]) => name,
            (None, _) => bail!("say which table, with --table: {}", known.join(", ")),
        };
        let rows =
            world.with(&[], |db| db.query(&format!("SELECT * FROM {}", quote(name)), Bound::default(), MAX_ROWS + 1));
        let rows =
            rows.with_context(|| format!("cannot read the table `{name}`; the tables are {}", known.join(", ")))?;
        Self::of_rows(name, rows.first().into_iter().flat_map(|row| row.keys().cloned()).collect(), &rows)
    }

    /// The places of the columns with these names; of all, with none.
    pub fn choose(&self, names: &[String]) -> Result<Vec<usize>> {
        let find = |name: &str| {
            let exact = self.columns.iter().position(|column| column == name);
            exact.or_else(|| self.columns.iter().position(|column| words(column).eq(words(name)))).ok_or_else(|| {
                let meant = nearest(name, self.columns.iter().map(String::as_str)).unwrap_or_default();
                anyhow!("there is no column `{name}`. Did you mean `{meant}`? They are: {}", self.columns.join(", "))
            })
        };
        let mut chosen = names.iter().map(|name| find(name.trim())).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        chosen.retain(|at| seen.insert(*at));
        Ok(if chosen.is_empty() { (0..self.columns.len()).collect() } else { chosen })
    }

    /// A column's distinct values.
    fn values(&self, column: usize) -> BTreeSet<&str> {
        self.records.iter().filter_map(|record| record.cells[column].as_deref()).collect()
    }

    /// Has the author write each context that is lacking, and says how that went.
    pub async fn narrate(&mut self, author: &Author) -> Result<Option<String>> {
        let teller = Teller::new(self);
        let lacking = self.records.iter().filter(|record| record.context.is_none());
        let told = author.all(lacking.map(|record| teller.narrate(author, record))).await?;
        let (asked, written) = (told.len(), told.iter().flatten().count());
        let lacking = self.records.iter_mut().filter(|record| record.context.is_none());
        lacking.zip(told).for_each(|(record, context)| record.context = context);
        let rejected =
            format!(" The other {} failed the check against the row, and use the template.", asked - written);
        let rest = if written < asked { rejected.as_str() } else { "" };
        Ok((asked > 0).then(|| format!("The author wrote {} of {asked}.{rest}", count(written, "context"))))
    }

    fn context(&self, record: &Record) -> String {
        record.context.clone().unwrap_or_else(|| context::template(&self.columns, record))
    }

    /// The rows with their contexts, for review.
    pub fn save(&self, mut grid: Grid, path: &Path) -> Result<()> {
        let is_ours =
            |column: &&String| [CONTEXT, Review::COLUMN].contains(&column.to_lowercase().trim_end_matches('s'));
        if let Some(column) = self.columns.iter().find(is_ours) {
            bail!("a saved set needs the column name `{column}` for itself. Rename the table's");
        }
        for record in &self.records {
            let cells = record.cells.iter().map(|cell| cell.as_deref().unwrap_or_default());
            let context = self.context(record);
            let ours = [(CONTEXT, context.as_str()), (Review::COLUMN, Review::Pending.name())];
            grid.push(self.columns.iter().map(String::as_str).zip(cells).chain(ours));
        }
        grid.write_new(path)
    }

    /// One for each row, in order.
    pub fn cases(&self, chosen: &[usize]) -> Vec<Case> {
        let tags = tags(chosen.iter().map(|at| self.columns[*at].as_str()));
        let few = |at: &usize| Some(self.values(*at)).filter(|values| values.len() <= FEW_VALUES).unwrap_or_default();
        let categories: Vec<_> = chosen.iter().map(few).collect();
        let slots: Vec<_> = tags.iter().map(|tag| format!("<{tag}></{tag}>")).collect();
        let request = format!(include_str!("request.md"), tags = slots.join("\n"));
        let mut ids = Ids::default();
        let case = |record: &Record| {
            let field = |((at, tag), values): ((&usize, &String), &BTreeSet<&str>)| {
                let value = record.cells[*at].clone();
                let is_other = |other: &&&str| value.as_deref().is_some_and(|own| own != **other);
                let others = values.iter().filter(is_other).map(|other| (*other).to_owned()).collect();
                ExpectedField { column: self.columns[*at].clone(), tag: tag.clone(), value, others }
            };
            let fields = chosen.iter().zip(&tags).zip(&categories).map(field).collect();
            let values = record.cells.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ");
            let id = ids.next("fact", &format!("{values}\0{}", tags.join(" ")));
            let meta = CaseMeta { id, title: clip(&one_line(&values), 120).into_owned(), ..CaseMeta::default() };
            let message = format!("{}\n\n{}", self.context(record), request.trim_end());
            // The context is all that the agent should go by, and a pack's database lacks a synthetic row.
            Case { tools: Some(Vec::new()), ..single_turn(meta, message, AnswerCheck::Fields(fields)) }
        };
        self.records.iter().map(case).collect()
    }
}

/// Each column's name as a tag, such that no two differ only in case or separators.
fn tags<'a>(columns: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = HashSet::new();
    let tag = |column: &str| {
        let parts = column.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).filter(|part| !part.is_empty());
        let name = Some(parts.collect::<Vec<_>>().join("_")).filter(|name| words(name).next().is_some());
        let name = name.unwrap_or_else(|| "field".to_owned());
        unused(&name, '_', |form| !taken.insert(words(form).collect::<String>()))
    };
    columns.map(tag).collect()
}

#[cfg(test)]
#[test]
fn tags_are_plain_and_distinct() {
    assert_eq!(tags(["Net pay ($)", "net_pay", "#", "a<b>"].into_iter()), ["Net_pay", "net_pay_2", "field", "a_b"]);
}
