//! Reads TOML into a serde type, going on past each bad key so that all of them are reported at once.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};

use super::{Place, Problem, Problems, did_you_mean};

const MAX_PROBLEMS: usize = 100;

/// What could be read, and the top of the file. None if it is not TOML at all.
pub fn read_toml<T: DeserializeOwned>(name: &str, text: &str, problems: &mut Problems) -> Option<(T, Place)> {
    let mut reader =
        Reader { text, breaks: text.match_indices('\n').map(|(at, _)| at).collect(), lines: HashMap::new() };
    let mut document = match DeTable::parse(text) {
        Ok(table) => reader.convert(&DeValue::Table(table.into_inner()), ""),
        Err(error) => {
            let line = reader.line(error.span().map_or(0, |span| span.start));
            let message = format!("this is not valid TOML: {}. Mend the line.", error.message().trim());
            problems.0.push(Problem { file: name.to_owned(), line, message });
            return None;
        }
    };
    let top = Place::top_of(name, reader.lines);
    for _ in 0..MAX_PROBLEMS {
        let error = match serde_path_to_error::deserialize(&document) {
            Ok(read) => return Some((read, top)),
            Err(error) => error,
        };
        let mut path: Vec<_> = error.path().iter().cloned().collect();
        let place = path.iter().fold(top.clone(), |place, segment| place.at(step(segment)));
        // Removing a list's item would renumber the rest, so the whole key goes.
        while path.pop_if(|segment| !matches!(segment, Segment::Map { .. })).is_some() {}
        let key = path.pop().map(|segment| step(&segment)).unwrap_or_default();
        problems.add(&place, explain(&key, &error.inner().to_string()));
        let pointer: String =
            path.iter().map(|s| format!("/{}", step(s).replace('~', "~0").replace('/', "~1"))).collect();
        document.pointer_mut(&pointer)?.as_object_mut()?.shift_remove(&key)?;
    }
    None
}

fn step(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

/// Serde's message, in a pack author's terms.
fn explain(key: &str, message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field") {
        let unknown = quoted.next().unwrap_or(key);
        return format!("unknown key `{unknown}`. {}", did_you_mean(unknown, quoted));
    }
    let plainer = [("a sequence", "a list"), ("sequence", "list"), ("a map", "a table"), ("map", "table")];
    let mut message = plainer.iter().fold(message.to_owned(), |text, (from, to)| text.replace(from, to));
    for number in ["u32", "u64", "usize"] {
        message = message.replace(number, "a whole number, 0 or more");
    }
    if let Some((before, _)) = message.split_once("expected struct") {
        message = format!("{before}expected a table");
    }
    let hint = if message.contains("table, expected a list") { format!("Write [[{key}]]") } else { "Change it".into() };
    format!("`{key}`: {}. {hint}.", message.replace("f64", "a number"))
}

struct Reader<'a> {
    text: &'a str,
    breaks: Vec<usize>,
    lines: HashMap<String, (usize, usize)>,
}

impl Reader<'_> {
    fn line(&self, offset: usize) -> usize {
        self.breaks.partition_point(|at| *at < offset) + 1
    }

    /// The parser bounds nesting, so this recursion is bounded too.
    fn convert(&mut self, value: &DeValue, path: &str) -> Value {
        match value {
            DeValue::String(text) => Value::from(text.as_ref()),
            DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix()).map_or(Value::Null, Value::from),
            DeValue::Float(n) => n.as_str().parse::<f64>().map_or(Value::Null, Value::from),
            DeValue::Boolean(truth) => Value::from(*truth),
            DeValue::Datetime(moment) => Value::from(moment.to_string().replacen('T', " ", 1)),
            DeValue::Array(items) => items
                .iter()
                .enumerate()
                .map(|(i, item)| self.child(format!("{path}/{i}"), item.span().start, item))
                .collect(),
            DeValue::Table(table) => {
                let entry = |(key, item): (&toml::Spanned<toml::de::DeString>, _)| {
                    (key.get_ref().to_string(), self.child(format!("{path}/{}", key.get_ref()), key.span().start, item))
                };
                Value::Object(table.iter().map(entry).collect())
            }
        }
    }

    fn child(&mut self, path: String, key_offset: usize, item: &toml::Spanned<DeValue>) -> Value {
        let written = self.text.get(item.span()).unwrap_or_default();
        let opens_block = written.starts_with("\"\"\"\n") || written.starts_with("'''\n");
        let value = self.convert(item.get_ref(), &path);
        self.lines.insert(path, (self.line(key_offset), self.line(item.span().start) + usize::from(opens_block)));
        value
    }
}
