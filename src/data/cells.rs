//! The types that a column of text cells stands for.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::json::MAX_DEPTH;
use crate::text::pattern;

/// Longer runs of digits are ids, which a float would round.
const MAX_DIGITS: usize = 15;

#[derive(Clone, Copy)]
enum Kind {
    Truth,
    /// A number with this decimal mark.
    Number(char),
}

/// A column's values. It has a type only if every cell fits, so `00123` keeps `124` beside it as text.
/// `likes_commas` settles a column that reads either way, as `1,250` and `12.000` do.
pub fn typed(cells: &[&str], likes_commas: bool) -> Vec<Value> {
    let marks = if likes_commas { [',', '.'] } else { ['.', ','] };
    let is_gap = |cell: &str| {
        let gaps = ["", "null", "none", "nan", "n/a", "na", "#n/a", "\\n", "-"];
        gaps.iter().any(|gap| cell.eq_ignore_ascii_case(gap))
    };
    for kind in [Kind::Number(marks[0]), Kind::Number(marks[1]), Kind::Truth] {
        let read = |cell: &&str| if is_gap(cell) { Some(Value::Null) } else { kind.read(cell) };
        let values: Vec<Value> = cells.iter().map(read).collect::<Option<_>>().unwrap_or_default();
        if values.iter().any(Value::is_f64) {
            return values.iter().map(|value| value.as_f64().into()).collect();
        } else if values.iter().any(|value| !value.is_null()) {
            return values;
        }
    }
    let text = |cell: &&str| match *cell {
        "" | "NULL" | "\\N" => Value::Null,
        cell => nested(cell).unwrap_or_else(|| cell.into()),
    };
    cells.iter().map(text).collect()
}

/// The decimal mark of a cell that is a number with only one of the two.
pub fn sure_mark(cell: &str) -> Option<char> {
    match ['.', ','].map(|mark| cell.contains(mark) && number(cell, mark).is_some()) {
        [true, _] if number(cell, ',').is_none() => Some('.'),
        [_, true] if number(cell, '.').is_none() => Some(','),
        _ => None,
    }
}

/// Whether a row only adds up those above it.
pub fn is_total(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty()).peekable();
    let label = filled.next().map(|cell| cell.trim_end_matches(':').to_lowercase()).unwrap_or_default();
    ["total", "totals", "grand total", "sum"].contains(&label.as_str())
        && filled.peek().is_some()
        && filled.all(|cell| number(cell, '.').or_else(|| number(cell, ',')).is_some())
}

impl Kind {
    fn read(self, cell: &str) -> Option<Value> {
        match self {
            Self::Truth => cell.to_ascii_lowercase().parse::<bool>().ok().map(Value::Bool),
            Self::Number(mark) => number(cell, mark),
        }
    }
}

fn number(cell: &str, mark: char) -> Option<Value> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [(',', "\\."), ('.', ",")].map(|(group, mark)| {
            let whole = format!("0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{group}'’\u{a0}\u{202f}][0-9]{{3}})+");
            let spaced = format!("[1-9][0-9]{{0,2}}( [0-9]{{3}})+{mark}[0-9]+|[1-9][0-9]{{0,2}} [0-9]{{3}}");
            let fraction = format!("{mark}[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+");
            pattern(&format!("^[-−]?(({whole})({fraction})?|{spaced}|{mark}[0-9]+)$"))
        })
    });
    // Accountants write a debt as (7.50) or 7.50-.
    let debt = cell.strip_prefix('(').map_or(cell.strip_suffix('-'), |rest| rest.strip_suffix(')'));
    if let Some(amount) = debt.filter(|amount| amount.contains(mark) && !amount.contains(['(', '-'])) {
        return number(&format!("-{amount}"), mark);
    }
    if !FORMS[usize::from(mark == ',')].is_match(cell) {
        return None;
    }
    let plain = |c: char| match c {
        _ if c == mark => Some('.'),
        '−' => Some('-'),
        '0'..='9' | '-' | '+' | 'e' | 'E' => Some(c),
        _ => None,
    };
    let plain: String = cell.chars().filter_map(plain).collect();
    if plain.contains(['.', 'e', 'E']) {
        serde_json::Number::from_f64(plain.parse().ok()?).map(Value::Number)
    } else {
        plain.parse::<i64>().ok().filter(|_| plain.len() <= MAX_DIGITS).map(Value::from)
    }
}

