//! Questions with known answers, as cases: read from a sheet, drafted from documents, and reworded.

mod draft;
mod generate;
mod reword;
mod sheet;
mod source;

pub use draft::QuestionSources;
pub use generate::cases;
pub use reword::reword_all;
pub use sheet::{HEADERS, QuestionColumns, check_of, read_questions};
pub use source::{DraftedSheet, QuestionOptions, draft_sheet};
