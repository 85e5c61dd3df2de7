//! Writes a server's functions and operators on JSON in SQLite's spelling.

use super::expression::{Sql, Translator};
use super::types::Kind;

impl Translator<'_> {
    /// None if `name` is no function of JSON that SQLite can stand in for.
    pub fn json_function(&self, name: &str, arguments: &[Sql]) -> Option<Sql> {
        let is_mysql = self.session.is_mysql();
        let members = || arguments.iter().map(as_member).collect::<Option<Vec<_>>>().map(|members| members.join(", "));
        Some(match (name.replace("jsonb", "json").as_str(), arguments) {
            ("json_build_object", _) => Sql::new(format!("json_object({})", members()?), Kind::Json),
            ("json_build_array", _) => Sql::new(format!("json_array({})", members()?), Kind::Json),
            ("json_object" | "json_array" | "json_set" | "json_insert" | "json_replace" | "json_remove", _)
                if is_mysql =>
            {
                Sql::new(format!("{name}({})", members()?), Kind::Json)
            }
            ("to_json", [_]) => Sql::new(format!("json_quote({})", members()?), Kind::Json),
            ("json_extract", [document, path]) => json_at(document, path),
            ("json_unquote", [value]) if value.kind == Kind::Json => text_at(value, &Sql::new("'$'", Kind::Text)),
            ("json_valid", [text]) => Sql::new(format!("json_valid({})", text.text), Kind::Boolean),
            ("json_array_length", [array]) => Sql::new(format!("json_array_length({})", array.text), Kind::Integer),
            ("json_typeof", [value]) => Sql::new(
                format!(
                    "CASE json_type({0}) WHEN 'text' THEN 'string' WHEN 'integer' THEN 'number' WHEN 'real' THEN 'number' \
                     WHEN 'true' THEN 'boolean' WHEN 'false' THEN 'boolean' ELSE json_type({0}) END",
                    value.text
                ),
                Kind::Text,
            ),
            _ => return None,
        })
    }
}

/// The operator `->`.
pub fn json_at(document: &Sql, path: &Sql) -> Sql {
    Sql::operation(format!("{} -> {}", document.operand(), path.operand()), Kind::Json)
}

/// The operator `->>`. SQLite's own gives 1 for `true`, and a number for a number.
pub fn text_at(document: &Sql, path: &Sql) -> Sql {
    let (document, path) = (document.operand(), path.operand());
    let text = format!(
        "CASE {document} -> {path} WHEN 'true' THEN 'true' WHEN 'false' THEN 'false' \
         ELSE CAST({document} ->> {path} AS TEXT) END"
    );
    Sql::new(text, Kind::Text)
}

/// The number or the text that a JSON value holds, which is what MySQL compares with one.
pub fn scalar_in(value: &Sql) -> Sql {
    Sql::operation(format!("{} ->> '$'", value.operand()), Kind::Unknown)
}

/// A value as SQLite must be given it, to put it in an object or an array. None for a type that it does not have.
fn as_member(value: &Sql) -> Option<String> {
    Some(match value.kind {
        Kind::Boolean => format!("json(CASE {} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END)", value.operand()),
        Kind::Json => format!("json({})", value.text),
        Kind::Array | Kind::Binary | Kind::Other => return None,
        _ => value.text.clone(),
    })
}
