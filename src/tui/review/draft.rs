//! What the review screen shows and changes.

use anyhow::Result;

use crate::types::Review;

/// One thing to review, as named fields of text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    pub title: String,
    pub fields: Vec<Field>,
    pub review: Review,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub text: String,
    pub is_editable: bool,
}

impl Field {
    pub fn new(name: &str, text: &str, is_editable: bool) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), is_editable }
    }
}

/// Stores a decision on the draft at an index, and returns the draft as stored. On an error, nothing was stored.
pub type Save<'a> = &'a mut dyn FnMut(usize, Draft) -> Result<Draft>;
