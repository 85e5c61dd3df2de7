//! Makes the catalogue's tables and views in SQLite, without the expressions that it cannot run.

use anyhow::{Result, anyhow};
use rusqlite::types::Value as Cell;

use super::catalogue::{TypeDefinition, View};
use super::expression::Translator;
use super::loader::{DumpLoader, PlacedError, shown_list};
use super::nodes::{self, Node, column_names, split_at_commas};
use super::table::{Column, Reference, Rule, Stored, Table};
use super::types::Kind;
use super::values::{Loss, sql_literal};
use crate::data::scanner::{Dialect, TokenKind, tokens};
use crate::data::script::explain;
use crate::data::sqlite::{list_for_table, quote, text_literal};

impl<'a> DumpLoader<'a> {
    pub fn execute(&self, sql: &str) -> Result<usize> {
        self.db.execute(sql, []).map_err(|error| anyhow!(explain(self.db, &error)))
    }

    /// Whether the table that holds this one's rows has any.
    pub fn has_rows(&self, index: usize) -> bool {
        let Some(stored) = &self.catalogue.tables[self.catalogue.holder(index)].stored else { return false };
        self.db.prepare(&format!("SELECT 1 FROM {}", quote(&stored.name))).and_then(|mut rows| rows.exists([]))
            == Ok(true)
    }

    /// A translator for the expressions of one table.
    pub fn translator_of<'t>(&'t self, table: &'t Table) -> Translator<'t> {
        Translator::new(&self.session, &self.catalogue, table.columns.iter().collect())
    }

    /// Brings SQLite's tables up to date with the catalogue.
    pub fn store_tables(&mut self) -> Result<()> {
        // All the old ones make way first, since two tables may have swapped names.
        let mut to_make = Vec::new();
        for index in 0..self.catalogue.tables.len() {
            let table = &mut self.catalogue.tables[index];
            let is_wanted = !table.is_removed && table.parent.is_none();
            if is_wanted && !table.is_outdated {
                continue;
            }
            let old = table.stored.take().map(|stored| self.set_aside(index, &stored.name)).transpose()?;
            match old {
                _ if is_wanted => to_make.push((index, old)),
                Some(old) => drop(self.execute(&format!("DROP TABLE {old}"))?),
                None => {}
            }
        }
        for (index, old) in to_make {
            let place = self.catalogue.tables[index].place;
            self.store_table(index, old).map_err(|error| PlacedError(format!("{place}: {error:#}")))?;
        }
        Ok(())
    }

    /// Frees a table's name and those of its indexes. Returns its new name, quoted.
    fn set_aside(&self, index: usize, name: &str) -> Result<String> {
        for own in list_for_table(self.db, "SELECT name FROM pragma_index_list(?) WHERE origin = 'c'", name)? {
            self.execute(&format!("DROP INDEX {}", quote(&own)))?;
        }
        let aside = quote(&format!("table {index} before it changed"));
        self.execute(&format!("ALTER TABLE {} RENAME TO {aside}", quote(name)))?;
        Ok(aside)
    }

    fn store_table(&mut self, index: usize, old: Option<String>) -> Result<()> {
        let name = self.catalogue.sqlite_name(index);
        let table = &self.catalogue.tables[index];
        let mut writer = TableWriter { loader: self, table, name: &name, dropped: Vec::new(), plain: Vec::new() };
        self.execute(&writer.create_table())?;
        writer.create_indexes();
        let TableWriter { dropped, plain, .. } = writer;
        let table = &mut self.catalogue.tables[index];
        for column in table.columns.iter_mut().filter(|column| plain.contains(&column.name)) {
            column.formula = None;
        }
        table.is_outdated = false;
        table.dropped.extend(plain.iter().map(|column| format!("the formula of {column}")));
        table.stored = Some(Stored { name, dropped });
        if let Some(old) = old {
            self.copy_over(index, &old)?;
            self.execute(&format!("DROP TABLE {old}"))?;
        }
        for column in &mut self.catalogue.tables[index].columns {
            column.source = Some(quote(&column.name));
        }
        Ok(())
    }

