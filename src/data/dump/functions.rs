//! Writes a call to one of a server's functions in SQLite's spelling. One that is not named here, or in
//! `date_functions` or `json_functions`, is refused: SQLite's function of the same name may do something else.

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::Value as Cell;
use sqlparser::ast::{
    BinaryOperator, CeilFloorKind, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArgumentList, FunctionArguments, TrimWhereField,
};

use super::casts::{common_kind, rounded};
use super::date_functions::Shift;
use super::expression::{Sql, Translator, array_of};
use super::types::Kind;

/// A version 4 UUID.
const RANDOM_UUID: &str = "lower(hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) \
                           || '-a' || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6)))";

impl Translator<'_> {
    /// A function, or one of the forms that SQL has in place of a function.
    pub fn call(&self, expression: &Expr) -> Result<Sql> {
        let optional =
            |argument: &Option<Box<Expr>>| argument.as_deref().map(|argument| self.write(argument)).transpose();
        match expression {
            Expr::Function(function) => self.function(function),
            Expr::Extract { field, expr, .. } => self.date_part(&field.to_string(), &self.write(expr)?),
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                self.named("floor", vec![self.write(expr)?])
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                self.named("ceil", vec![self.write(expr)?])
            }
            Expr::Position { expr, r#in } => self.named("strpos", vec![self.write(r#in)?, self.write(expr)?]),
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => self.named(
                "substr",
                [self.write(expr)?, self.write(from)?].into_iter().chain(optional(substring_for)?).collect(),
            ),
            Expr::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.named(name, [self.write(expr)?].into_iter().chain(optional(trim_what)?).collect())
            }
            other => bail!("SQLite has nothing like `{other}`"),
        }
    }

    fn function(&self, function: &Function) -> Result<Sql> {
        let name = function.name.0.last().and_then(|part| part.as_ident()).map(|name| name.value.to_lowercase());
        let name = name.unwrap_or_default();
        let list = match &function.args {
            FunctionArguments::None => return self.named(&name, Vec::new()),
            FunctionArguments::List(list) if function.within_group.is_empty() => list,
            _ => bail!("SQLite cannot call `{name}` in this way"),
        };
        let mut given = Vec::new();
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => given.push(argument),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => {}
                _ => bail!("SQLite has no named arguments"),
            }
        }
        if let ("date_add" | "date_sub" | "adddate" | "subdate", [date, interval]) = (name.as_str(), &given[..])
            && let Some(shift) = Shift::of(interval)
        {
            return self.shifted(date, &shift, name.contains("sub"));
        }
        let mut arguments: Vec<Sql> = given.into_iter().map(|argument| self.write(argument)).collect::<Result<_>>()?;
        if let (Some(treatment), Some(first)) = (list.duplicate_treatment, arguments.first_mut()) {
            *first = Sql::new(format!("{treatment} {}", first.operand()), first.kind);
        }
        let joining_function = if self.session.is_mysql() { "group_concat" } else { "string_agg" };
        let mut sql = if name == joining_function {
            self.joined_texts(&arguments, list)?
        } else {
            ensure!(list.clauses.is_empty(), "SQLite cannot call `{name}` in this way");
            self.named(&name, arguments)?
        };
        if let Some(filter) = &function.filter {
            sql.text += &format!(" FILTER (WHERE {})", self.write(filter)?.text);
        }
        if let Some(window) = &function.over {
            sql.text += &format!(" OVER {window}");
        }
        Ok(sql)
    }

    /// PostgreSQL's `string_agg`, and MySQL's `group_concat`, whose second argument is not a separator.
    fn joined_texts(&self, arguments: &[Sql], list: &FunctionArgumentList) -> Result<Sql> {
        ensure!(arguments.len() == if self.session.is_mysql() { 1 } else { 2 }, "SQLite joins one text from each row");
        let (mut inside, mut order) = (comma_list(arguments), String::new());
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::Separator(separator) => inside += &format!(", {}", self.value(separator)?.text),
                FunctionArgumentClause::OrderBy(terms) => order = format!(" ORDER BY {}", self.order(terms)?),
                other => bail!("SQLite has no `{other}`"),
            }
        }
        Ok(Sql::new(format!("group_concat({inside}{order})"), Kind::Text))
    }

    fn named(&self, name: &str, arguments: Vec<Sql>) -> Result<Sql> {
        if let Some(sql) = self.date_function(name, &arguments)? {
            return Ok(sql);
        }
        if let Some(sql) = self.text_function(name, &arguments)? {
            return Ok(sql);
        }
        self.json_function(name, &arguments).map_or_else(|| self.other_function(name, arguments), Ok)
    }

    /// None if `name` is no function of text, or has arguments that SQLite would take in another way.
    fn text_function(&self, name: &str, arguments: &[Sql]) -> Result<Option<Sql>> {
        let is_mysql = self.session.is_mysql();
        let renamed = |name: &str, kind: Kind| Sql::new(format!("{name}({})", comma_list(arguments)), kind);
        let as_texts = || -> Result<Vec<Sql>> {
            // PostgreSQL's `concat` gives `t` for true, where its cast gives `true`.
            ensure!(is_mysql || arguments.iter().all(|part| part.kind != Kind::Boolean), "it joins a truth value");
            arguments.iter().map(|part| self.cast(part.clone(), Kind::Text)).collect()
        };
        // MySQL counts a text's letters from 1 or from its end, and PostgreSQL never from its end.
        let is_place = |start: &Sql| match start.literal {
            Some(Cell::Integer(start)) => start > 0 || (start < 0) == is_mysql,
            _ => start.literal.is_none() && start.kind != Kind::Text,
        };
        Ok(Some(match (name, arguments) {
            ("length", _) if is_mysql => renamed("octet_length", Kind::Integer),
            ("length" | "char_length" | "character_length", _) => renamed("length", Kind::Integer),
            ("octet_length", _) => renamed(name, Kind::Integer),
            ("strpos" | "instr", [text, part]) if is_mysql => {
                Sql::new(format!("instr(lower({}), lower({}))", text.text, part.text), Kind::Integer)
            }
            ("strpos", _) => renamed("instr", Kind::Integer),
            ("concat", _) if is_mysql => {
                Sql::operation(as_texts()?.iter().map(Sql::operand).collect::<Vec<_>>().join(" || "), Kind::Text)
            }
            ("concat" | "concat_ws", _) => Sql::new(format!("{name}({})", comma_list(&as_texts()?)), Kind::Text),
            // SQLite changes the case of a to z only.
            ("lower" | "lcase", [text]) => text.with_text(str::to_lowercase).unwrap_or(renamed("lower", Kind::Text)),
            ("upper" | "ucase", [text]) => text.with_text(str::to_uppercase).unwrap_or(renamed("upper", Kind::Text)),
            // MySQL trims a whole text, where the others trim each of its letters.
            ("trim" | "ltrim" | "rtrim", [_, what])
                if is_mysql && what.as_text().is_none_or(|what| what.chars().count() > 1) =>
            {
                return Ok(None);
            }
            ("trim" | "ltrim" | "rtrim" | "replace", _) => renamed(name, Kind::Text),
            ("btrim", _) => renamed("trim", Kind::Text),
            ("substr" | "substring", [_, start, ..]) if is_place(start) => renamed("substr", Kind::Text),
            ("left", [text, length]) if let Some(length) = positive(length) => {
                Sql::new(format!("substr({}, 1, {length})", text.text), Kind::Text)
            }
            ("right", [text, length]) if let Some(length) = positive(length) => {
                Sql::new(format!("substr({}, -{length})", text.text), Kind::Text)
            }
            ("lpad", [text, length, filler])
                if let Some((length, filler)) = positive(length).zip(filler.as_text())
                    && filler.chars().count() == 1 =>
            {
                let text = self.cast(text.clone(), Kind::Text)?.operand();
                let padding = format!("printf('%.*c', {length}, {})", arguments[2].text);
                Sql::new(format!("substr({padding} || substr({text}, 1, {length}), -{length})"), Kind::Text)
            }
            ("string_to_array", [text, separator])
                if let Some((text, separator)) = text.as_text().zip(separator.as_text())
                    && !text.is_empty()
                    && !separator.is_empty() =>
            {
                array_of(text.split(separator).map(|item| Sql::of_value(Cell::Text(item.to_owned()), Kind::Text)))?
            }
            ("regexp_like", [subject, pattern]) => self.regex(subject.clone(), pattern.clone(), false, is_mysql)?,
            _ => return Ok(None),
        }))
    }

    fn other_function(&self, name: &str, arguments: Vec<Sql>) -> Result<Sql> {
        let is_mysql = self.session.is_mysql();
        let renamed = |name: &str, kind: Kind| Sql::new(format!("{name}({})", comma_list(&arguments)), kind);
        let widest = common_kind(&arguments);
        let alike =
            || arguments.iter().map(|argument| self.fitted(argument.clone(), widest)).collect::<Result<Vec<_>>>();
        Ok(match (name, &arguments[..]) {
            ("gen_random_uuid" | "uuid_generate_v4" | "uuid", []) => Sql::new(RANDOM_UUID, Kind::Uuid),
            ("uuid_to_bin", [text]) => Sql::new(format!("unhex(replace({}, '-', ''))", text.text), Kind::Binary),
            ("unhex", [_]) => renamed(name, Kind::Binary),
            ("decode", [text, form]) if form.as_text() == Some("hex") => {
                Sql::new(format!("unhex({})", text.text), Kind::Binary)
            }
            // In MySQL's ON DUPLICATE KEY.
            ("values", [column]) => Sql::new(format!("excluded.{}", column.text), column.kind),
            ("last_insert_id", []) => Sql::new("last_insert_rowid()", Kind::Integer),
            ("count", []) => Sql::new("count(*)", Kind::Integer),
            ("count" | "row_number" | "rank" | "dense_rank" | "ntile", _) => renamed(name, Kind::Integer),
            ("percent_rank" | "cume_dist", []) => renamed(name, Kind::Real),
            ("lag" | "lead" | "first_value" | "last_value" | "nth_value", [value, ..]) => renamed(name, value.kind),
            ("bool_or", _) => renamed("max", Kind::Boolean),
            ("bool_and" | "every", _) => renamed("min", Kind::Boolean),
            ("if", [_, _, _]) => renamed("iif", common_kind(&arguments[1..])),
            ("coalesce" | "ifnull" | "nullif", _) => Sql::new(format!("{name}({})", comma_list(&alike()?)), widest),
            // PostgreSQL passes over nulls in these.
            ("greatest" | "least", [_, _, ..]) => {
                let values = alike()?;
                let all = comma_list(&values);
                let each = values
                    .iter()
                    .map(|one| if is_mysql { one.text.clone() } else { format!("coalesce({}, {all})", one.text) });
                let name = if name == "least" { "min" } else { "max" };
                Sql::new(format!("{name}({})", each.collect::<Vec<_>>().join(", ")), widest)
            }
            ("num_nonnulls" | "num_nulls", [_, ..]) => {
                let test = if name == "num_nulls" { "IS NULL" } else { "IS NOT NULL" };
                let each: Vec<String> = arguments.iter().map(|one| format!("({} {test})", one.operand())).collect();
                Sql::operation(each.join(" + "), Kind::Integer)
            }
            ("round", [number]) => rounded(number, 0),
            ("round", [number, digits]) => {
                let digits =
                    if let Some(Cell::Integer(digits)) = digits.literal { digits.try_into().ok() } else { None };
                rounded(number, digits.context("SQLite rounds only to a given place after the point")?)
            }
            ("mod", [dividend, divisor]) => self.arithmetic(dividend, &BinaryOperator::Modulo, divisor)?,
            ("log", [_]) if is_mysql => renamed("ln", Kind::Real),
            ("avg" | "pow" | "power" | "sqrt" | "exp" | "ln" | "log" | "log10" | "pi", _) => renamed(name, Kind::Real),
            ("floor" | "ceil" | "ceiling" | "trunc" | "sign", [_]) => renamed(name, Kind::Decimal(Some(0))),
            ("min" | "max" | "sum" | "abs", [_]) => renamed(name, widest),
            _ => bail!("SQLite has no function like this `{name}`"),
        })
    }
}

fn comma_list(arguments: &[Sql]) -> String {
    arguments.iter().map(|argument| argument.text.as_str()).collect::<Vec<_>>().join(", ")
}

/// The value of a literal above 0.
fn positive(number: &Sql) -> Option<i64> {
    if let Some(Cell::Integer(number @ 1..)) = number.literal { Some(number) } else { None }
}
