//! Applies `ALTER` and `RENAME` statements.

use anyhow::{Context, Result, bail};

use super::catalogue::{TableName, TypeDefinition};
use super::loader::DumpLoader;
use super::nodes::{Cursor, Node, split_at_commas};
use super::read_table::{TableReader, is_constraint, set_default, start_of_sequence};
use super::table::{Column, Rule, rename_in};
use crate::data::sqlite::{quote, text_literal};

/// The actions of `ALTER TABLE` that say nothing of what the rows are or may be.
const IGNORED_ACTIONS: &str = "owner|replica|cluster|enable|disable|force|no|validate|reset|engine|algorithm|lock|\
                               comment|default|convert|character|charset|collate|row_format|order";

impl<'a> DumpLoader<'a> {
    pub fn alter(&mut self, mut cursor: Cursor) -> Result<()> {
        cursor.eat("materialized");
        let kind = cursor.take().context("it does not say what to alter. Fix or remove it")?;
        cursor.eat("if exists");
        cursor.eat("only");
        if kind.is("table") {
            self.alter_table(cursor)
        } else if kind.is("type|domain") {
            self.alter_type(cursor)
        } else if kind.is("sequence") {
            self.set_sequence(cursor)
        } else if kind.is("index|view") {
            let old = cursor.name()?;
            if cursor.eat("rename to") {
                self.rename_index_or_view(old, cursor.name()?);
            }
            Ok(())
        } else {
            Ok(())
        }
    }

    /// A reader that is about to change a table.
    pub fn reader(&mut self, index: usize) -> TableReader<'_, 'a> {
        let table = &mut self.catalogue.tables[index];
        table.is_outdated = true;
        TableReader { table, types: &self.catalogue.types, dialect: self.session.dialect }
    }

    /// Rows that are only inserted fit a constraint sooner as well as later, so a dump's tables are made once.
    pub fn before_new_constraint(&mut self) -> Result<()> {
        if self.is_change_waiting { self.run_waiting() } else { Ok(()) }
    }

    fn alter_table(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.table_name()?;
        cursor.eat("*");
        let Some(index) = self.catalogue.find(&name) else {
            // Any other action may be on a view or a sequence, which PostgreSQL also alters as a table.
            if cursor.next_is("add") && !self.was_dropped(&name.table) {
                if name.is_in_default_schema() {
                    bail!("there is no table {}. Create it first", name.table);
                }
                self.note_dropped("statement", &format!("line {}", self.place.line));
            }
            return Ok(());
        };
        for action in split_at_commas(cursor.rest()).map(Cursor::new) {
            if action.next_is(IGNORED_ACTIONS) || (action.next_is("set") && !action.clone().eat("set schema")) {
                continue;
            }
            let mut added = action;
            if added.eat("add") && is_constraint(added) {
                self.before_new_constraint()?;
                self.reader(index).add(added.rest())?;
            } else {
                self.run_waiting()?;
                self.change_table(index, action)?;
            }
        }
        Ok(())
    }

    fn change_table(&mut self, index: usize, mut action: Cursor) -> Result<()> {
        let whole = action.rest();
        if action.eat("add") {
            self.add_columns(index, action)?;
        } else if action.eat("modify|change") {
            action.eat("column");
            let old = if whole[0].is("change") { action.name()? } else { action.clone().name()? };
            let column = self.catalogue.tables[index].expect_column(old)?;
            self.rename_column(index, old, action.clone().name()?)?;
            self.retype_column(index, column, |reader| reader.put_column(action, Some(column)))?;
        } else if action.eat("drop") {
            self.drop_from_table(index, action)?;
        } else if action.eat("rename") {
            self.rename_in_table(index, action)?;
        } else if action.eat("alter constraint|index|check") {
            // When a constraint is checked makes no difference to the rows.
        } else if action.eat("alter") {
            action.eat("column");
            self.alter_column(index, action)?;
        } else if action.eat("set schema") {
            let table = self.catalogue.tables[index].name.table.clone();
            self.catalogue.rename_table(index, TableName { schema: Some(action.name()?.to_owned()), table });
        } else if action.eat("attach partition") {
            self.attach(self.expect_table(&mut action)?, index)?;
        } else if action.eat("inherit") {
            self.attach(index, self.expect_table(&mut action)?)?;
        } else if action.eat("auto_increment") {
            self.catalogue.tables[index].start_serials_at(whole.last().and_then(Node::as_integer).unwrap_or(1));
        } else {
            self.reader(index).note_dropped_clause(whole);
        }
        Ok(())
    }

