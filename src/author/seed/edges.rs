//! Values that a failed CHECK hints at.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rusqlite::{Connection, params_from_iter};
use serde_json::{Value, json};

use crate::author::checks::{operands, until_closed};
use crate::data::quote;
use crate::types::{SeededRng, plain};
use crate::world::Table;
use crate::world::sql::{constants, from_sql, to_sql};

/// A value for the column at `place` that `check` may like better.
pub fn suggest(
    db: &Connection,
    table: &Table,
    check: &str,
    place: usize,
    row: &[Value],
    rng: &mut SeededRng,
) -> Option<Value> {
    let column = &table.columns[place];
    let mut ideas: Vec<Value> = Vec::new();
    for rest in ["=", "<", ">", "BETWEEN"].iter().flat_map(|operator| operands(check, &column.name, operator)) {
        let bound = evaluate(db, table, operand(rest), row);
        ideas.extend(bound.iter().flat_map(|bound| around(bound, rng)));
    }
    for (operator, example) in [("GLOB", glob as fn(&str, &mut SeededRng) -> String), ("LIKE", like), ("REGEXP", regex)]
    {
        let patterns = operands(check, &column.name, operator).into_iter().filter_map(|rest| constants(rest).next());
        ideas.extend(patterns.map(|pattern| example(&plain(&pattern), rng).into()));
    }
    let numbers: Vec<f64> = constants(check).filter_map(|constant| constant.as_f64()).collect();
    match &row[place] {
        Value::Number(_) => {
            let (low, high) =
                (numbers.choose(rng).copied().unwrap_or(0.0), numbers.choose(rng).copied().unwrap_or(9.0));
            let between = low + (high - low) * f64::from(rng.random_range(0..=100_u32)) / 100.0;
            let multiple = high * f64::from(rng.random_range(1..=9_u32));
            let fit =
                |n: f64| if row[place].is_f64() { json!((n * 100.0).round() / 100.0) } else { json!(n.round() as i64) };
            ideas.extend([between, between, -between, multiple].map(fit));
        }
        Value::String(text) => {
            ideas.extend([text.to_uppercase(), text.to_lowercase()].map(Value::from));
            ideas.extend(constants(check).filter(Value::is_string));
            if let Some(length) = numbers.choose(rng).filter(|_| check.to_lowercase().contains("length")) {
                let filler = ["[0-9]", "[A-Z]"]
                    .choose(rng)?
                    .repeat((*length as usize + usize::from(rng.random::<bool>())).min(1000));
                ideas.extend(vec![Value::from(glob(&filler, rng)); 3]);
            }
            ideas.extend(check.to_lowercase().contains("json").then(|| json!(["{}", "[]"].choose(rng))));
        }
        _ => {}
    }
    ideas.extend(
        (!column.not_null && !table.key.contains(&place) && check.to_uppercase().contains("NULL"))
            .then_some(Value::Null),
    );
    // SQLite would store text in a number's column, and then find it greater than any limit.
    ideas.retain(|idea| !(row[place].is_number() && idea.is_string() || column.kind.contains("INT") && idea.is_f64()));
    ideas.retain(|idea| !idea.is_null() || !column.not_null && !table.key.contains(&place));
    ideas.choose(rng).cloned()
}

/// The start of `sql`, up to the end of one operand of a comparison.
fn operand(sql: &str) -> &str {
    let sql = until_closed(sql);
    let upper = sql.to_ascii_uppercase().replace('\n', " ");
    &sql[..[" AND ", " OR ", " THEN ", " ELSE ", " END"]
        .iter()
        .filter_map(|word| upper.find(word))
        .min()
        .unwrap_or(sql.len())]
}

fn evaluate(db: &Connection, table: &Table, expression: &str, row: &[Value]) -> Option<Value> {
    let columns: Vec<_> = table.columns.iter().map(|column| format!("? AS {}", quote(&column.name))).collect();
    let mut select = db.prepare_cached(&format!("SELECT {expression} FROM (SELECT {})", columns.join(", "))).ok()?;
    select.query_row(params_from_iter(row.iter().map(to_sql)), |found| found.get_ref(0).map(from_sql)).ok()
}

/// A bound, and values a little to either side of it.
fn around(bound: &Value, rng: &mut SeededRng) -> Vec<Value> {
    let step = rng.random_range(1..=9_i64);
    let shifted = |by: i64| match bound {
        Value::String(text) => {
            let (day, time) = text.split_at_checked(10)?;
            let day = day.parse::<jiff::civil::Date>().ok()?.checked_add(jiff::Span::new().days(by)).ok()?;
            Some(format!("{day}{time}").into())
        }
        _ => bound.as_i64().map(|n| json!(n.saturating_add(by))).or(bound.as_f64().map(|n| json!(n + by as f64))),
    };
    [Some(bound.clone()), Some(bound.clone()), shifted(step), shifted(-step)].into_iter().flatten().collect()
}

fn like(pattern: &str, rng: &mut SeededRng) -> String {
    glob(&pattern.replace('%', "*").replace('_', "?"), rng)
}

fn glob(pattern: &str, rng: &mut SeededRng) -> String {
    let part = |c: char| match c {
        '*' => "[0-9]{3}".to_owned(),
        '?' => "[A-Z]".to_owned(),
        '[' | ']' | '-' | '^' => c.to_string(),
        _ => ::regex::escape(&c.to_string()),
    };
    regex(&pattern.chars().map(part).collect::<String>(), rng)
}

/// Text that a simple pattern matches: classes, counts, and the first of any alternatives.
fn regex(pattern: &str, rng: &mut SeededRng) -> String {
    let mut rest = pattern.trim_start_matches("(?i)").chars().peekable();
    let mut text = String::new();
    while let Some(first) = rest.next() {
        let choices: Vec<char> = match first {
            '^' | '$' | '(' | ')' | '?' | '*' | '+' => continue,
            '|' => {
                rest.find(|c| *c == ')');
                continue;
            }
            '[' => class(&rest.by_ref().take_while(|c| *c != ']').collect::<String>()),
            '.' => class("a-z"),
            '\\' => match rest.next() {
                Some('d') => class("0-9"),
                Some('w' | 'S') => class("a-z"),
                Some('s') => vec![' '],
                other => other.into_iter().collect(),
            },
            itself => vec![itself],
        };
        let times = match rest.next_if(|c| "{+*".contains(*c)) {
            Some('{') => {
                let bounds: String = rest.by_ref().take_while(|c| *c != '}').collect();
                bounds.split(',').next().and_then(|least| least.parse().ok()).unwrap_or(1).min(1000)
            }
            Some(_) => 5,
            None => 1,
        };
        text.extend((0..times).filter_map(|_| choices.choose(rng)));
    }
    text
}

/// The characters of a class, and of those only the letters and digits if it has any.
fn class(inside: &str) -> Vec<char> {
    let inside: Vec<char> =
        if inside.starts_with('^') { "a-z".into() } else { inside.replace("\\d", "0-9").replace("\\w", "a-z") }
            .chars()
            .collect();
    let ranges = inside.windows(3).filter(|three| three[1] == '-').flat_map(|three| three[0]..=three[2]);
    let all: Vec<char> = ranges.chain(inside.iter().copied()).collect();
    let plain: Vec<char> = all.iter().copied().filter(|c| c.is_alphanumeric()).collect();
    if plain.is_empty() { all } else { plain }
}
