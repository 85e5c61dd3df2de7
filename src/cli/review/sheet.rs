//! The rows of a sheet of questions, or of a set of contexts. A decision goes in the column `review`.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::Drafts;
use crate::data::{Sheet, SheetFile, unguarded};
use crate::kinds::answers::facts::{CONTEXT, saved_columns};
use crate::kinds::answers::questions::{Columns, HEADERS, check_of};
use crate::text::clip;
use crate::tui::review::{Draft, Field};
use crate::types::Review;
use crate::types::TextCheck;

pub struct Rows {
    file: SheetFile,
    /// Each row as it is in the file.
    drafts: Vec<Draft>,
    review_column: String,
    /// The names of the question's, the answer's and the check's columns. None for a set of contexts.
    questions: Option<[String; 3]>,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Self> {
        let sheet = Sheet::read(path, &[&HEADERS[..], &[CONTEXT, Review::COLUMN]].concat())?;
        let name = |at: Option<usize>| at.map(|at| sheet.columns[at].clone());
        let (editable, questions) = match (Columns::of(&sheet, path), saved_columns(&sheet)) {
            (Ok(Columns { question, answer, category, check }), _) => {
                let names = [Some(question), Some(answer), check].map(|at| name(at).unwrap_or_default());
                ([question, answer].into_iter().chain(category).chain(check).collect(), Some(names))
            }
            (_, Some((context, _))) => (vec![context], None),
            (Err(error), None) => {
                bail!("{error}. To review a table's contexts, write them with `redtape facts TABLE --save FILE`")
            }
        };
        let reviewed = sheet.column(Review::COLUMN);
        let rest = (0..sheet.columns.len()).filter(|at| !editable.contains(at) && Some(*at) != reviewed);
        let shown: Vec<_> = editable.iter().copied().chain(rest).collect();
        let mut drafts = Vec::new();
        for row in &sheet.rows {
            let cell = reviewed.map_or("", |at| &row.cells[at]);
            let Some(review) = Review::of_cell(cell) else {
                bail!(
                    "{}:{}: `{}` is not pending, accepted, edited or rejected. Mend it, or rename the column `review`",
                    path.display(),
                    row.line,
                    clip(cell, 40)
                );
            };
            let field = |at: &usize| Field::new(&sheet.columns[*at], unguarded(&row.cells[*at]), editable.contains(at));
            drafts.push(Draft {
                title: format!("line {}", row.line),
                fields: shown.iter().map(field).collect(),
                review,
            });
        }
        let review_column = name(reviewed).unwrap_or_else(|| Review::COLUMN.to_owned());
        Ok(Self { file: SheetFile::open(path, &sheet)?, drafts, review_column, questions })
    }

    /// Refuses what could not be run.
    fn check(&self, draft: &Draft) -> Result<()> {
        let text =
            |name: &String| draft.fields.iter().find(|field| field.name == *name).map_or("", |field| field.text.trim());
        let Some([question, answer, check]) = &self.questions else { return Ok(()) };
        ensure!(!text(question).is_empty(), "the question is empty. Write one, or reject the row");
        check_of(text(check), text(answer), &TextCheck::Meaning).map(drop)
    }
}

impl Drafts for Rows {
    fn noun(&self) -> &'static str {
        if self.questions.is_some() { "question" } else { "context" }
    }

    fn all(&self) -> Result<Vec<Draft>> {
        Ok(self.drafts.clone())
    }

    fn save(&mut self, index: usize, draft: Draft) -> Result<Draft> {
        if matches!(draft.review, Review::Accepted | Review::Edited) {
            self.check(&draft)?;
        }
        let mut grid = self.file.grid.clone();
        for field in draft.fields.iter().filter(|field| !self.drafts[index].fields.contains(field)) {
            grid.set(index, &field.name, field.text.trim());
        }
        grid.set(index, &self.review_column, draft.review.name());
        self.file.save(grid)?;
        self.drafts[index] = draft.clone();
        Ok(draft)
    }

    fn notes(&self) -> Vec<String> {
        let note = |copy: &Path| format!("Only the table was written back. The file as it was is {}.", copy.display());
        self.file.copy.as_deref().map(note).into_iter().collect()
    }
}
