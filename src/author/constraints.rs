//! What a table's CHECK constraints say of its columns, read from their text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::data::scanner::{Dialect, tokens};
use crate::text::static_regex;
use crate::world::Table;
use crate::world::sql::constants;

pub struct CheckConstraint {
    /// Empty where it has none.
    pub name: String,
    pub expression: String,
}

pub fn check_constraints(table: &Table) -> Vec<CheckConstraint> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| static_regex(r#"(?i)(?:\bCONSTRAINT\s+["`\[]?(\w+)["`\]]?\s+)?\bCHECK\s*\("#));
    let mut checks = Vec::new();
    for start in START.captures_iter(&table.sql) {
        let name = start.get(1).map_or("", |name| name.as_str());
        let expression = until_closed(&table.sql[start.get_match().end()..]);
        checks.push(CheckConstraint { name: name.to_owned(), expression: expression.trim().to_owned() });
    }
    checks
}

/// `sql` up to the bracket that closes one opened before it.
pub fn until_closed(sql: &str) -> &str {
    let mut depth = 0_usize;
    for token in tokens(sql, Dialect::Sqlite) {
        match token.text {
            "(" => depth += 1,
            ")" if depth == 0 => return &sql[..token.offset],
            ")" => depth -= 1,
            _ => {}
        }
    }
    sql
}

/// Whether `sql`, or one of SQLite's error messages, names the column.
pub fn mentions(sql: &str, column: &str) -> bool {
    !text_after_mentions(sql, column).is_empty()
}

/// What follows each mention of `column` in `sql`, past any rounding of it, closing quote, bracket or space.
fn text_after_mentions<'a>(sql: &'a str, column: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    for (offset, _) in sql.to_ascii_lowercase().match_indices(&column.to_ascii_lowercase()) {
        let before = &sql[..offset];
        let rest = &sql[offset + column.len()..];
        if !before.ends_with(is_part_of_word) && !rest.starts_with(is_part_of_word) {
            let is_rounded = before.trim_end_matches('"').ends_with("round(");
            let rest = rest.split_once(')').filter(|_| is_rounded).map_or(rest, |(_, after)| after);
            found.push(rest.trim_start_matches(|c: char| c.is_whitespace() || "\"`])".contains(c)));
        }
    }
    found
}

/// A single quote counts, so that the text `'status'` is not taken for the column.
fn is_part_of_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '\''
}

/// All that follows `operator`, wherever it is applied to `column`. `<` also finds `<=`.
pub fn text_after_operator<'a>(sql: &'a str, column: &str, operator: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    for rest in text_after_mentions(sql, column) {
        if let Some((start, operand)) = rest.split_at_checked(operator.len())
            && start.eq_ignore_ascii_case(operator)
        {
            found.push(operand.trim_start_matches(['=', ' ', '\n']));
        }
    }
    found
}

/// The values that a `column IN (…)` lists. The longest list is the column's own; the others are conditions.
pub fn listed_values(checks: &[CheckConstraint], column: &str) -> Vec<Value> {
    checks
        .iter()
        .flat_map(|check| text_after_operator(&check.expression, column, "IN"))
        .filter_map(|rest| rest.strip_prefix('('))
        .map(|list| constants(until_closed(list)).collect::<Vec<_>>())
        .max_by_key(Vec::len)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bracket_outside_quotes_and_comments_closes() {
        assert_eq!(until_closed("length(a) > 1), b TEXT"), "length(a) > 1");
        assert_eq!(until_closed("a IN (':)', 'it''s'))"), "a IN (':)', 'it''s')");
        assert_eq!(until_closed("\"owner's\" > 0 /* :) */)"), "\"owner's\" > 0 /* :) */");
        assert_eq!(until_closed("a > (1"), "a > (1");
    }
}
