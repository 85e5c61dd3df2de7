//! Runs the statements about rows. One that cannot be translated is left out, with a note.

use anyhow::{Context, Result, bail, ensure};

use super::expression::Translator;
use super::loader::DumpLoader;
use super::nodes::{Cursor, Node, column_names, split_at_commas};
use super::store::quoted_list;
use super::table::Rule;
use crate::data::split::Statement;
use crate::data::sqlite::quote;
use crate::text::{nearest_name, truncate};

const MAX_CAUSE_CHARS: usize = 100;

impl DumpLoader<'_> {
    pub fn run_on_rows(&mut self, statement: &Statement) -> Result<()> {
        let nodes = self.parse(statement)?;
        let mut cursor = Cursor::new(&nodes);
        if cursor.next_is("insert|replace") {
            self.insert(cursor)
        } else if cursor.eat("copy") {
            self.copy_rows(cursor, statement.rows)
        } else if cursor.eat("truncate") {
            cursor.eat("table");
            split_at_commas(cursor.rest()).try_for_each(|item| self.change_rows(Cursor::new(item), &nodes))
        } else {
            cursor.take();
            cursor.eat("low_priority|ignore");
            cursor.eat("from");
            self.change_rows(cursor, &nodes)
        }
    }

    /// The table that comes next. None, with a note, if it is one that was dropped or that the server itself provides.
    pub fn table_for_rows(&mut self, cursor: &mut Cursor) -> Result<Option<usize>> {
        cursor.eat("only");
        let name = cursor.table_name()?;
        let found = self.catalogue.find(&name);
        if found.is_none() {
            if name.is_in_default_schema() && !self.was_dropped(&name.table) {
                let names = self.catalogue.own_tables().map(|table| table.name.table.as_str());
                let hint = nearest_name(&name.table, names).map(|near| format!(" (the nearest is {near})"));
                bail!("no such table: {}. Create it first, or fix the name{}", name.table, hint.unwrap_or_default());
            }
            self.note(format_args!("this was not run, since the table {} is not here", name.table));
        }
        Ok(found)
    }

    pub fn note_not_run(&mut self, error: &anyhow::Error) -> Result<()> {
        let cause = error.root_cause().to_string();
        let cause = truncate(cause.split(". ").next().unwrap_or_default(), MAX_CAUSE_CHARS).into_owned();
        self.note(format_args!("this could not be run ({cause}), so the rows differ from the server's"));
        Ok(())
    }

    /// Runs an `UPDATE`, a `DELETE` or a `TRUNCATE`. `cursor` is at the table's name.
    fn change_rows(&mut self, mut cursor: Cursor, whole: &[Node]) -> Result<()> {
        let Some(table) = self.table_for_rows(&mut cursor)?.filter(|&table| self.has_rows(table)) else {
            return Ok(());
        };
        let is_update = whole[0].is("update");
        let sql = if whole[0].is("truncate") {
            self.change_sql(table, Cursor::new(&[]), whole)
        } else {
            self.change_sql(table, cursor, whole)
        };
        match sql.and_then(|sql| self.execute(&sql)) {
            Ok(changed) if changed > 0 && !is_update && self.has_cascade_from(table) => {
                self.note("the rows that refer to those which this deletes were left as they are");
                Ok(())
            }
            Ok(_) => Ok(()),
            Err(error) => self.note_not_run(&error),
        }
    }

    fn change_sql(&self, table: usize, mut cursor: Cursor, whole: &[Node]) -> Result<String> {
        ensure!(self.catalogue.tables[table].parent.is_none(), "its rows are among its parent's");
        let translator = self.translator(whole);
        let mut target = quote(&self.catalogue.sqlite_name(table));
        cursor.eat("as");
        if !cursor.rest().is_empty() && !cursor.next_is("set|where|using|returning") {
            target += &format!(" AS {}", quote(cursor.name()?));
        }
        let start = if whole[0].is("update") {
            ensure!(cursor.eat("set"), "it joins tables before SET");
            format!(
                "UPDATE {target} SET {}",
                self.assignments(table, cursor.until("from|where|returning"), &translator)?
            )
        } else {
            format!("DELETE FROM {target}")
        };
        // What is left reads as the end of a query.
        let joins_others = cursor.eat("using");
        let from = joins_others.then(|| Node::keyword("FROM"));
        let query: Vec<Node> = [Node::keyword("SELECT"), Node::keyword("NULL")]
            .into_iter()
            .chain(from)
            .chain(cursor.until("returning").iter().cloned())
            .collect();
        let query = translator.query(&query)?;
        Ok(if joins_others {
            format!("{start} WHERE EXISTS ({query})")
        } else {
            start + query.split_once("NULL").map_or("", |(_, ending)| ending)
        })
    }

    fn assignments(&self, table: usize, nodes: &[Node], translator: &Translator) -> Result<String> {
        let table = &self.catalogue.tables[table];
        let mut written = Vec::new();
        for mut assignment in split_at_commas(nodes).map(Cursor::new) {
            let column = &table.columns[table.expect_column(assignment.name()?)?];
            ensure!(assignment.eat("="), "`=` is missing");
            let value = translator.cast(translator.expression(assignment.rest())?, column.data_type.kind)?;
            written.push(format!("{} = {}", quote(&column.name), value.text));
        }
        Ok(written.join(", "))
    }

    /// SQLite's form of an `ON CONFLICT` or an `ON DUPLICATE KEY`. None if `nodes` is empty.
    pub fn conflict_clause(&self, table: usize, nodes: &[Node]) -> Result<Option<String>> {
        let mut cursor = Cursor::new(nodes);
        if nodes.is_empty() {
            return Ok(None);
        } else if nodes.last().is_some_and(|last| last.is("nothing")) {
            return Ok(Some("ON CONFLICT DO NOTHING".to_owned()));
        }
        let columns = cursor.until("update").iter().find_map(|node| Cursor::new(std::slice::from_ref(node)).group());
        let target = columns.map(column_names).transpose()?.map(|names| format!("({})", quoted_list(&names)));
        cursor.take().context("UPDATE is missing")?;
        cursor.eat("set");
        let translator = self.translator_of(&self.catalogue.tables[table]);
        let mut clause = format!(
            "ON CONFLICT {} DO UPDATE SET {}",
            target.unwrap_or_default(),
            self.assignments(table, cursor.until("where"), &translator)?
        );
        if cursor.eat("where") {
            clause += &format!(" WHERE {}", translator.expression(cursor.rest())?.text);
        }
        Ok(Some(clause))
    }

    fn has_cascade_from(&self, table: usize) -> bool {
        let mut constraints = self.catalogue.own_tables().flat_map(|other| &other.constraints);
        constraints.any(|constraint| {
            matches!(&constraint.rule, Rule::Reference(reference) if reference.clauses.contains("DELETE") && self.catalogue.find(&reference.parent) == Some(table))
        })
    }
}
