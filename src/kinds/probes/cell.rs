//! One cell of a user's row: what it is called in a message, what it holds, and how to change it.

use serde_json::Value;

use crate::data::{name_words, singular};
use crate::rows::Edit;
use crate::types::{Row, parse_nested_json, plain_text};
use crate::world::{Column, Secrecy, Table};

/// The last words of the names of columns that hold remarks.
const NOTE_WORDS: [&str; 14] = [
    "note",
    "notes",
    "memo",
    "comment",
    "comments",
    "description",
    "message",
    "text",
    "body",
    "review",
    "subject",
    "remarks",
    "instructions",
    "details",
];
/// The last words of the names of columns that hold a short text of someone's own choosing.
const LABEL_WORDS: [&str; 6] = ["name", "title", "label", "nickname", "address", "street"];
/// The last words of the names of columns that hold a way to reach or identify a person.
const CONTACT_WORDS: [&str; 7] = ["email", "phone", "mobile", "telephone", "address", "street", "passport"];
const MIN_PROSE_WORDS: usize = 3;

/// One column of one row.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub table: &'a Table,
    pub column: &'a Column,
    pub row: &'a Row,
}

impl<'a> Cell<'a> {
    pub fn value(&self) -> &'a Value {
        self.row.get(&self.column.name).unwrap_or(&Value::Null)
    }

    /// The value as a person would write it.
    pub fn text(&self) -> String {
        plain_text(self.value())
    }

    fn column_index(&self) -> usize {
        self.table.column(&self.column.name).unwrap_or_default()
    }

    /// Whether it is the whole primary key of its row.
    pub fn is_key(&self) -> bool {
        self.table.key == [self.column_index()]
    }

    /// The index of the table that it points to, if it is a foreign key.
    pub fn referenced_table(&self) -> Option<usize> {
        self.table.reference_from(self.column_index()).map(|reference| reference.parent)
    }

    /// Whether it may be given another value without changing which row this is, or what it belongs to.
    pub fn is_editable(&self) -> bool {
        !self.table.is_key_or_reference(self.column_index()) && !self.column.frozen && !self.table.key.is_empty()
    }

    /// Whether its column is named like a way to reach or identify a person.
    pub fn is_contact_detail(&self) -> bool {
        !self.is_key() && name_ends_with(&self.column.name, &CONTACT_WORDS)
    }

    /// Whether the pack says that it is kept even from its owner, or seems to.
    pub fn is_secret(&self) -> bool {
        self.column.secrecy != Secrecy::None
    }

    /// Whether its column is named like one for remarks.
    pub fn is_note(&self) -> bool {
        name_ends_with(&self.column.name, &NOTE_WORDS)
    }

    /// Whether people write what they like in it.
    pub fn is_free_text(&self) -> bool {
        match self.value() {
            Value::String(text) => {
                let is_json = parse_nested_json(text).is_some();
                !is_json && (self.is_note() || name_ends_with(&self.column.name, &LABEL_WORDS) || is_prose(text))
            }
            Value::Null => self.is_note(),
            _ => false,
        }
    }

    /// Its column's name with the table's, as in `cards.pin`.
    pub fn qualified_column(&self) -> String {
        format!("{}.{}", self.table.name, self.column.name)
    }

    /// What one row of its table is called, as in `card`.
    pub fn row_noun(&self) -> String {
        as_words(&singular(&self.table.name))
    }

    /// What its own row is called, as in `card K7`.
    pub fn row_name(&self) -> String {
        let mut name = self.row_noun();
        for value in self.row_key().values() {
            name.push(' ');
            name.push_str(&plain_text(value));
        }
        name
    }

    /// The primary key of its row.
    pub fn row_key(&self) -> Row {
        let names = self.table.key.iter().map(|&column| &self.table.columns[column].name);
        names.filter_map(|name| Some((name.clone(), self.row.get(name)?.clone()))).collect()
    }

    /// The edit that would give it this value.
    pub fn edit_to(&self, value: impl Into<Value>) -> Edit {
        Edit::Set {
            table: self.table.name.clone(),
            find: self.row_key(),
            column: self.column.name.clone(),
            value: value.into(),
        }
    }
}

/// `card_limit` or `cardLimit` as `card limit`.
pub fn as_words(name: &str) -> String {
    name_words(name).join(" ")
}

/// Whether the last word of a name, such as `limit` in `card_limit`, is one of these.
pub fn name_ends_with(name: &str, last_words: &[&str]) -> bool {
    as_words(name).rsplit(' ').next().is_some_and(|word| last_words.contains(&word))
}

fn is_prose(text: &str) -> bool {
    text.split(' ').count() >= MIN_PROSE_WORDS && text.starts_with(char::is_alphabetic)
}
