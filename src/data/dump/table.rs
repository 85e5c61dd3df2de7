//! A table's columns and constraints, gathered from a dump's `CREATE TABLE` and its `ALTER TABLE`s.

use anyhow::{Context, Result, bail};

use super::nodes::{Cursor, Node, split_at_commas};
use super::translate::{sqlite_type, translate};
use crate::data::sqlite::quote;
use crate::text::truncate;

/// The words that start a column's next option, and so end the expression of its default.
const OPTION_STARTS: &str =
    "not|null|primary|unique|references|check|constraint|comment|on|collate|auto_increment|generated";
/// The options of a column that mean nothing in SQLite: those that take a value, and those that stand alone.
const IGNORED_SETTINGS: &str = "constraint|collate|charset|comment|after|compression|storage|srid";
const IGNORED_FLAGS: &str = "null|auto_increment|stored|virtual|visible|invisible|first|binary|enforced";
/// The clauses of a foreign key that SQLite has too.
const FOREIGN_KEY_CLAUSES: [&str; 5] = [
    "on delete|update cascade|restrict",
    "on delete|update set|no null|default|action",
    "deferrable",
    "not deferrable",
    "initially deferred|immediate",
];
/// The list of an index's columns is among the first nodes of its definition, as in `KEY name USING BTREE (a)`.
const MAX_NODES_TO_INDEX_COLUMNS: usize = 4;
/// How much a note shows of a clause that was dropped.
const MAX_CLAUSE_CHARS: usize = 60;

#[derive(Default)]
pub struct TableDefinition {
    pub name: String,
    /// The line of its `CREATE TABLE`.
    pub line: usize,
    pub columns: Vec<ColumnDefinition>,
    /// The quoted names of its primary key's columns.
    pub key: Vec<String>,
    /// Each `UNIQUE` and `FOREIGN KEY`, as SQLite writes it.
    pub constraints: Vec<String>,
    pub checks: Vec<Vec<Node>>,
    /// The columns of each plain index, quoted and with commas between them.
    pub indexes: Vec<String>,
    /// What SQLite has no place for, in words.
    pub dropped: Vec<String>,
}

#[derive(Default)]
pub struct ColumnDefinition {
    pub name: String,
    pub sqlite_type: String,
    pub not_null: bool,
    pub default: Option<Vec<Node>>,
    /// The expression of a computed column.
    pub formula: Option<Vec<Node>>,
}

/// An enum or a domain.
pub struct UserType {
    /// In upper case.
    pub name: String,
    /// What stands for it in a column's definition.
    pub definition: Vec<Node>,
}

