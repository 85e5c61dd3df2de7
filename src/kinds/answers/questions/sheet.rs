//! Reads a sheet of questions. Every fault is found before anything is spent.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::Question;
use crate::data::{Sheet, SheetRow, unguarded};
use crate::meaning;
use crate::text::{clip, count};
use crate::types::Review;
use crate::types::TextCheck;

pub const HEADERS: [&str; 4] = ["question", "answer", "category", "check"];
const FAULTS_SHOWN: usize = 20;

/// Where a sheet keeps each thing.
pub struct Columns {
    pub question: usize,
    pub answer: usize,
    pub category: Option<usize>,
    pub check: Option<usize>,
}

impl Columns {
    pub fn of(sheet: &Sheet, path: &Path) -> Result<Self> {
        let any = |names: &[&str]| names.iter().find_map(|name| sheet.column(name));
        let needed = |names: &[&str]| {
            any(names).ok_or_else(|| {
                let (file, has) = (path.display(), sheet.columns.join(", "));
                anyhow!(
                    "{file} has no column `{}`, only: {}. Name the columns `question` and `answer`",
                    names[0],
                    clip(&has, 200)
                )
            })
        };
        Ok(Self {
            question: needed(&["question", "query", "input", "q"])?,
            answer: needed(&["answer", "expected answer", "expected", "reference", "ground truth", "a"])?,
            category: any(&["category", "categories"]),
            check: any(&["check"]),
        })
    }
}

/// The check that a row's cell names, or else `default`, if it can be made against `answer`.
pub fn check_of(cell: &str, answer: &str, default: &TextCheck) -> Result<TextCheck> {
    let check = if cell.is_empty() { default.clone() } else { cell.parse().map_err(|why: String| anyhow!(why))? };
    let stands_alone = matches!(check, TextCheck::Regex { pattern: Some(_) } | TextCheck::Critic { rubric: Some(_) });
    ensure!(
        !answer.is_empty() || stands_alone && !cell.is_empty(),
        "this row has no answer. Give one, or remove the row"
    );
    meaning::validate(&check, answer)?;
    Ok(check)
}

/// The questions that have not been rejected and, if the sheet is one for review, how much of it has been.
pub fn read_questions(path: &Path, default: &TextCheck, has_critic: bool) -> Result<(Vec<Question>, Option<String>)> {
    let sheet = Sheet::read(path, &HEADERS)?;
    let (columns, reviewed) = (Columns::of(&sheet, path)?, sheet.column(Review::COLUMN));
    let cell = |row: &SheetRow, at: Option<usize>| {
        at.and_then(|at| row.cells.get(at)).map_or("", |cell| unguarded(cell)).to_owned()
    };
    let review = |row: &SheetRow| Review::of_cell(&cell(row, reviewed)).unwrap_or_default();
    let read = |row: &SheetRow| {
        let (text, answer) = (cell(row, Some(columns.question)), cell(row, Some(columns.answer)));
        ensure!(!text.is_empty(), "this row has no question. Give one, or remove the row");
        let check = check_of(&cell(row, columns.check), &answer, default)?;
        ensure!(
            has_critic || !matches!(check, TextCheck::Critic { .. }),
            "the check `critic` needs a critic. Name one with --critic MODEL, or use `meaning`"
        );
        Ok(Question { text, answer, category: cell(row, columns.category), check, rewordings: Vec::new() })
    };
    let (mut questions, mut faults) = (Vec::new(), Vec::new());
    for row in sheet.rows.iter().filter(|row| review(row) != Review::Rejected) {
        match read(row) {
            Ok(question) => questions.push(question),
            Err(fault) => faults.push(format!("{}:{}: {fault:#}", path.display(), row.line)),
        }
    }
    if !faults.is_empty() {
        let more = faults.split_off(faults.len().min(FAULTS_SHOWN));
        faults.extend((!more.is_empty()).then(|| format!("and {}", count(more.len(), "more fault"))));
        bail!(faults.join("\n"));
    }
    let why = if sheet.rows.is_empty() { "Add a row below the header" } else { "Every one was rejected" };
    ensure!(!questions.is_empty(), "{} has no question to ask. {why}", path.display());
    Ok((questions, reviewed.map(|_| Review::tally(sheet.rows.iter().map(review), "question"))))
}