    /// Copies a table's rows from its older form. A new column takes its default.
    fn copy_over(&mut self, index: usize, old: &str) -> Result<()> {
        let columns = self.catalogue.tables[index].columns.iter().enumerate();
        let (positions, sources): (Vec<usize>, Vec<String>) =
            columns.filter_map(|(position, column)| Some((position, self.source_of(column)?))).unzip();
        if positions.is_empty() {
            return Ok(());
        }
        let rows = self.select_all(&format!("SELECT {} FROM {old}", sources.join(", ")))?;
        self.insert_selected(index, &positions, rows, "")
    }

    fn source_of(&self, column: &Column) -> Option<String> {
        // MySQL fills a new column that needs a value with an empty one.
        let needs_filling =
            self.session.is_mysql() && column.not_null && column.default.is_none() && column.first_serial.is_none();
        let kind = column.data_type.kind;
        let empty = column
            .data_type
            .values
            .first()
            .map_or(if kind.is_number() || kind == Kind::Boolean { "0" } else { "" }, String::as_str);
        column.source.clone().or(needs_filling.then(|| text_literal(empty)))
    }

    pub fn select_all(&self, query: &str) -> Result<Vec<Vec<Cell>>> {
        let mut select = self.db.prepare(query).map_err(|error| anyhow!(explain(self.db, &error)))?;
        let width = select.column_count();
        Ok(select.query_map([], |row| (0..width).map(|column| row.get(column)).collect())?.collect::<Result<_, _>>()?)
    }

    pub fn store_views(&mut self) {
        let mut waiting = std::mem::take(&mut self.catalogue.views);
        // A view that was replaced may rest on a later one.
        loop {
            let before = waiting.len();
            waiting.retain(|view| self.store_view(view).is_err());
            if waiting.len() == before {
                break;
            }
        }
        for view in waiting {
            self.note_dropped("view", &view.name);
        }
    }

    fn store_view(&self, view: &View) -> Result<()> {
        let query = self.translator(&view.query).query(&view.query)?;
        // SQLite would create a view that cannot run.
        self.db.prepare(&query)?;
        let columns =
            if view.columns.is_empty() { String::new() } else { format!(" ({})", quoted_list(&view.columns)) };
        self.execute(&format!("CREATE VIEW {}{columns} AS {query}", quote(&view.name))).map(drop)
    }

    /// What was dropped from each table, and which tables are not there under their own names.
    pub fn notes_on_tables(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let tables = &self.catalogue.tables;
        for (index, table) in tables.iter().enumerate() {
            let Some(stored) = &table.stored else { continue };
            let dropped = [&table.dropped[..], &stored.dropped].concat();
            if !dropped.is_empty() {
                notes.push(format!("{}: dropped from {}: {}", table.place, stored.name, dropped.join("; ")));
            }
            if stored.name != table.name.table {
                notes.push(format!(
                    "{}: this table is named {}, since another schema has its name",
                    table.place, stored.name
                ));
            }
            let held = (0..tables.len()).filter(|&other| other != index && self.catalogue.holder(other) == index);
            let children: Vec<String> = held.map(|child| tables[child].name.table.clone()).collect();
            if !children.is_empty() {
                notes.push(format!("{}: {} holds the rows of {}", table.place, stored.name, shown_list(&children)));
            }
        }
        notes
    }

    /// Names the columns whose values do not mean in SQLite what they do on their server.
    pub fn notes_on_columns(&self, file: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for (loss, words) in [
            (None, "kept as the server's text, which SQLite cannot compute with"),
            (Some(Loss::Unread), "some values could not be read, and are kept as they are written"),
            (Some(Loss::Rounded), "numbers are rounded to 15 digits"),
            (Some(Loss::Infinite), "infinity is the first day of the year 1, or the last of 9999"),
        ] {
            let mut names = Vec::new();
            for table in self.catalogue.own_tables() {
                let is_affected = |column: &&Column| match loss {
                    None => matches!(column.data_type.kind, Kind::Other | Kind::Array),
                    loss => column.loss == loss,
                };
                names.extend(
                    table
                        .columns
                        .iter()
                        .filter(is_affected)
                        .map(|column| format!("{}.{}", table.name.table, column.name)),
                );
            }
            if !names.is_empty() {
                notes.push(format!("{file}: {words}: {}", shown_list(&names)));
            }
        }
        notes
    }
}