    fn add_columns(&mut self, index: usize, mut action: Cursor) -> Result<()> {
        action.eat("column");
        let may_exist = action.eat("if not exists");
        for item in split_at_commas(action.clone().group().unwrap_or(action.rest())) {
            let exists = self.catalogue.tables[index].position(Cursor::new(item).name()?).is_some();
            if !(exists && may_exist) {
                self.reader(index).add(item)?;
            }
        }
        if let Some(parent) = self.catalogue.tables[index].parent {
            self.lend_columns(index, self.catalogue.holder(parent));
        }
        // The rows that exist take the default as it is now, which the next statement may drop.
        self.store_if_it_has_rows(index)
    }

    fn store_if_it_has_rows(&mut self, index: usize) -> Result<()> {
        if self.has_rows(index) { self.store_tables() } else { Ok(()) }
    }

    fn drop_from_table(&mut self, index: usize, mut action: Cursor) -> Result<()> {
        if action.eat("primary key") {
            self.reader(index).table.constraints.retain(|constraint| !matches!(constraint.rule, Rule::Key(_)));
            return Ok(());
        }
        let is_reference = action.eat("foreign key");
        let is_constraint = is_reference || (action.rest().len() > 1 && action.eat("constraint|index|key|check"));
        action.eat("column");
        let may_be_missing = action.eat("if exists");
        let name = action.name()?;
        let table = self.reader(index).table;
        if is_constraint {
            // MySQL makes an index for each reference, which is not kept here.
            if !table.remove_constraint(name) && !may_be_missing && !self.session.is_mysql() {
                self.note(format_args!("no constraint {name} is known, so one that this drops may still hold"));
            }
        } else if !may_be_missing || table.position(name).is_some() {
            table.remove_column(table.expect_column(name)?);
        }
        Ok(())
    }

    fn rename_in_table(&mut self, index: usize, mut action: Cursor) -> Result<()> {
        if action.eat("to|as") || !action.rest().iter().any(|node| node.is("to")) {
            let new = action.table_name()?;
            let schema = new.schema.or(self.catalogue.tables[index].name.schema.clone());
            self.catalogue.rename_table(index, TableName { schema, table: new.table });
            return Ok(());
        }
        let is_constraint = action.rest().len() > 3 && action.eat("constraint|index|key");
        action.eat("column");
        let old = action.name()?;
        action.eat("to");
        if !is_constraint {
            return self.rename_column(index, old, action.name()?);
        }
        let new = action.name()?;
        for constraint in &mut self.reader(index).table.constraints {
            rename_in(std::slice::from_mut(&mut constraint.name), old, new);
        }
        Ok(())
    }

    fn rename_column(&mut self, index: usize, old: &str, new: &str) -> Result<()> {
        self.catalogue.tables[index].expect_column(old)?;
        for table in 0..self.catalogue.tables.len() {
            if table == index || self.catalogue.holder(table) == index {
                self.reader(table).table.rename_column(old, new);
            }
        }
        self.catalogue.change_references_to(index, |reference| rename_in(&mut reference.parent_columns, old, new));
        Ok(())
    }

    fn rename_index_or_view(&mut self, old: &str, new: &str) {
        let constraints = self.catalogue.tables.iter_mut().flat_map(|table| &mut table.constraints);
        for name in
            constraints.map(|own| &mut own.name).chain(self.catalogue.views.iter_mut().map(|view| &mut view.name))
        {
            rename_in(std::slice::from_mut(name), old, new);
        }
    }

    /// MySQL's `RENAME TABLE a TO b, c TO d`.
    pub fn rename_tables(&mut self, cursor: Cursor) -> Result<()> {
        self.run_waiting()?;
        for mut pair in split_at_commas(cursor.rest()).map(Cursor::new) {
            let index = self.expect_table(&mut pair)?;
            pair.eat("to");
            self.catalogue.rename_table(index, pair.table_name()?);
        }
        Ok(())
    }

    fn alter_column(&mut self, index: usize, mut action: Cursor) -> Result<()> {
        let name = action.name()?;
        // A partition that was created as one has no list of its own, and its parent's settings hold.
        if self.catalogue.tables[index].parent.is_some() {
            return Ok(());
        }
        let position = self.catalogue.tables[index].expect_column(name)?;
        if action.eat("set data type") || action.eat("type") {
            return self.change_type(index, position, action);
        } else if action.eat("add") {
            return self.reader(index).read_option(position, &mut action);
        }
        let column = &mut self.reader(index).table.columns[position];
        if action.eat("set default") {
            set_default(column, action.rest().to_vec());
        } else if action.eat("drop default") {
            column.default = None;
        } else if action.eat("drop expression") {
            column.formula = None;
        } else if action.eat("set not null") {
            column.not_null = true;
        } else if action.eat("drop not null") {
            column.not_null = false;
        } else if let Some(start) = start_of_sequence(action.rest()) {
            column.first_serial = Some(start);
        }
        Ok(())
    }

