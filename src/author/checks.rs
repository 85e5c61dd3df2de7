//! What a table's CHECK constraints say of its columns, read from their text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::text::pattern;
use crate::world::Table;
use crate::world::sql::constants;

pub struct Check {
    pub name: String,
    pub expression: String,
}

pub fn checks(table: &Table) -> Vec<Check> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(?:\bCONSTRAINT\s+["`\[]?(\w+)["`\]]?\s+)?\bCHECK\s*\("#));
    let check = |found: regex::Captures| {
        let name = found.get(1).map_or("", |name| name.as_str()).to_owned();
        Check { name, expression: until_closed(&table.sql[found.get_match().end()..]).trim().to_owned() }
    };
    START.captures_iter(&table.sql).map(check).collect()
}

/// `sql` up to the bracket that closes one opened before it.
pub fn until_closed(sql: &str) -> &str {
    let (mut depth, mut in_text) = (0_usize, false);
    let end = sql.find(|c| {
        match c {
            '\'' => in_text = !in_text,
            '(' if !in_text => depth += 1,
            ')' if !in_text && depth == 0 => return true,
            ')' if !in_text => depth -= 1,
            _ => {}
        }
        false
    });
    &sql[..end.unwrap_or(sql.len())]
}

/// What follows each mention of `column` in `sql`, past any closing quote, bracket or space.
pub fn after<'a>(sql: &'a str, column: &str) -> Vec<&'a str> {
    let is_part = |c: char| c.is_alphanumeric() || c == '_' || c == '\'';
    let (lower, column) = (sql.to_ascii_lowercase(), column.to_ascii_lowercase());
    let sides = lower.match_indices(&column).map(|(at, _)| (&sql[..at], &sql[at + column.len()..]));
    let mentions = sides.filter(|(before, rest)| !before.ends_with(is_part) && !rest.starts_with(is_part));
    mentions.map(|(_, rest)| rest.trim_start_matches(|c: char| c.is_whitespace() || "\"`])".contains(c))).collect()
}

/// What follows `operator` wherever it is applied to `column`.
pub fn operands<'a>(sql: &'a str, column: &str, operator: &str) -> Vec<&'a str> {
    let past = |rest: &'a str| {
        let (word, operand) = rest.split_at_checked(operator.len())?;
        word.eq_ignore_ascii_case(operator).then(|| operand.trim_start_matches(['=', ' ', '\n']))
    };
    after(sql, column).into_iter().filter_map(past).collect()
}

/// The values that a `column IN (…)` lists. The longest list is the column's own; the others are conditions.
pub fn listed_values(checks: &[Check], column: &str) -> Vec<Value> {
    let lists = checks
        .iter()
        .flat_map(|check| operands(&check.expression, column, "IN"))
        .filter_map(|list| list.strip_prefix('('));
    lists.map(|list| constants(until_closed(list)).collect::<Vec<_>>()).max_by_key(Vec::len).unwrap_or_default()
}