impl TableDefinition {
    pub fn new(name: &str, line: usize) -> Self {
        Self { name: name.to_owned(), line, ..Self::default() }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn computed_columns(&self) -> Vec<&str> {
        self.columns.iter().filter(|column| column.formula.is_some()).map(|column| column.name.as_str()).collect()
    }

    fn column_mut(&mut self, name: &str) -> Option<&mut ColumnDefinition> {
        self.columns.iter_mut().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// Adds one item of a `CREATE TABLE`'s list, or what an `ALTER TABLE` adds.
    pub fn add(&mut self, item: &[Node], types: &[UserType]) -> Result<()> {
        let mut cursor = Cursor::new(item);
        // MySQL lets a constraint's name be left out.
        if cursor.eat("constraint") && !cursor.next_is("primary|unique|foreign|check") {
            cursor.name()?;
        }
        if cursor.eat("primary key") {
            self.key = quoted_names(cursor.next_group()?)?;
        } else if cursor.eat("unique") {
            self.add_unique(&quoted_names(cursor.next_group()?)?);
        } else if cursor.eat("foreign key") {
            let columns = quoted_names(cursor.next_group()?)?;
            cursor.eat("references");
            self.add_foreign_key(&columns, &mut cursor)?;
        } else if cursor.eat("check") {
            self.checks.push(cursor.next_group()?.to_vec());
        } else if is_index(cursor) {
            // An index on an expression is left out.
            if let Ok(columns) = quoted_names(cursor.next_group()?) {
                self.indexes.push(columns.join(", "));
            }
        } else if cursor.eat("fulltext|spatial|exclude|like") {
            self.note_dropped_clause(item);
        } else {
            self.add_column(cursor, types)?;
        }
        Ok(())
    }

    /// Applies one action of an `ALTER TABLE`.
    pub fn alter(&mut self, action: &[Node], types: &[UserType]) -> Result<()> {
        let mut cursor = Cursor::new(action);
        if cursor.eat("add|modify") {
            cursor.eat("column");
            cursor.eat("if not exists");
            self.add(cursor.rest(), types)?;
        } else if cursor.eat("alter") {
            cursor.eat("column");
            self.alter_column(cursor)?;
        } else if !(cursor.eat("owner|auto_increment|replica|cluster|drop") || cursor.eat("enable|disable keys")) {
            self.note_dropped_clause(action);
        }
        Ok(())
    }

    fn alter_column(&mut self, mut cursor: Cursor) -> Result<()> {
        let name = cursor.name()?;
        let column = self.column_mut(name).with_context(|| format!("there is no column {name}. Fix the name"))?;
        if cursor.eat("set default") {
            column.default = Some(cursor.rest().to_vec());
        } else if cursor.eat("drop default") {
            column.default = None;
        } else if cursor.eat("set not null") {
            column.not_null = true;
        } else if cursor.eat("drop not null") {
            column.not_null = false;
        }
        Ok(())
    }

    /// Adds a column, or defines one anew.
    fn add_column(&mut self, mut cursor: Cursor, types: &[UserType]) -> Result<()> {
        let name = cursor.name()?;
        let mut column = ColumnDefinition { name: name.to_owned(), ..ColumnDefinition::default() };
        self.read_type_and_options(&mut column, cursor, types)?;
        match self.column_mut(name) {
            Some(earlier) => *earlier = column,
            None => self.columns.push(column),
        }
        Ok(())
    }

    fn read_type_and_options(
        &mut self,
        column: &mut ColumnDefinition,
        mut cursor: Cursor,
        types: &[UserType],
    ) -> Result<()> {
        let declared = cursor.declared_type()?;
        column.sqlite_type = sqlite_type(&declared)?;
        let column_node = Node::QuotedName(column.name.clone());
        if !declared.is_array
            && let Some(index) = types.iter().position(|user_type| user_type.name == declared.name)
        {
            // A type can be made only from earlier ones, so this ends.
            let definition = replace_value_keyword(&types[index].definition, &column_node);
            self.read_type_and_options(column, Cursor::new(&definition), &types[..index])?;
        } else if declared.name == "ENUM" {
            self.checks.push(vec![column_node, Node::Word("IN".into()), Node::Group(declared.arguments.to_vec())]);
        }
        while !cursor.rest().is_empty() {
            self.read_option(column, &mut cursor)?;
        }
        Ok(())
    }

    /// Reads one of the options that follow a column's type.
    fn read_option(&mut self, column: &mut ColumnDefinition, cursor: &mut Cursor) -> Result<()> {
        let this_column = [quote(&column.name)];
        if cursor.eat("not null") {
            column.not_null = true;
        } else if cursor.eat("primary key") {
            self.key = this_column.to_vec();
        } else if cursor.eat("unique key") || cursor.eat("unique") {
            self.add_unique(&this_column);
        } else if cursor.eat("references") {
            self.add_foreign_key(&this_column, cursor)?;
        } else if cursor.eat("check") {
            self.checks.push(cursor.next_group()?.to_vec());
        } else if cursor.eat("default") {
            // The first node is taken whatever it is, since `NULL` also starts an option.
            let first = cursor.take();
            column.default = Some(first.into_iter().chain(cursor.until(OPTION_STARTS)).cloned().collect());
        } else if cursor.eat("generated always as identity") || cursor.eat("generated by default as identity") {
            cursor.group();
        } else if cursor.eat("generated always as") || cursor.eat("as") {
            column.formula = Some(cursor.next_group()?.to_vec());
        } else if cursor.eat("on update") {
            cursor.until(OPTION_STARTS);
            self.dropped.push(format!("ON UPDATE of {}", column.name));
        } else if cursor.eat(IGNORED_SETTINGS) || cursor.eat("character set") {
            // The value may have a schema in front of it.
            while cursor.take().is_some() && cursor.eat(".") {}
        } else if !cursor.eat(IGNORED_FLAGS) {
            let stray = translate(&cursor.rest()[..1], &[])?;
            bail!("`{stray}` is out of place after the column {}. Look for a missing comma", column.name);
        }
        Ok(())
    }

    fn add_unique(&mut self, columns: &[String]) {
        self.constraints.push(format!("UNIQUE ({})", columns.join(", ")));
    }

    /// `cursor` is just past `REFERENCES`.
    fn add_foreign_key(&mut self, columns: &[String], cursor: &mut Cursor) -> Result<()> {
        let mut sql = format!("FOREIGN KEY ({}) REFERENCES {}", columns.join(", "), quote(cursor.name()?));
        if let Some(parent_columns) = cursor.group() {
            sql += &format!(" ({})", quoted_names(parent_columns)?.join(", "));
        }
        cursor.eat("match full|simple");
        let clauses = cursor.rest();
        while FOREIGN_KEY_CLAUSES.iter().any(|clause| cursor.eat(clause)) {}
        let clauses = &clauses[..clauses.len() - cursor.rest().len()];
        for word in clauses.iter().filter_map(Node::name) {
            sql += &format!(" {}", word.to_uppercase());
        }
        self.constraints.push(sql);
        Ok(())
    }

    fn note_dropped_clause(&mut self, clause: &[Node]) {
        let sql = translate(clause, &[]).unwrap_or_default();
        self.dropped.push(format!("`{}`", truncate(&sql, MAX_CLAUSE_CHARS)));
    }
}

/// The names in a list of columns.
pub fn quoted_names(list: &[Node]) -> Result<Vec<String>> {
    split_at_commas(list).map(|item| Cursor::new(item).name().map(quote)).collect()
}

/// Whether a MySQL index comes next. PostgreSQL lets a column be called `key` or `index`, but has no list of names
/// after one.
fn is_index(cursor: Cursor) -> bool {
    cursor.next_is("key|index") && cursor.rest().iter().take(MAX_NODES_TO_INDEX_COLUMNS).any(is_list_of_names)
}

fn is_list_of_names(node: &Node) -> bool {
    matches!(node, Node::Group(inside) if inside.first().and_then(Node::name).is_some())
}

/// A domain's definition, with a column in the place of `VALUE`.
fn replace_value_keyword(nodes: &[Node], column: &Node) -> Vec<Node> {
    let mut replaced = Vec::new();
    for node in nodes {
        replaced.push(match node {
            Node::Group(inside) => Node::Group(replace_value_keyword(inside, column)),
            _ if node.is("value") => column.clone(),
            _ => node.clone(),
        });
    }
    replaced
}
