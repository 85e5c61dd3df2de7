//! Sorts a script's statements, and applies those that create or drop something.

use anyhow::{Context, Result, bail};

use super::catalogue::{TypeDefinition, UserType, View};
use super::loader::DumpLoader;
use super::nodes::{Cursor, Node, column_names, split_at_commas};
use super::read_table::{TableReader, start_of_sequence, texts_in};
use super::table::{Column, Rule, Table};
use super::times::read_zone;
use crate::data::scanner::{Dialect, TokenKind, tokens};
use crate::data::split::Statement;

/// Statements that say nothing of what the rows are or may be.
const IGNORED_STATEMENTS: &str = "select|lock|unlock|begin|start|commit|end|grant|revoke|comment|analyze|analyse|vacuum|\
                                  refresh|reset|security|savepoint|release|cluster|reindex|flush|optimize|show|discard|\
                                  checkpoint|notify|listen|reassign|deallocate|prepare";
/// Statements that may change rows in a way that is not followed. Each is dropped with a note.
const CODE_STATEMENTS: &str = "do|call|execute|merge|with|rollback|import";
/// Kinds of object that SQLite cannot run. Each is dropped with a note.
const CODE_OBJECTS: &str = "function|procedure|trigger|policy|rule|event|aggregate|operator|cast|collation|publication|\
                            subscription|statistics|server|language|search|foreign|conversion|transform|method|mapping";
/// Kinds of object whose loss changes nothing.
const IGNORED_OBJECTS: &str = "schema|database|extension|role|user|group|tablespace";

impl<'a> DumpLoader<'a> {
    pub fn define(&mut self, statement: Statement<'a>) -> Result<()> {
        // Statements of rows can be huge, so they are told by their first word, without being parsed.
        let first_word = Node::keyword(statement.opening().split(' ').next().unwrap_or_default());
        if statement.sql.starts_with('\\') || first_word.is("source|load") {
            bail!("this reads another file, which cannot be followed. Put what that holds into the script");
        } else if first_word.is("insert|copy|replace|update|delete|truncate") {
            self.is_change_waiting |= !first_word.is("insert|copy");
            self.hold_back(statement);
        } else if first_word.is("do") && self.session.dialect == Dialect::Postgres {
            self.run_do_block(&statement)?;
        } else if first_word.is(CODE_STATEMENTS) || (first_word.is("select") && self.calls_dropped_function(&statement))
        {
            self.note_dropped("statement", &format!("line {}", statement.line));
        } else if first_word.is("create") && is_code(&statement) {
            self.note_code(&statement);
        } else if first_word.is("set") {
            // A setting that cannot be read is none of the few that matter here.
            self.parse(&statement).map_or(Ok(()), |nodes| self.set(Cursor::new(&nodes[1..])))?;
        } else if !first_word.is(IGNORED_STATEMENTS) {
            self.define_parsed(Cursor::new(&self.parse(&statement)?))?;
        }
        Ok(())
    }

    /// Such a function may write rows.
    fn calls_dropped_function(&self, select: &Statement) -> bool {
        leading_words(select.sql).last().is_some_and(|name| self.was_dropped(name.trim_matches(['"', '`'])))
    }

    fn define_parsed(&mut self, mut cursor: Cursor) -> Result<()> {
        if cursor.eat("create") {
            self.create(cursor)
        } else if cursor.eat("alter") {
            self.alter(cursor)
        } else if cursor.eat("drop") {
            self.drop_objects(cursor)
        } else if cursor.eat("rename table") {
            self.rename_tables(cursor)
        } else if cursor.eat("use") {
            self.catalogue.chosen_schemas.push(cursor.name()?.to_owned());
            Ok(())
        } else {
            bail!("this is not a statement that is known. Fix or remove it")
        }
    }

