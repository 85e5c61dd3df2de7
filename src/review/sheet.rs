//! The rows of a sheet of questions, or of a set of contexts. A decision goes in the column `review`.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::drafts::DraftFile;
use crate::data::{Sheet, SheetFile, without_formula_guard};
use crate::kinds::answers::facts::{CONTEXT_COLUMN, saved_columns};
use crate::kinds::answers::questions::{HEADERS, QuestionColumns, check_of};
use crate::setting::Setting;
use crate::text::truncate;
use crate::tui::review::{Draft, Field};
use crate::types::{Review, TextCheck};

const MAX_QUOTED_CHARACTERS: usize = 40;

pub struct DraftedRows {
    file: SheetFile,
    /// Each row as it is in the file.
    drafts: Vec<Draft>,
    review_column: String,
    /// None for a set of contexts.
    question_columns: Option<ColumnNames>,
}

/// The columns' names, as this sheet spells them.
struct ColumnNames {
    question: String,
    answer: String,
    /// Empty where the sheet has none.
    check: String,
}

impl DraftedRows {
    pub fn open(path: &Path) -> Result<Self> {
        let sheet = Sheet::read(path, &[&HEADERS[..], &[CONTEXT_COLUMN, Review::COLUMN]].concat())?;
        let mut question_columns = None;
        let editable: Vec<usize> = match QuestionColumns::of(&sheet, path) {
            Ok(QuestionColumns { question, answer, category, check }) => {
                question_columns = Some(ColumnNames {
                    question: sheet.columns[question].clone(),
                    answer: sheet.columns[answer].clone(),
                    check: check.map(|column| sheet.columns[column].clone()).unwrap_or_default(),
                });
                [Some(question), Some(answer), category, check].into_iter().flatten().collect()
            }
            Err(error) => match saved_columns(&sheet) {
                Some((context, _)) => vec![context],
                None => bail!(
                    "{error}. To review a table's contexts, write them with `redtape facts TABLE {} FILE`",
                    Setting::Save.flag()
                ),
            },
        };
        let drafts = read_drafts(&sheet, &editable, path)?;
        let review_column = sheet.column(Review::COLUMN).map_or(Review::COLUMN, |column| &sheet.columns[column]);
        Ok(Self {
            file: SheetFile::open(path, &sheet)?,
            drafts,
            review_column: review_column.to_owned(),
            question_columns,
        })
    }

    /// Refuses a question that could not be run.
    fn validate(&self, draft: &Draft) -> Result<()> {
        let Some(columns) = &self.question_columns else { return Ok(()) };
        ensure!(
            !field_text(draft, &columns.question).is_empty(),
            "the question is empty. Write one, or reject the row"
        );
        check_of(field_text(draft, &columns.check), field_text(draft, &columns.answer), &TextCheck::Meaning)?;
        Ok(())
    }
}

/// A draft for each row. The editable columns come first, and the decision's own is not shown.
fn read_drafts(sheet: &Sheet, editable: &[usize], path: &Path) -> Result<Vec<Draft>> {
    let review_column = sheet.column(Review::COLUMN);
    let mut shown = editable.to_vec();
    shown
        .extend((0..sheet.columns.len()).filter(|column| !editable.contains(column) && Some(*column) != review_column));
    let mut drafts = Vec::new();
    for row in &sheet.rows {
        let decision = review_column.map_or("", |column| &row.cells[column]);
        let Some(review) = Review::of_cell(decision) else {
            bail!(
                "{}:{}: `{}` is not pending, accepted, edited or rejected. Fix it, or rename the column `review`",
                path.display(),
                row.line,
                truncate(decision, MAX_QUOTED_CHARACTERS)
            );
        };
        let fields = shown
            .iter()
            .map(|&column| {
                Field::new(
                    &sheet.columns[column],
                    without_formula_guard(&row.cells[column]),
                    editable.contains(&column),
                )
            })
            .collect();
        drafts.push(Draft { title: format!("line {}", row.line), fields, review });
    }
    Ok(drafts)
}

fn field_text<'a>(draft: &'a Draft, name: &str) -> &'a str {
    draft.fields.iter().find(|field| field.name == name).map_or("", |field| field.text.trim())
}

impl DraftFile for DraftedRows {
    fn noun(&self) -> &'static str {
        if self.question_columns.is_some() { "question" } else { "context" }
    }

    fn drafts(&self) -> Result<Vec<Draft>> {
        Ok(self.drafts.clone())
    }

    fn save(&mut self, index: usize, draft: Draft) -> Result<Draft> {
        if matches!(draft.review, Review::Accepted | Review::Edited) {
            self.validate(&draft)?;
        }
        let mut grid = self.file.grid.clone();
        for edited in draft.fields.iter().filter(|field| !self.drafts[index].fields.contains(field)) {
            grid.set(index, &edited.name, edited.text.trim());
        }
        grid.set(index, &self.review_column, draft.review.name());
        self.file.save(grid)?;
        self.drafts[index] = draft.clone();
        Ok(draft)
    }

    fn notes(&self) -> Vec<String> {
        match &self.file.copy {
            Some(copy) => vec![format!("Only the table was written back. The file as it was is {}.", copy.display())],
            None => Vec::new(),
        }
    }
}
