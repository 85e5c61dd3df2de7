//! Finds the expression that an INSERT or an UPDATE puts in each column. What it cannot follow, it leaves out.

use super::schema::Schema;
use super::sql::statements;
use crate::data::scanner::{Dialect, Token, TokenKind, tokens};

/// The words at which a list of expressions ends, outside brackets.
const LIST_ENDS: [&str; 9] = ["from", "where", "returning", "on", "union", "group", "order", "limit", "having"];

/// One expression, as its tokens in lower case. A parameter such as `:id` is two of them.
pub type Expression = Vec<String>;

/// One statement's write to one table.
pub struct Write {
    /// An index into the schema's tables.
    pub table: usize,
    pub is_insert: bool,
    /// Each column that it names, by its index, with the value.
    pub values: Vec<(usize, Expression)>,
}

pub fn expression(sql: &str) -> Expression {
    tokens(sql, Dialect::Sqlite)
        .filter(|token| !matches!(token.kind, TokenKind::Space | TokenKind::Comment))
        .map(spell)
        .collect()
}

/// A quoted name keeps one quote in front, so that it is never taken for a keyword or a symbol.
fn spell(token: Token) -> String {
    match token.kind {
        TokenKind::QuotedName => {
            let inside = token.text.get(1..token.text.len() - 1).unwrap_or_default();
            format!("\"{}", inside.replace("\"\"", "\"").to_ascii_lowercase())
        }
        _ => token.text.to_ascii_lowercase(),
    }
}

fn name_of(token: &str) -> &str {
    token.strip_prefix('"').unwrap_or(token)
}

/// The writes in a tool's SQL, or in the definition of a trigger.
pub fn writes_in(script: &str, schema: &Schema) -> Vec<Write> {
    let mut writes: Vec<Write> = Vec::new();
    for statement in statements(script) {
        let tokens = expression(statement.sql);
        for (at, token) in tokens.iter().enumerate() {
            let rest = &tokens[at + 1..];
            let write = match token.as_str() {
                "into" => read_insert(rest, schema),
                // An upsert updates the table that it inserts into.
                "update" if starts_with(rest, "set") => {
                    writes.last().map(|insert| read_set(insert.table, &rest[1..], schema))
                }
                "update" => read_update(rest, schema),
                _ => None,
            };
            writes.extend(write);
        }
    }
    writes
}

fn starts_with(tokens: &[String], word: &str) -> bool {
    tokens.first().is_some_and(|first| first == word)
}

/// The table that the tokens start with, and what follows its name and its alias.
fn read_table<'a>(tokens: &'a [String], schema: &Schema) -> Option<(usize, &'a [String])> {
    let (name, rest) = match tokens {
        [_, dot, name, rest @ ..] if dot == "." => (name, rest),
        _ => tokens.split_first()?,
    };
    let rest = if starts_with(rest, "as") { rest.get(2..)? } else { rest };
    Some((schema.position(name_of(name))?, rest))
}

fn read_insert(tokens: &[String], schema: &Schema) -> Option<Write> {
    let (table, mut rest) = read_table(tokens, schema)?;
    let mut columns: Vec<Option<usize>> = (0..schema.tables[table].columns.len()).map(Some).collect();
    if starts_with(rest, "(") {
        let names = split_list(&rest[1..]);
        columns = names.iter().map(|name| schema.tables[table].column(name_of(name.first()?))).collect();
        rest = rest.get(rest.iter().position(|token| token == ")")? + 1..)?;
    }
    let expressions = match rest {
        [values, _, first_row @ ..] if values == "values" => split_list(first_row),
        [select, list @ ..] if select == "select" => split_list(list),
        _ => Vec::new(),
    };
    // With a `*`, or a `WITH`, the columns cannot be paired off.
    let pairs = columns.iter().zip(&expressions).filter(|_| columns.len() == expressions.len());
    let values = pairs.filter_map(|(column, value)| Some(((*column)?, value.to_vec()))).collect();
    Some(Write { table, is_insert: true, values })
}

fn read_update(tokens: &[String], schema: &Schema) -> Option<Write> {
    let tokens = if starts_with(tokens, "or") { tokens.get(2..)? } else { tokens };
    let (table, rest) = read_table(tokens, schema)?;
    starts_with(rest, "set").then(|| read_set(table, &rest[1..], schema))
}

fn read_set(table: usize, tokens: &[String], schema: &Schema) -> Write {
    let mut values = Vec::new();
    for assignment in split_list(tokens) {
        if let [name, _equals, value @ ..] = assignment
            && let Some(column) = schema.tables[table].column(name_of(name))
        {
            values.push((column, value.to_vec()));
        }
    }
    Write { table, is_insert: false, values }
}

/// Cuts a list at its own commas. It ends at a closing bracket of its own, or at the next clause.
fn split_list(tokens: &[String]) -> Vec<&[String]> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut end = tokens.len();
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate() {
        // A parameter may be called `:from`.
        let is_parameter = at > 0 && tokens[at - 1] == ":";
        match token.as_str() {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            "," if depth == 0 => {
                items.push(&tokens[start..at]);
                start = at + 1;
            }
            word if depth == 0 && !is_parameter && (word == ")" || LIST_ENDS.contains(&word)) => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    items.push(&tokens[start..end]);
    items
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;

    use super::*;

    fn schema() -> Schema {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        db.execute_batch("CREATE TABLE t (a, \"order\")").unwrap();
        Schema::read(&db).unwrap()
    }

    fn assigned(sql: &str) -> Vec<String> {
        let values = writes_in(sql, &schema()).into_iter().flat_map(|write| write.values);
        values.map(|(column, value)| format!("{column}={}", value.concat())).collect()
    }

    #[test]
    fn each_form_of_write_is_followed() {
        assert_eq!(assigned("INSERT INTO t VALUES (:from, max(1, 2))"), ["0=:from", "1=max(1,2)"]);
        assert_eq!(assigned("REPLACE INTO main.T ([order]) SELECT 'a,b' FROM t"), ["1='a,b'"]);
        assert_eq!(assigned("UPDATE OR IGNORE t AS x SET \"order\" = 1, a = 2 WHERE a"), ["1=1", "0=2"]);
        assert_eq!(assigned("INSERT INTO t (a) VALUES (1) ON CONFLICT DO UPDATE SET a = 2"), ["0=1", "0=2"]);
        assert_eq!(assigned("CREATE TRIGGER g AFTER UPDATE ON t BEGIN UPDATE t SET a = 1; END"), ["0=1"]);
        assert!(assigned("INSERT INTO t SELECT * FROM t").is_empty());
    }

    #[test]
    fn any_text_gives_only_columns_that_exist() {
        let mut rng = crate::types::seeded_rng(0, "assignments");
        let pieces = ["into t", "update t", "update", "set", "(", ")", ",", "a", "=", "values", "as", "\"", "\"é", "."];
        let schema = schema();
        for _ in 0..3000 {
            let sql: Vec<&str> = (0..8).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            let writes = writes_in(&sql.join(" "), &schema);
            assert!(writes.iter().flat_map(|write| &write.values).all(|(column, _)| *column < 2));
        }
    }
}
