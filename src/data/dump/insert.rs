//! Runs `INSERT` and `COPY`. Each value is given the form that its column's type calls for.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rusqlite::types::Value as Cell;

use super::loader::DumpLoader;
use super::nodes::{self, Cursor, Node, column_names, split_at_commas};
use super::table::Column;
use super::types::Kind;
use super::values::{Converted, unread};
use crate::data::script::explain;
use crate::data::sqlite::quote;

/// How `COPY` writes a null.
const COPY_NULL: &str = "\\N";
/// Stands where another statement would have its `ON CONFLICT`, for MySQL's `REPLACE`.
const REPLACE: &str = "REPLACE";

/// A row's values by their columns' positions. A column that is left out takes its default.
type NewRow = Vec<(usize, Converted)>;

impl DumpLoader<'_> {
    /// `cursor` is at `INSERT` or `REPLACE`.
    pub fn insert(&mut self, mut cursor: Cursor) -> Result<()> {
        let whole = cursor.rest();
        let replaces = cursor.take().is_some_and(|verb| verb.is("replace"));
        cursor.eat("low_priority|high_priority|delayed");
        let ignores = cursor.eat("ignore");
        cursor.eat("into");
        let Some(named) = self.table_for_rows(&mut cursor)? else { return Ok(()) };
        let table = self.catalogue.holder(named);
        let is_query = |inside: &[Node]| inside.first().is_some_and(|first| first.is("select|with"));
        let list = if cursor.clone().group().is_some_and(is_query) { None } else { cursor.group() };
        let mut positions = self.positions(named, list)?;
        cursor.eat("overriding system|user value");
        let (source, ending) = split_off_ending(cursor.rest());
        let conflict = match self.conflict_clause(table, ending) {
            Ok(None) if replaces => REPLACE.to_owned(),
            Ok(None) if ignores => "ON CONFLICT DO NOTHING".to_owned(),
            Ok(clause) => clause.unwrap_or_default(),
            Err(error) => return self.note_not_run(&error),
        };
        let mut source = Cursor::new(source);
        if source.eat("default values") {
            self.insert_row(table, Vec::new(), &conflict)
        } else if source.eat("set") {
            let assignments: Vec<&[Node]> = split_at_commas(source.rest()).collect();
            let columns = &self.catalogue.tables[table];
            positions = assignments
                .iter()
                .map(|item| columns.expect_column(Cursor::new(item).name()?))
                .collect::<Result<_>>()?;
            let values = assignments.iter().map(|item| item.get(2..).unwrap_or_default());
            self.insert_row(table, self.row_of(table, &positions, values)?, &conflict)
        } else if source.eat("values|value") {
            for item in split_at_commas(source.rest()) {
                let mut item = Cursor::new(item);
                let values = item.next_group()?;
                // MySQL may name the new row for the statement's ending.
                ensure!(item.rest().is_empty() || item.next_is("as"), "two rows have no comma between them. Add it");
                let values = split_at_commas(values).filter(|_| !values.is_empty());
                self.insert_row(table, self.row_of(table, &positions, values)?, &conflict)?;
            }
            Ok(())
        } else {
            match self.translator(whole).query(source.rest()).and_then(|query| self.select_all(&query)) {
                Ok(rows) => self.insert_selected(table, &positions, rows, &conflict),
                Err(error) => self.note_not_run(&error),
            }
        }
    }

    /// The positions, in the table that holds its rows, of the columns in `list`, or else of all of a table's.
    fn positions(&self, named: usize, list: Option<&[Node]>) -> Result<Vec<usize>> {
        let holder = &self.catalogue.tables[self.catalogue.holder(named)];
        let own = &self.catalogue.tables[named].columns;
        let names = match list.filter(|list| !list.is_empty()) {
            Some(list) => column_names(list)?,
            None => {
                if own.is_empty() { &holder.columns } else { own }.iter().map(|column| column.name.clone()).collect()
            }
        };
        names.iter().map(|name| holder.expect_column(name)).collect()
    }

    fn row_of<'n>(
        &self,
        table: usize,
        positions: &[usize],
        values: impl Iterator<Item = &'n [Node]>,
    ) -> Result<NewRow> {
        let mut row = Vec::with_capacity(positions.len());
        for (index, nodes) in values.enumerate() {
            let &position =
                positions.get(index).context("a row has more values than there are columns. Fix the row")?;
            if matches!(nodes, [only] if only.is("default")) || nodes.first().is_some_and(|first| first.is("nextval")) {
                continue;
            }
            let kind = self.catalogue.tables[table].columns[position].data_type.kind;
            let value = match self.session.literal(nodes, kind) {
                Some(literal) => literal,
                None => self.evaluate(nodes, kind)?,
            };
            row.push((position, value));
        }
        Ok(row)
    }

    /// What SQLite cannot work out, such as a password's hash, is kept as it is written.
    fn evaluate(&self, nodes: &[Node], kind: Kind) -> Result<Converted> {
        let expression = nodes::parse_with(nodes, self.session.dialect, |parser| parser.parse_expr())
            .context("a value cannot be read. Write it out, or dump the database")?;
        let translator = self.translator(nodes);
        let Ok(sql) = translator.write(&expression) else { return Ok(unread(Cell::Text(expression.to_string()))) };
        let sql = if kind == Kind::Text { translator.cast(sql, kind)? } else { sql };
        let value = self.db.query_row(&format!("SELECT {}", sql.text), [], |row| row.get(0));
        Ok(self.session.convert(value.map_err(|error| anyhow!(explain(self.db, &error)))?, kind))
    }

    pub fn insert_selected(
        &mut self,
        table: usize,
        positions: &[usize],
        rows: Vec<Vec<Cell>>,
        conflict: &str,
    ) -> Result<()> {
        for cells in rows {
            let columns = &self.catalogue.tables[table].columns;
            let convert = |(&position, cell): (&usize, Cell)| {
                (position, self.session.convert(cell, columns[position].data_type.kind))
            };
            self.insert_row(table, positions.iter().zip(cells).map(convert).collect(), conflict)?;
        }
        Ok(())
    }

    fn insert_row(&mut self, index: usize, mut row: NewRow, conflict: &str) -> Result<()> {
        let columns = &mut self.catalogue.tables[index].columns;
        for (position, converted) in &row {
            columns[*position].loss = columns[*position].loss.or(converted.loss);
        }
        let table = &self.catalogue.tables[index];
        let name = quote(table.stored.as_ref().map_or("", |stored| &stored.name));
        // A dump may give a value for a computed column. MySQL numbers a row that gives null.
        row.retain(|(position, converted)| {
            let column = &table.columns[*position];
            column.formula.is_none()
                && !(column.first_serial.is_some() && converted.value == Cell::Null && self.session.is_mysql())
        });
        let mut names: Vec<String> = row.iter().map(|(position, _)| quote(&table.columns[*position].name)).collect();
        let mut values = vec!["?".to_owned(); row.len()];
        for (position, column) in table.columns.iter().enumerate().filter(|(_, column)| column.first_serial.is_some()) {
            if row.iter().all(|(given, _)| *given != position) {
                let own = quote(&column.name);
                values.push(format!(
                    "(SELECT max(coalesce(max({own}), 0) + 1, {}) FROM {name})",
                    self.first_serial(&table.name.table, column)
                ));
                names.push(own);
            }
        }
        let sql = match conflict {
            _ if names.is_empty() => format!("INSERT INTO {name} DEFAULT VALUES"),
            REPLACE => format!("REPLACE INTO {name} ({}) VALUES ({})", names.join(", "), values.join(", ")),
            _ => format!("INSERT INTO {name} ({}) VALUES ({}) {conflict}", names.join(", "), values.join(", ")),
        };
        let parameters = rusqlite::params_from_iter(row.into_iter().map(|(_, converted)| converted.value));
        let inserted = self.db.prepare_cached(&sql).and_then(|mut insert| insert.execute(parameters));
        inserted.map(drop).map_err(|error| anyhow!(explain(self.db, &error)))
    }

    /// Where a column's numbering starts: as its sequence was told to, or else as it was itself.
    fn first_serial(&self, table: &str, column: &Column) -> i64 {
        let in_default =
            column.default.as_deref().and_then(|default| Cursor::new(default).next_group().ok()?.first()?.as_text());
        let by_default = format!("{table}_{}_seq", column.name).to_lowercase();
        let sequence = in_default
            .and_then(|name| name.rsplit('.').next())
            .map_or(by_default, |name| name.trim_matches('"').to_lowercase());
        self.catalogue.sequence_starts.get(&sequence).copied().or(column.first_serial).unwrap_or(1)
    }

    /// Inserts the tab-separated `rows` that follow a `COPY`. `cursor` is just past that word.
    pub fn copy_rows(&mut self, mut cursor: Cursor, rows: &str) -> Result<()> {
        let Some(named) = self.table_for_rows(&mut cursor)? else { return Ok(()) };
        let table = self.catalogue.holder(named);
        let positions = self.positions(named, cursor.group())?;
        if !cursor.eat("from stdin") || !cursor.rest().is_empty() {
            bail!("only a plain COPY … FROM stdin can be read. Dump the rows with pg_dump");
        }
        // The first line is what is left of the statement's own.
        for (number, line) in rows.split('\n').enumerate().skip(1) {
            let cells: Vec<Cell> = line.split('\t').map(copy_cell).collect();
            ensure!(
                cells.len() == positions.len(),
                "its row {number} has {} values for {} columns. Fix the row",
                cells.len(),
                positions.len()
            );
            self.insert_selected(table, &positions, vec![cells], "").with_context(|| format!("its row {number}"))?;
        }
        Ok(())
    }
}

/// The rows or the query of an `INSERT`, and then what it says about conflicts, without any `RETURNING`.
fn split_off_ending(nodes: &[Node]) -> (&[Node], &[Node]) {
    let nodes = Cursor::new(nodes).until("returning");
    let start = nodes.windows(2).position(|pair| pair[0].is("on") && pair[1].is("conflict|duplicate"));
    nodes.split_at(start.unwrap_or(nodes.len()))
}

/// The value of a cell of `COPY`, without its escapes.
fn copy_cell(cell: &str) -> Cell {
    if cell == COPY_NULL {
        return Cell::Null;
    }
    let mut text = String::with_capacity(cell.len());
    let mut chars = cell.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            text.push(c);
        } else if let Some(code) = chars.next() {
            text.push(unescape(code));
        }
    }
    Cell::Text(text)
}

fn unescape(code: char) -> char {
    match code {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'b' => '\x08',
        'f' => '\x0c',
        'v' => '\x0b',
        itself => itself,
    }
}