/// The array or object that a cell spells, as JSON or as Python prints it.
fn nested(cell: &str) -> Option<Value> {
    if !(cell.starts_with(['[', '{']) || cell.starts_with('(') && cell.contains(',')) {
        return None;
    }
    crate::types::nested(cell).or_else(|| {
        let mut rest = cell.chars().peekable();
        python(&mut rest, 0).filter(|_| rest.next().is_none())
    })
}

fn python(rest: &mut Peekable<Chars>, depth: usize) -> Option<Value> {
    let peek = |rest: &mut Peekable<Chars>| {
        while rest.next_if(|c| c.is_whitespace()).is_some() {}
        rest.peek().copied()
    };
    let close = match peek(rest).filter(|_| depth < MAX_DEPTH)? {
        '[' => ']',
        '(' => ')',
        '{' => '}',
        '\'' | '"' => return python_text(rest),
        _ => {
            let word: String =
                std::iter::from_fn(|| rest.next_if(|c| c.is_alphanumeric() || "+-.".contains(*c))).collect();
            let word = word.to_lowercase();
            return if ["none", "nan"].contains(&word.as_str()) { Some(Value::Null) } else { word.parse().ok() };
        }
    };
    rest.next();
    let (mut items, mut fields) = (Vec::new(), serde_json::Map::new());
    while peek(rest)? != close {
        let item = python(rest, depth + 1)?;
        if close == '}' && peek(rest)? == ':' {
            rest.next();
            fields.insert(crate::types::plain(&item), python(rest, depth + 1)?);
        } else {
            items.push(item);
        }
        if peek(rest)? != close {
            rest.next_if_eq(&',')?;
        }
    }
    rest.next();
    if close == '}' && items.is_empty() { Some(fields.into()) } else { fields.is_empty().then(|| items.into()) }
}

fn python_text(rest: &mut Peekable<Chars>) -> Option<Value> {
    let quote = rest.next()?;
    let coded = |rest: &mut Peekable<Chars>, digits| {
        char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?)
    };
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            end if end == quote => return Some(text.into()),
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => coded(rest, 2)?,
                'u' => coded(rest, 4)?,
                'U' => coded(rest, 8)?,
                itself => itself,
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn column(cells: &[&str]) -> Value {
        typed(cells, false).into()
    }

    #[test]
    fn ids_stay_text() {
        assert_eq!(column(&["00123", "124"]), json!(["00123", "124"]));
        assert_eq!(column(&["+4915112345", "12e4"]), json!(["+4915112345", "12e4"]));
        assert_eq!(column(&["4111111111111111"]), json!(["4111111111111111"]));
        assert_eq!(column(&["NA", "None"]), json!(["NA", "None"]));
    }

    #[test]
    fn numbers_are_read_however_they_are_spelled() {
        assert_eq!(column(&["7", "", "-2", "N/A"]), json!([7, null, -2, null]));
        assert_eq!(column(&["1.234,50", "3", "0,5"]), json!([1234.5, 3.0, 0.5]));
        assert_eq!(column(&["1,234.50", "1e-05"]), json!([1234.5, 0.00001]));
        assert_eq!(column(&["(7.50)", "2.5-"]), json!([-7.5, -2.5]));
        assert_eq!(column(&["41,000"]), json!([41000]));
        assert_eq!(typed(&["1,250"], true), [json!(1.25)]);
        assert_eq!(column(&["TRUE", "False"]), json!([true, false]));
    }

    #[test]
    fn python_literals_are_json() {
        let cells = [r#"{'a': [1, 2.5, None,], 'b': ("it's", True), 3: '\xe9'}"#, "[draft]", "(a, b)"];
        assert_eq!(column(&cells), json!([{"a": [1, 2.5, null], "b": ["it's", true], "3": "é"}, "[draft]", "(a, b)"]));
        assert!(column(&[&"[".repeat(100_000)])[0].is_string());
    }
}