    /// The body of a function need not be SQL, so only the words before it are read.
    fn note_code(&mut self, statement: &Statement) {
        let mut words = leading_words(statement.sql).skip_while(|word| !Node::keyword(word).is(CODE_OBJECTS));
        let kind = match words.next().unwrap_or_default().to_lowercase().as_str() {
            "search" => "text search setting".to_owned(),
            "foreign" => "foreign table or wrapper".to_owned(),
            other => other.to_owned(),
        };
        let is_filler =
            |word: &&str| Node::keyword(word).is("if|not|exists|table|trigger|configuration|dictionary|data|wrapper");
        let mut rest = words.skip_while(is_filler);
        let mut name = rest.next().unwrap_or_default();
        while rest.next() == Some(".") {
            name = rest.next().unwrap_or_default();
        }
        self.note_dropped(&kind, name.trim_matches(['"', '`']));
    }

    /// Takes in the settings by which later literals and names are read.
    fn set(&mut self, mut cursor: Cursor) -> Result<()> {
        cursor.eat("session|local");
        let is_zone = cursor.eat("time zone") || cursor.eat("timezone|time_zone");
        let is_date_style = cursor.eat("datestyle");
        let is_search_path = cursor.eat("search_path");
        cursor.eat("to|=");
        let values: Vec<&str> = cursor.rest().iter().filter_map(|node| node.as_text().or(node.name())).collect();
        if is_zone || is_date_style {
            self.run_waiting()?;
        }
        if is_search_path {
            self.catalogue.chosen_schemas.extend(values.into_iter().map(str::to_owned));
        } else if is_date_style {
            let style = values.join(" ").to_lowercase();
            self.session.is_day_first = ["dmy", "euro", "german"].iter().any(|word| style.contains(word));
        } else if is_zone {
            match values.first().and_then(|name| read_zone(name)) {
                Some(zone) => self.session.zone = zone,
                None => self.note("this time zone is not known, so later times are read as earlier ones were"),
            }
        }
        Ok(())
    }

    fn create(&mut self, mut cursor: Cursor) -> Result<()> {
        // Words such as `OR REPLACE` and `UNIQUE` may come before the kind.
        let before = cursor.until(&format!("table|type|domain|index|view|sequence|{IGNORED_OBJECTS}"));
        let kind = cursor.take().context("this creates nothing that is known. Fix or remove it")?;
        cursor.eat("concurrently");
        let may_exist = cursor.eat("if not exists");
        if kind.is("table") {
            self.create_table(cursor, may_exist)?;
        } else if kind.is("type|domain") {
            self.create_type(cursor, kind.is("domain"))?;
        } else if kind.is("index") {
            self.create_index(cursor, before.iter().any(|word| word.is("unique")))?;
        } else if kind.is("view") {
            self.create_view(cursor)?;
        } else if kind.is("sequence") {
            self.set_sequence(cursor)?;
        }
        Ok(())
    }

    pub fn set_sequence(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.name()?.to_lowercase();
        if let Some(start) = start_of_sequence(cursor.rest()).filter(|start| *start != 1) {
            self.run_waiting()?;
            self.catalogue.sequence_starts.insert(name, start);
        }
        Ok(())
    }

    fn create_table(&mut self, mut cursor: Cursor, may_exist: bool) -> Result<()> {
        let name = cursor.table_name()?;
        if self.catalogue.find_exactly(&name).is_some() {
            return if may_exist {
                Ok(())
            } else {
                bail!("the table {} exists already. Rename or drop it", name.table)
            };
        }
        let mut table = Table { name, place: self.place, is_outdated: true, ..Table::default() };
        if cursor.eat("partition of") {
            table.parent = Some(self.expect_table(&mut cursor)?);
            self.catalogue.tables.push(table);
            return Ok(());
        }
        let list = if cursor.next_is("like") { Some(cursor.rest()) } else { cursor.group() };
        if cursor.rest().iter().any(|node| node.is("create|insert")) {
            bail!("the next statement runs into this one. Add a semicolon");
        }
        let mut parents = Vec::new();
        if cursor.eat("inherits") {
            for parent in split_at_commas(cursor.next_group()?) {
                parents.push(self.expect_table(&mut Cursor::new(parent))?);
            }
        }
        for &parent in &parents {
            self.copy_columns(parent, &mut table);
        }
        for item in split_at_commas(list.unwrap_or_default()).filter(|_| list.is_some_and(|list| !list.is_empty())) {
            self.add_item(item, &mut table)?;
        }
        if table.columns.is_empty() || cursor.rest().iter().any(|node| node.is("select|as")) {
            self.note_dropped("derived table", &table.name.table);
            return Ok(());
        }
        read_table_options(&mut table, cursor);
        // A table of the same name in another schema is about to be renamed in SQLite.
        for other in
            self.catalogue.tables.iter_mut().filter(|other| other.name.table.eq_ignore_ascii_case(&table.name.table))
        {
            other.is_outdated = true;
        }
        self.catalogue.tables.push(table);
        let index = self.catalogue.tables.len() - 1;
        self.catalogue.change_references_to(index, |_| ());
        parents.first().map_or(Ok(()), |&parent| self.attach(index, parent))
    }

