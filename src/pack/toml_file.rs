//! Reads TOML into a serde type, going on past each bad key so that all of them are reported at once.
//!
//! Serde stops at its first error. So the TOML is turned into JSON, and each key that serde refuses is reported,
//! removed from the JSON, and the rest is tried again.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problem::{KeyLines, Problem, Problems, TomlLocation, did_you_mean};

const MAX_PROBLEMS: usize = 100;

/// Serde's words for types, and what a pack's author calls them. They are replaced in this order.
const TYPE_NAMES: [(&str, &str); 8] = [
    ("a sequence", "a list"),
    ("sequence", "list"),
    ("a map", "a table"),
    ("map", "table"),
    ("u32", "a whole number, 0 or more"),
    ("u64", "a whole number, 0 or more"),
    ("usize", "a whole number, 0 or more"),
    ("f64", "a number"),
];

/// What could be read, and the place of the whole file. None if nothing could be, as when it is not TOML at all.
pub fn read_toml<T: DeserializeOwned>(
    file_name: &str,
    text: &str,
    problems: &mut Problems,
) -> Option<(T, TomlLocation)> {
    let mut converter = JsonConverter::new(text);
    let mut document = match DeTable::parse(text) {
        Ok(table) => converter.convert_table(table.get_ref(), ""),
        Err(error) => {
            let line = converter.line_at(error.span().map_or(0, |span| span.start));
            let message = format!("this is not valid TOML: {}. Fix the line.", error.message().trim());
            problems.0.push(Problem { file: file_name.to_owned(), line, message });
            return None;
        }
    };
    let top = TomlLocation::top_of(file_name, converter.lines);
    for _ in 0..MAX_PROBLEMS {
        let error = match serde_path_to_error::deserialize(&document) {
            Ok(parsed) => return Some((parsed, top)),
            Err(error) => error,
        };
        let path: Vec<&Segment> = error.path().iter().collect();
        let place = path.iter().fold(top.clone(), |place, segment| place.at(segment_name(segment)));
        let bad_key = BadKey::innermost_on(&path);
        problems.add(&place, explain(&bad_key.name, &error.inner().to_string()));
        document.pointer_mut(&bad_key.table_pointer)?.as_object_mut()?.shift_remove(&bad_key.name)?;
    }
    None
}

/// The key to remove, to get past an error.
#[derive(Default)]
struct BadKey {
    /// The JSON Pointer of the table that holds it.
    table_pointer: String,
    name: String,
}

impl BadKey {
    /// Removing one item of a list would renumber the rest, so the key of the whole list goes.
    fn innermost_on(path: &[&Segment]) -> Self {
        let Some(position) = path.iter().rposition(|segment| matches!(segment, Segment::Map { .. })) else {
            return Self::default();
        };
        let mut table_pointer = String::new();
        for segment in &path[..position] {
            table_pointer.push('/');
            table_pointer += &segment_name(segment).replace('~', "~0").replace('/', "~1");
        }
        Self { table_pointer, name: segment_name(path[position]) }
    }
}

fn segment_name(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

/// Serde's message, in a pack author's terms.
fn explain(key: &str, serde_message: &str) -> String {
    if serde_message.starts_with("unknown field") {
        // The message quotes the unknown name, and then each known one.
        let mut quoted = serde_message.split('`').skip(1).step_by(2);
        let unknown = quoted.next().unwrap_or(key);
        return format!("unknown key `{unknown}`. {}", did_you_mean(unknown, quoted));
    }
    let mut message = serde_message.to_owned();
    for (serde_name, plain_name) in TYPE_NAMES {
        message = message.replace(serde_name, plain_name);
    }
    if let Some((before, _)) = message.split_once("expected struct") {
        message = format!("{before}expected a table");
    }
    let fix = if message.contains("table, expected a list") { format!("Write [[{key}]]") } else { "Change it".into() };
    format!("`{key}`: {message}. {fix}.")
}

/// Turns parsed TOML into JSON, and notes the lines of each key on the way.
struct JsonConverter<'a> {
    text: &'a str,
    newline_offsets: Vec<usize>,
    lines: HashMap<String, KeyLines>,
}

impl<'a> JsonConverter<'a> {
    fn new(text: &'a str) -> Self {
        let newline_offsets = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { text, newline_offsets, lines: HashMap::new() }
    }

    fn line_at(&self, offset: usize) -> usize {
        self.newline_offsets.partition_point(|newline| *newline < offset) + 1
    }

    /// The parser bounds nesting, so this recursion is bounded too.
    fn convert(&mut self, value: &DeValue, path: &str) -> Value {
        match value {
            DeValue::String(text) => Value::from(text.as_ref()),
            DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix()).map_or(Value::Null, Value::from),
            DeValue::Float(n) => n.as_str().parse::<f64>().map_or(Value::Null, Value::from),
            DeValue::Boolean(truth) => Value::from(*truth),
            DeValue::Datetime(moment) => Value::from(moment.to_string().replacen('T', " ", 1)),
            DeValue::Array(items) => {
                let mut converted = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    converted.push(self.convert_child(format!("{path}/{index}"), item.span().start, item));
                }
                Value::Array(converted)
            }
            DeValue::Table(table) => self.convert_table(table, path),
        }
    }

    fn convert_table(&mut self, table: &DeTable, path: &str) -> Value {
        let mut fields = Map::new();
        for (key, item) in table.iter() {
            let name = key.get_ref();
            fields.insert(name.to_string(), self.convert_child(format!("{path}/{name}"), key.span().start, item));
        }
        Value::Object(fields)
    }

    fn convert_child(&mut self, path: String, key_offset: usize, item: &Spanned<DeValue>) -> Value {
        let value = self.convert(item.get_ref(), &path);
        // TOML drops a line break that comes straight after the opening quotes.
        let written = self.text.get(item.span()).unwrap_or_default();
        let starts_on_next_line = written.starts_with("\"\"\"\n") || written.starts_with("'''\n");
        let value_line = self.line_at(item.span().start) + usize::from(starts_on_next_line);
        self.lines.insert(path, KeyLines { key: self.line_at(key_offset), value: value_line });
        value
    }
}
