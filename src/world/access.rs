//! Decides what a pack's SQL may do, and notes what each statement reads and writes.

use std::collections::BTreeSet;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::write_log::CAPTURE_FUNCTION;

/// What a statement reads and writes, through views and triggers too.
#[derive(Debug, Clone, Default)]
pub struct TableAccess {
    /// Table and column. A table that is read for its rows alone, as by `count(*)`, has an empty column.
    pub reads: BTreeSet<(String, String)>,
    pub writes: BTreeSet<String>,
    /// Table and column, for each that it sets in rows that exist.
    pub updates: BTreeSet<(String, String)>,
    /// The tables that it inserts into or deletes from.
    pub adds_or_removes: BTreeSet<String>,
    pub reads_messages: bool,
    pub reads_requests: bool,
    pub reads_calls: bool,
}

impl TableAccess {
    /// Each table that it reads or writes, perhaps more than once.
    pub fn tables(&self) -> impl Iterator<Item = &String> {
        self.reads.iter().map(|(table, _)| table).chain(&self.writes)
    }

    pub fn reads_table(&self, name: &str) -> bool {
        self.reads.iter().any(|(table, _)| table.eq_ignore_ascii_case(name))
    }

    /// Answers SQLite about one action of the statement that it is compiling. Only queries and changes to rows pass.
    pub(super) fn authorize(&mut self, context: AuthContext) -> Authorization {
        let is_our_trigger = context.accessor.is_some_and(|trigger| trigger.starts_with(CAPTURE_FUNCTION));
        if is_our_trigger {
            return Authorization::Allow;
        }
        if let AuthAction::Update { table_name, column_name } = context.action {
            self.updates.insert((table_name.to_owned(), column_name.to_owned()));
        }
        if let AuthAction::Insert { table_name } | AuthAction::Delete { table_name } = context.action {
            self.adds_or_removes.insert(table_name.to_owned());
        }
        match (context.action, context.database_name) {
            (AuthAction::Read { table_name: "requests", .. }, Some("rt")) => self.reads_requests = true,
            (AuthAction::Read { table_name: "calls", .. }, Some("rt")) => self.reads_calls = true,
            (AuthAction::Read { .. }, Some("rt")) => self.reads_messages = true,
            (AuthAction::Read { table_name, column_name }, _) => {
                self.reads.insert((table_name.to_owned(), column_name.to_owned()));
            }
            (
                AuthAction::Insert { table_name }
                | AuthAction::Update { table_name, .. }
                | AuthAction::Delete { table_name },
                Some("main"),
            ) => {
                // SQLite writes to its own tables while it sets up a function such as json_each.
                if !table_name.starts_with("sqlite_") {
                    self.writes.insert(table_name.to_owned());
                }
            }
            (AuthAction::Function { function_name: "load_extension" | CAPTURE_FUNCTION }, _) => {
                return Authorization::Deny;
            }
            (AuthAction::Select | AuthAction::Recursive | AuthAction::Function { .. }, _) => {}
            // Full-text tables ask for this as they open.
            (AuthAction::Pragma { pragma_name: "data_version", pragma_value: None }, _) => {}
            _ => return Authorization::Deny,
        }
        Authorization::Allow
    }
}
