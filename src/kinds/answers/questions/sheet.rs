//! Reads a sheet of questions. Every faulty row is reported at once, before any model is called.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use crate::data::{Sheet, SheetRow, without_formula_guard};
use crate::meaning;
use crate::setting::Setting;
use crate::text::{count, truncate};
use crate::types::{Review, TextCheck};

/// The usual names of a sheet's columns.
pub const HEADERS: [&str; 4] = ["question", "answer", "category", "check"];

// The names by which each column is known. The first that a sheet has is taken.
const QUESTION_NAMES: &[&str] = &["question", "query", "input", "q"];
const ANSWER_NAMES: &[&str] = &["answer", "expected answer", "expected", "reference", "ground truth", "a"];
const CATEGORY_NAMES: &[&str] = &["category", "categories"];
const CHECK_NAMES: &[&str] = &["check"];

const MAX_ERRORS_SHOWN: usize = 20;
const MAX_COLUMN_LIST_CHARS: usize = 200;

/// A question with its reference answer, and how a reply is compared with that.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    pub text: String,
    pub answer: String,
    pub category: String,
    pub check: TextCheck,
    pub rewordings: Vec<String>,
}

impl Question {
    /// The sheet's own wording, and then the rewordings.
    pub fn wordings(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.text).chain(&self.rewordings)
    }
}

/// The index of each column in a sheet of questions.
pub struct QuestionColumns {
    pub question: usize,
    pub answer: usize,
    pub category: Option<usize>,
    pub check: Option<usize>,
}

impl QuestionColumns {
    /// Finds the columns by their names. `path` is only for the error message.
    pub fn of(sheet: &Sheet, path: &Path) -> Result<Self> {
        Ok(Self {
            question: require_column(sheet, QUESTION_NAMES, path)?,
            answer: require_column(sheet, ANSWER_NAMES, path)?,
            category: find_column(sheet, CATEGORY_NAMES),
            check: find_column(sheet, CHECK_NAMES),
        })
    }
}

fn find_column(sheet: &Sheet, names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| sheet.column(name))
}

fn require_column(sheet: &Sheet, names: &[&str], path: &Path) -> Result<usize> {
    let Some(column) = find_column(sheet, names) else {
        bail!(
            "{} has no column `{}`, only: {}. Name the columns `question` and `answer`",
            path.display(),
            names[0],
            truncate(&sheet.columns.join(", "), MAX_COLUMN_LIST_CHARS)
        );
    };
    Ok(column)
}

/// The check that a row's cell names, or else `default`. It is an error if that check cannot be made against `answer`.
pub fn check_of(cell: &str, answer: &str, default: &TextCheck) -> Result<TextCheck> {
    let check = if cell.is_empty() { default.clone() } else { cell.parse().map_err(|why: String| anyhow!(why))? };
    // A row that has a pattern or a rubric of its own needs no reference answer.
    let needs_no_answer = !cell.is_empty()
        && matches!(check, TextCheck::Regex { pattern: Some(_) } | TextCheck::Critic { rubric: Some(_) });
    ensure!(!answer.is_empty() || needs_no_answer, "this row has no answer. Give one, or remove the row");
    meaning::validate(&check, answer)?;
    Ok(check)
}

/// The questions that have not been rejected and, if the sheet has a review column, how much of it has been reviewed.
pub fn read_questions(path: &Path, default: &TextCheck, has_critic: bool) -> Result<(Vec<Question>, Option<String>)> {
    let sheet = Sheet::read(path, &HEADERS)?;
    let columns = QuestionColumns::of(&sheet, path)?;
    let review_column = sheet.column(Review::COLUMN);
    let reviews: Vec<_> =
        sheet.rows.iter().map(|row| Review::of_cell(cell_text(row, review_column)).unwrap_or_default()).collect();

    let mut questions = Vec::new();
    let mut errors = Vec::new();
    for (row, review) in sheet.rows.iter().zip(&reviews) {
        if *review == Review::Rejected {
            continue;
        }
        match read_question(row, &columns, default, has_critic) {
            Ok(question) => questions.push(question),
            Err(error) => errors.push(format!("{}:{}: {error:#}", path.display(), row.line)),
        }
    }
    if !errors.is_empty() {
        bail!(list_errors(errors));
    }
    let why = if sheet.rows.is_empty() { "Add a row below the header" } else { "Every one was rejected" };
    ensure!(!questions.is_empty(), "{} has no question to ask. {why}", path.display());

    let review_tally = review_column.map(|_| Review::tally(reviews, "question"));
    Ok((questions, review_tally))
}

fn read_question(row: &SheetRow, columns: &QuestionColumns, default: &TextCheck, has_critic: bool) -> Result<Question> {
    let text = cell_text(row, Some(columns.question));
    ensure!(!text.is_empty(), "this row has no question. Give one, or remove the row");
    let answer = cell_text(row, Some(columns.answer));
    let check = check_of(cell_text(row, columns.check), answer, default)?;
    ensure!(
        has_critic || !matches!(check, TextCheck::Critic { .. }),
        "the check `critic` needs a critic. Name one with {} MODEL, or use `meaning`",
        Setting::Critic
    );
    Ok(Question {
        text: text.to_owned(),
        answer: answer.to_owned(),
        category: cell_text(row, columns.category).to_owned(),
        check,
        rewordings: Vec::new(),
    })
}

/// A cell's text, which is empty where the sheet has no such column.
fn cell_text(row: &SheetRow, column: Option<usize>) -> &str {
    match column.and_then(|column| row.cells.get(column)) {
        Some(cell) => without_formula_guard(cell),
        None => "",
    }
}

/// The first errors, one to a line, and how many more there are.
fn list_errors(mut errors: Vec<String>) -> String {
    if errors.len() > MAX_ERRORS_SHOWN {
        let hidden = errors.len() - MAX_ERRORS_SHOWN;
        errors.truncate(MAX_ERRORS_SHOWN);
        errors.push(format!("and {}", count(hidden, "more fault")));
    }
    errors.join("\n")
}