    fn change_type(&mut self, index: usize, position: usize, mut action: Cursor) -> Result<()> {
        let mut declared = Cursor::new(action.until("using"));
        if action.eat("using") && self.has_rows(index) {
            self.store_tables()?;
            let table = &self.catalogue.tables[index];
            let source = self
                .translator_of(table)
                .expression(action.rest())
                .context("its USING cannot be translated. Dump the database instead")?;
            self.catalogue.tables[index].columns[position].source = Some(source.text);
        }
        self.retype_column(index, position, |reader| reader.read_type(position, &mut declared))
    }

    /// Lets `change` give a column another type, and converts the values that it has.
    fn retype_column(
        &mut self,
        index: usize,
        position: usize,
        change: impl FnOnce(&mut TableReader) -> Result<()>,
    ) -> Result<()> {
        let Column { name, data_type, .. } = self.catalogue.tables[index].columns[position].clone();
        change(&mut self.reader(index))?;
        let table = &self.catalogue.tables[index];
        let position = table.expect_column(&name)?;
        if table.columns[position].data_type.kind == data_type.kind
            && table.columns[position].source.as_ref() == Some(&quote(&name))
        {
            return Ok(());
        }
        self.store_if_it_has_rows(index)
    }

    /// Has `parent` hold the rows of `child`, as its server shows them there.
    pub fn attach(&mut self, child: usize, parent: usize) -> Result<()> {
        let holder = self.catalogue.holder(parent);
        if holder == child || self.catalogue.tables[child].parent.is_some() {
            return Ok(());
        }
        self.run_waiting()?;
        self.lend_columns(child, holder);
        if self.has_rows(child) {
            self.store_tables()?;
            let stored = self.catalogue.tables[child].columns.iter().filter(|column| column.formula.is_none());
            let columns = stored.map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ");
            let [to, from] = [holder, child].map(|table| quote(&self.catalogue.sqlite_name(table)));
            self.execute(&format!("INSERT INTO {to} ({columns}) SELECT {columns} FROM {from}"))?;
        }
        self.catalogue.tables[child].parent = Some(parent);
        Ok(())
    }

    /// Gives the holder the columns that only its child has, so that no value is lost.
    fn lend_columns(&mut self, child: usize, holder: usize) {
        for column in self.catalogue.tables[child].columns.clone() {
            if self.catalogue.tables[holder].position(&column.name).is_none() {
                let optional = Column { name: column.name, data_type: column.data_type, ..Column::default() };
                self.reader(holder).table.columns.push(optional);
            }
        }
    }

    fn alter_type(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.name()?;
        let Some(index) = self.catalogue.find_type(&name.to_uppercase()) else { return Ok(()) };
        let texts: Vec<String> = cursor.rest().iter().filter_map(Node::as_text).map(str::to_owned).collect();
        if cursor.eat("rename to") {
            self.catalogue.types[index].name = cursor.name()?.to_uppercase();
        } else if cursor.eat("rename value")
            && let [old, new] = &texts[..]
        {
            self.rename_enum_value(index, old, new)?;
        } else if cursor.eat("add value")
            && let TypeDefinition::Enum(values) = &mut self.catalogue.types[index].definition
        {
            let added = texts.into_iter().take(1).filter(|value| !values.contains(value)).collect::<Vec<_>>();
            values.extend(added);
            self.catalogue.outdate_users_of(index);
        } else if !cursor.eat("owner") {
            self.note(format_args!("dropped this change to the type {name}"));
        }
        Ok(())
    }

    fn rename_enum_value(&mut self, enum_index: usize, old: &str, new: &str) -> Result<()> {
        self.run_waiting()?;
        if let TypeDefinition::Enum(values) = &mut self.catalogue.types[enum_index].definition {
            values.iter_mut().filter(|value| *value == old).for_each(|value| new.clone_into(value));
        }
        let columns = self.catalogue.tables.iter_mut().flat_map(|table| &mut table.columns);
        for column in columns.filter(|column| column.data_type.enum_index == Some(enum_index)) {
            if let Some(source) = &mut column.source {
                *source = format!("iif({source} = {}, {}, {source})", text_literal(old), text_literal(new));
            }
            for node in column.default.iter_mut().flatten().filter(|node| node.as_text() == Some(old)) {
                *node = Node::text(new.to_owned());
            }
        }
        self.catalogue.outdate_users_of(enum_index);
        Ok(())
    }
}