    fn add_item(&self, item: &[Node], table: &mut Table<'a>) -> Result<()> {
        let mut cursor = Cursor::new(item);
        if !cursor.eat("like") {
            return TableReader { table, types: &self.catalogue.types, dialect: self.session.dialect }.add(item);
        }
        let original = self.expect_table(&mut cursor)?;
        self.copy_columns(original, table);
        if self.session.is_mysql() || cursor.rest().iter().any(|word| word.is("all|indexes|constraints")) {
            let constraints = self.catalogue.tables[original].constraints.iter();
            table.constraints.extend(constraints.filter(|own| !matches!(own.rule, Rule::Reference(_))).cloned());
        }
        Ok(())
    }

    fn copy_columns(&self, original: usize, table: &mut Table) {
        for column in &self.catalogue.tables[original].columns {
            if table.position(&column.name).is_none() {
                table.columns.push(Column { source: None, loss: None, ..column.clone() });
            }
        }
    }

    pub fn expect_table(&self, cursor: &mut Cursor) -> Result<usize> {
        let name = cursor.table_name()?;
        self.catalogue.find(&name).with_context(|| format!("there is no table {}. Create it first", name.table))
    }

    /// Keeps an enum or a domain. A column of any other type that the script defines becomes text.
    fn create_type(&mut self, mut cursor: Cursor, is_domain: bool) -> Result<()> {
        let name = cursor.name()?.to_uppercase();
        cursor.eat("as");
        let definition = if is_domain {
            TypeDefinition::Domain(cursor.rest().to_vec())
        } else if cursor.eat("enum") {
            TypeDefinition::Enum(texts_in(cursor.next_group()?))
        } else {
            return Ok(());
        };
        self.catalogue.types.push(UserType { name, definition });
        Ok(())
    }

    fn create_index(&mut self, mut cursor: Cursor, is_unique: bool) -> Result<()> {
        let name = if cursor.next_is("on") { None } else { Some(cursor.name()?) };
        cursor.until("on");
        cursor.take();
        cursor.eat("only");
        // An index may be on a materialised view.
        let Some(index) = self.catalogue.find(&cursor.table_name()?) else { return Ok(()) };
        let terms = cursor.next_group()?.to_vec();
        cursor.until("where");
        cursor.take();
        let exists = |name: &str| self.catalogue.tables[index].constraints.iter().any(|own| own.name == name);
        if !name.is_some_and(exists) || self.session.is_mysql() {
            self.before_new_constraint()?;
            self.reader(index).push(name, Rule::Index { is_unique, terms, filter: cursor.rest().to_vec() });
        }
        Ok(())
    }

    fn create_view(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.name()?.to_owned();
        let columns = cursor.group().map(column_names).transpose()?.unwrap_or_default();
        cursor.until("as");
        cursor.take();
        let mut query = cursor.rest();
        // Such as `WITH NO DATA` and `WITH CHECK OPTION`.
        if query.last().is_some_and(|last| last.is("data|option")) {
            query = &query[..query.iter().rposition(|node| node.is("with")).unwrap_or(query.len())];
        }
        let view = View { name, columns, query: query.to_vec() };
        match self.catalogue.views.iter_mut().find(|earlier| earlier.name.eq_ignore_ascii_case(&view.name)) {
            Some(earlier) => *earlier = view,
            None => self.catalogue.views.push(view),
        }
        Ok(())
    }