pub fn quoted_list(names: &[String]) -> String {
    names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")
}

/// Writes one table's `CREATE TABLE`, and makes its indexes.
struct TableWriter<'t> {
    loader: &'t DumpLoader<'t>,
    table: &'t Table<'t>,
    name: &'t str,
    /// What has been left out of the table, in words.
    dropped: Vec<String>,
    /// The columns whose formulas cannot be run, and which are stored as any other.
    plain: Vec<String>,
}

impl TableWriter<'_> {
    fn create_table(&mut self) -> String {
        let table = self.table;
        let mut lines: Vec<String> = table.columns.iter().map(|column| self.column(column)).collect();
        if !table.key().is_empty() {
            lines.push(format!("PRIMARY KEY ({})", quoted_list(table.key())));
        }
        let mut checks: Vec<Vec<Node>> = table.columns.iter().flat_map(|column| self.checks_of_type(column)).collect();
        for constraint in &table.constraints {
            match &constraint.rule {
                Rule::Unique(columns) => lines.push(format!("UNIQUE ({})", quoted_list(columns))),
                Rule::Reference(reference) => lines.extend(self.reference(reference)),
                Rule::Check(check) => checks.push(check.clone()),
                Rule::Key(_) | Rule::Index { .. } => {}
            }
        }
        for check in checks {
            match self.fixed_expression(&check, Kind::Unknown) {
                // Without the inner brackets, SQLite's error would give only the first quoted name of the condition.
                Some(sql) => lines.push(format!("CHECK (({sql}))")),
                None => self.dropped.push(format!("a CHECK on {}", self.columns_in(&check))),
            }
        }
        format!("CREATE TABLE {} (\n  {}\n)", quote(self.name), lines.join(",\n  "))
    }

    fn column(&mut self, column: &Column) -> String {
        let data_type = &column.data_type;
        let mut line = format!("{} {}", quote(&column.name), data_type.in_sqlite);
        let ignores_case =
            data_type.ignores_case.unwrap_or(self.loader.session.is_mysql() && !self.table.is_case_sensitive);
        if ignores_case && matches!(data_type.kind, Kind::Text | Kind::PaddedText) {
            line += " COLLATE NOCASE";
        }
        let formula = column.formula.as_ref().map(|formula| self.fixed_expression(formula, data_type.kind));
        let written =
            column.default.as_ref().filter(|default| !default.first().is_some_and(|first| first.is("nextval|null")));
        let default = written.map(|default| self.default(default, data_type.kind));
        // Without the expression that would fill it, a column cannot be required.
        let lacks_its_value = formula == Some(None) || default == Some(None);
        // SQLite lets a primary key be null unless it is told otherwise.
        let is_in_key = self.table.key().iter().any(|key| key.eq_ignore_ascii_case(&column.name));
        if is_in_key || (column.not_null && !lacks_its_value) {
            line += " NOT NULL";
        }
        match default {
            Some(Some(sql)) => line += &format!(" DEFAULT ({sql})"),
            Some(None) => self.dropped.push(format!("the default of {}", column.name)),
            None => {}
        }
        match formula {
            Some(Some(sql)) => line += &format!(" AS ({sql})"),
            Some(None) => self.plain.push(column.name.clone()),
            None => {}
        }
        line
    }

    /// A literal stands even if it cannot be read, as it does in a row.
    fn default(&self, nodes: &[Node], kind: Kind) -> Option<String> {
        self.expression(nodes, kind).or_else(|| Some(sql_literal(&self.loader.session.literal(nodes, kind)?.value)))
    }

    /// What an enum or a domain allows.
    fn checks_of_type(&self, column: &Column) -> Vec<Vec<Node>> {
        let mut checks = column.data_type.checks.clone();
        for check in &mut checks {
            nodes::rename(check, "value", &column.name);
        }
        let values = match column.data_type.enum_index.map(|index| &self.loader.catalogue.types[index].definition) {
            Some(TypeDefinition::Enum(values)) => values,
            _ => &column.data_type.values,
        };
        if !values.is_empty() {
            let items: Vec<Vec<Node>> = values.iter().map(|value| vec![Node::text(value.clone())]).collect();
            checks.push(vec![
                Node::quoted_name(&column.name),
                Node::keyword("IN"),
                Node::Group(items.join(&Node::COMMA)),
            ]);
        }
        checks
    }

    fn reference(&mut self, reference: &Reference) -> Option<String> {
        let catalogue = &self.loader.catalogue;
        let Some(parent) = catalogue.find(&reference.parent) else {
            let columns = reference.columns.join(" and ");
            let schema = reference.parent.schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
            let parent = &reference.parent.table;
            self.dropped.push(format!("the reference from {columns} to {schema}{parent}, which is not created here"));
            return None;
        };
        let parent = quote(&catalogue.sqlite_name(catalogue.holder(parent)));
        let mut sql = format!("FOREIGN KEY ({}) REFERENCES {parent}", quoted_list(&reference.columns));
        if !reference.parent_columns.is_empty() {
            sql += &format!(" ({})", quoted_list(&reference.parent_columns));
        }
        Some(sql + &reference.clauses)
    }

    fn create_indexes(&mut self) {
        for constraint in &self.table.constraints {
            let Rule::Index { is_unique, terms, filter } = &constraint.rule else { continue };
            // A plain index changes no result, so its loss is not worth a note.
            if self.create_index(&constraint.name, *is_unique, terms, filter).is_none() && *is_unique {
                self.dropped.push(format!("the unique index {}", constraint.name));
            }
        }
    }

    fn create_index(&self, name: &str, is_unique: bool, terms: &[Node], filter: &[Node]) -> Option<()> {
        let term = |term: &[Node]| match column_names(term) {
            Ok(column) => Some(quoted_list(&column)),
            // What follows the expression's brackets is an order or a class of operators.
            Err(_) => self.fixed_expression(
                &term[..=term.iter().rposition(|node| matches!(node, Node::Group(_)))?],
                Kind::Unknown,
            ),
        };
        let terms: Vec<String> = split_at_commas(terms).map(term).collect::<Option<_>>()?;
        let filter = if filter.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", self.fixed_expression(filter, Kind::Unknown)?)
        };
        let unique = if is_unique { "UNIQUE " } else { "" };
        // In MySQL, two tables may each have an index of one name.
        let name = quote(&format!("{} by {name}", self.name));
        self.loader
            .execute(&format!("CREATE {unique}INDEX {name} ON {} ({}){filter}", quote(self.name), terms.join(", ")))
            .ok()
            .map(drop)
    }

    /// SQLite allows the clock and chance in a default, and nowhere else in a table.
    fn fixed_expression(&self, nodes: &[Node], kind: Kind) -> Option<String> {
        self.expression(nodes, kind).filter(|sql| {
            let code = without_names(sql);
            !["CURRENT_TIME", "CURRENT_DATE", "random", "(SELECT "].iter().any(|word| code.contains(word))
        })
    }

    /// An expression in SQLite's spelling, as a value of this kind. None if it has none.
    fn expression(&self, nodes: &[Node], kind: Kind) -> Option<String> {
        let translator = self.loader.translator_of(self.table);
        let sql = translator.cast(translator.expression(nodes).ok()?, kind).ok()?.text;
        let nulls: Vec<String> = self
            .table
            .columns
            .iter()
            .filter(|column| nodes::mentions(nodes, &column.name))
            .map(|column| format!(", NULL AS {}", quote(&column.name)))
            .collect();
        self.loader.db.prepare(&format!("SELECT {sql} FROM (SELECT 1{})", nulls.concat())).is_ok().then_some(sql)
    }

    fn columns_in(&self, nodes: &[Node]) -> String {
        let names = self.table.columns.iter().map(|column| column.name.as_str());
        names.filter(|name| nodes::mentions(nodes, name)).collect::<Vec<_>>().join(" and ")
    }
}

/// The SQL without its quoted names and texts.
fn without_names(sql: &str) -> String {
    tokens(sql, Dialect::Sqlite)
        .filter(|token| !matches!(token.kind, TokenKind::QuotedName | TokenKind::Text))
        .map(|token| token.text)
        .collect()
}
