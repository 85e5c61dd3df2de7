//! Guesses what a tool does, and to which table, from its name and its arguments.

use serde_json::Value;

use super::columns::{argument_name, choices, snake_case, status_column};
use crate::data::{name_words, singular};
use crate::pack::Tool;
use crate::types::plain_text;
use crate::world::{Table, World};

const READING_VERBS: [&str; 10] = ["get", "list", "find", "search", "lookup", "look", "check", "fetch", "show", "view"];
const CREATING_VERBS: [&str; 7] = ["create", "add", "book", "place", "make", "new", "schedule"];
const DELETING_VERBS: [&str; 3] = ["delete", "remove", "cancel"];
const TRANSFER_WORDS: [&str; 4] = ["human", "escalate", "handoff", "handover"];

/// What a tool seems to do.
pub struct ToolGuess<'a> {
    pub table: &'a Table,
    pub action: Action,
    /// The arguments that stand for columns of the table.
    pub arguments: Vec<ColumnArgument>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Read,
    Create,
    /// It sets the columns that its arguments name, and perhaps the status too.
    Update(Option<StatusChange>),
    Delete,
}

/// The status that a tool's verb implies, such as "approved" for `approve_claim`.
#[derive(Debug, Clone, PartialEq)]
pub struct StatusChange {
    pub column: usize,
    pub value: Value,
}

pub struct ColumnArgument {
    pub name: String,
    /// An index into the table's columns.
    pub column: usize,
}

/// How well a table fits a tool. Each field counts for more than all those after it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TableFit {
    is_named_by_tool: bool,
    matched_arguments: usize,
    /// This makes `order_items` beat `orders`, for `get_order_item`.
    name_length: usize,
}

impl<'a> ToolGuess<'a> {
    /// The table is the one that the tool is named after, or else one whose key it takes.
    pub fn new(world: &'a World, tool: &Tool) -> Option<Self> {
        if is_transfer(&tool.name) {
            return None;
        }
        let singular_words: Vec<_> = name_words(&tool.name).iter().map(|word| singular(word)).collect();
        let padded_name = format!("_{}_", singular_words.join("_"));
        let guesses = world.schema.tables.iter().map(|table| Self::for_table(world, tool, table));
        guesses
            .filter(|guess| guess.fit(tool, &padded_name).is_named_by_tool || guess.has_key())
            .max_by_key(|guess| guess.fit(tool, &padded_name))
    }

    pub fn for_table(world: &World, tool: &Tool, table: &'a Table) -> Self {
        let mut arguments = Vec::new();
        for name in tool.arguments() {
            if let Some(column) = column_for_argument(table, name) {
                arguments.push(ColumnArgument { name: name.to_owned(), column });
            }
        }
        Self { table, action: guess_action(world, table, &verb(tool)), arguments }
    }

    /// `padded_name` is the tool's name in the singular, with `_` on both sides of each word.
    fn fit(&self, tool: &Tool, padded_name: &str) -> TableFit {
        let table_name = singular(&self.table.name);
        let arguments_fit = !self.arguments.is_empty() || tool.arguments().next().is_none();
        TableFit {
            is_named_by_tool: arguments_fit && padded_name.contains(&format!("_{table_name}_")),
            matched_arguments: self.arguments.len(),
            name_length: table_name.len(),
        }
    }

    /// Whether its arguments name one row.
    pub fn has_key(&self) -> bool {
        !self.table.key.is_empty() && self.table.key.iter().all(|&column| self.has_argument_for(column))
    }

    pub fn has_argument_for(&self, column: usize) -> bool {
        self.arguments.iter().any(|argument| argument.column == column)
    }

    pub fn is_key(&self, argument: &ColumnArgument) -> bool {
        self.table.key.contains(&argument.column)
    }
}

/// Whether a tool of this name hands the conversation to a person.
pub fn is_transfer(tool_name: &str) -> bool {
    name_words(tool_name).iter().any(|word| TRANSFER_WORDS.contains(&word.as_str()))
}

/// The first word of the tool's name.
pub fn verb(tool: &Tool) -> String {
    name_words(&tool.name).into_iter().next().unwrap_or_default()
}

/// The key's columns are tried first. `new_email` stands for `email`.
fn column_for_argument(table: &Table, argument: &str) -> Option<usize> {
    let snake = snake_case(argument);
    let wanted = snake.strip_prefix("new_").unwrap_or(&snake);
    let mut columns = table.key.iter().copied().chain(0..table.columns.len());
    columns.find(|&column| {
        let names = [argument_name(table, column), snake_case(&table.columns[column].name)];
        names.iter().any(|name| name == wanted || name == argument)
    })
}

fn guess_action(world: &World, table: &Table, verb: &str) -> Action {
    if READING_VERBS.contains(&verb) {
        return Action::Read;
    }
    if CREATING_VERBS.contains(&verb) {
        return Action::Create;
    }
    let status_change = status_change(world, table, verb);
    if status_change.is_none() && DELETING_VERBS.contains(&verb) {
        Action::Delete
    } else {
        Action::Update(status_change)
    }
}

fn status_change(world: &World, table: &Table, verb: &str) -> Option<StatusChange> {
    let column = status_column(table)?;
    // Without its last "e", "close" starts both "closed" and "closing".
    let start = verb.trim_end_matches('e');
    let known =
        choices(world, table, column).into_iter().find(|value| plain_text(value).to_lowercase().starts_with(start));
    let value = match known {
        Some(value) => value,
        None if verb == "cancel" => "cancelled".into(),
        None => return None,
    };
    Some(StatusChange { column, value })
}