    fn drop_objects(&mut self, mut cursor: Cursor) -> Result<()> {
        cursor.eat("temporary|materialized");
        let Some(kind) = cursor.take().filter(|kind| kind.is("table|view|index|type|domain|schema")) else {
            return Ok(());
        };
        cursor.eat("concurrently");
        cursor.eat("if exists");
        for item in split_at_commas(cursor.rest()) {
            let mut item = Cursor::new(item);
            let name = item.table_name()?;
            let is_named = |other: &str| other.eq_ignore_ascii_case(&name.table);
            if kind.is("view") {
                self.catalogue.views.retain(|view| !is_named(&view.name));
            } else if kind.is("index") {
                let table = if item.eat("on") { self.catalogue.find(&item.table_name()?) } else { None };
                self.drop_index(&name.table, table)?;
            } else if kind.is("table|schema") {
                let tables = &self.catalogue.tables;
                let in_schema =
                    (0..tables.len()).filter(|&index| tables[index].name.schema.as_deref().is_some_and(is_named));
                let removed: Vec<usize> = if kind.is("table") {
                    self.catalogue.find(&name).into_iter().collect()
                } else {
                    in_schema.collect()
                };
                removed.into_iter().try_for_each(|index| self.drop_table(index))?;
            } else if let Some(index) = self.catalogue.find_type(&name.table.to_uppercase()) {
                self.catalogue.types[index].name.clear();
            }
        }
        Ok(())
    }

    /// PostgreSQL does not say which table the index is on.
    fn drop_index(&mut self, name: &str, table: Option<usize>) -> Result<()> {
        if let Some(index) =
            table.or_else(|| self.catalogue.tables.iter().position(|own| !own.is_removed && own.has_constraint(name)))
        {
            self.run_waiting()?;
            self.reader(index).table.remove_constraint(name);
        }
        Ok(())
    }

    fn drop_table(&mut self, index: usize) -> Result<()> {
        self.run_waiting()?;
        if self.catalogue.tables[index].parent.is_some() && self.has_rows(index) {
            self.note("the rows that this table gave its parent are still there");
        }
        // As with CASCADE, without which the server would have refused.
        if !self.session.is_mysql() {
            self.catalogue.change_references_to(index, |reference| reference.columns.clear());
            for table in &mut self.catalogue.tables {
                table
                    .constraints
                    .retain(|own| !matches!(&own.rule, Rule::Reference(reference) if reference.columns.is_empty()));
            }
        }
        for other in 0..self.catalogue.tables.len() {
            self.catalogue.tables[other].is_removed |= other == index || self.catalogue.holder(other) == index;
        }
        Ok(())
    }
}

/// Reads MySQL's options after a table's list: its collation, and where its numbering starts.
fn read_table_options(table: &mut Table, mut cursor: Cursor) {
    while !cursor.rest().is_empty() {
        cursor.until("collate|charset|auto_increment");
        let is_start = cursor.take().is_some_and(|option| option.is("auto_increment"));
        cursor.eat("=");
        let Some(value) = cursor.take() else { return };
        if is_start {
            table.start_serials_at(value.as_integer().unwrap_or(1));
        } else {
            let name = value.name().unwrap_or_default().to_lowercase();
            table.is_case_sensitive = ["_bin", "_cs", "binary"].iter().any(|ending| name.ends_with(ending));
        }
    }
}

/// The words, quoted names and points with which a statement starts, up to its first bracket.
fn leading_words(sql: &str) -> impl Iterator<Item = &str> {
    let before_bracket = tokens(sql, Dialect::Postgres).take_while(|token| token.text != "(");
    before_bracket
        .filter(|token| matches!(token.kind, TokenKind::Word | TokenKind::QuotedName) || token.text == ".")
        .map(|token| token.text)
}

/// Whether a `CREATE` is of an object that SQLite cannot run.
fn is_code(statement: &Statement) -> bool {
    let kinds = format!("table|type|domain|index|view|sequence|{IGNORED_OBJECTS}|{CODE_OBJECTS}");
    leading_words(statement.sql)
        .map(Node::keyword)
        .find(|word| word.is(&kinds))
        .is_some_and(|kind| kind.is(CODE_OBJECTS))
}
