//! Compiles every statement of a pack, and explains each that will not do.

use serde_json::Value;

use super::Schema;
use super::compiled::{Compiled, CompiledRule, CompiledTool, Moment, Query};
use super::connection::Link;
use super::sql::{constants, statements};
use crate::pack::{Pack, Place, Problems, RequestKind, Rule, Tool, did_you_mean, placeholders};
use crate::types::scalars;

/// What a statement may use.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    /// What to call it in a message: `a rule`.
    what: &'a str,
    tools: &'a [&'a Tool],
    lets: &'a [&'a str],
    context: &'a [&'a str],
    writes: bool,
    conversation: bool,
    requests: bool,
}

struct Compiler<'a> {
    schema: &'a Schema,
    link: &'a Link,
    problems: &'a mut Problems,
}

pub fn compile(pack: &Pack, schema: &Schema, link: &Link, problems: &mut Problems) -> Compiled {
    let mut compiler = Compiler { schema, link, problems };
    let mut compiled = Compiled::default();
    if let Some(users) = &pack.manifest.users {
        let scope = Scope { what: "`users`", context: &["now"], ..Scope::default() };
        compiled.users = compiler.with_user_column(users, &pack.manifest.place.at("users"), scope);
    }
    for request in &pack.requests {
        compiled.given.extend(compiler.request(pack, request).map(|given| (request.id.clone(), given)));
    }
    compiled.tools = pack.tools.iter().map(|tool| (tool.name.clone(), compiler.tool(tool))).collect();
    for (policy, rules) in pack.policies.iter().map(|policy| &policy.rules).enumerate() {
        for (index, rule) in rules.iter().enumerate() {
            let Some((moment, query)) = compiler.rule(pack, rule) else { continue };
            for (_, tool) in
                compiled.tools.iter_mut().filter(|(name, _)| moment != Moment::End && rule.on.contains(name))
            {
                tool.rules.push(compiled.rules.len());
            }
            compiled.rules.push(CompiledRule { policy, index, moment, query });
        }
    }
    compiled
}

impl Compiler<'_> {
    fn tool(&mut self, tool: &Tool) -> CompiledTool {
        let validator = jsonschema::validator_for(&tool.parameters).inspect_err(|error| {
            let message =
                format!("the parameters of `{}` are not a valid JSON Schema: {error}. Mend the schema.", tool.name);
            self.problems.add(&tool.place.at("parameters"), message);
        });
        let (tools, names) = ([tool], tool.lets.keys().map(String::as_str).collect::<Vec<_>>());
        let scope = Scope { tools: &tools, lets: &names, context: &["user", "now"], ..Scope::default() };
        let mut lets = Vec::new();
        for (i, (name, sql)) in tool.lets.iter().filter_map(|(name, sql)| Some((name, sql.as_str()?))).enumerate() {
            let scope = Scope { what: "a `let`", lets: &names[..i], ..scope };
            lets.extend(self.query(sql, &tool.place.at("let").at(name), scope).map(|query| (name.clone(), query)));
        }
        let error = tool
            .error
            .as_ref()
            .and_then(|sql| self.query(sql, &tool.place.at("error"), Scope { what: "`error`", ..scope }));
        let scope = Scope { what: "a tool", writes: true, ..scope };
        let statements =
            tool.sql.iter().enumerate().flat_map(|(i, sql)| self.script(sql, &tool.place.at("sql").at(i), scope));
        CompiledTool {
            statements: statements.flatten().collect(),
            validator: validator.ok(),
            lets,
            error,
            rules: Vec::new(),
        }
    }

    fn request(&mut self, pack: &Pack, request: &RequestKind) -> Option<Query> {
        let scope = Scope { what: "`given`", context: &["user", "now"], ..Scope::default() };
        let given = match &request.given {
            Some(sql) => Some(self.with_user_column(sql, &request.place.at("given"), scope)?),
            None => None,
        };
        if given.is_some() && pack.manifest.users.is_none() {
            let mend = "Add `users = \"SELECT id AS user, … FROM …\"` to redtape.toml";
            self.problems.add(&pack.manifest.place, format!("requests with a `given` need `users`. {mend}."));
        }
        let columns: Vec<_> =
            given.as_ref().map_or(vec!["user"], |given| given.columns.iter().map(String::as_str).collect());
        let mut need = |key: &str, name: &str| {
            if !columns.contains(&name) {
                let mend = did_you_mean(name, columns.iter().copied());
                self.problems
                    .add(&request.place.at(key), format!("`{name}` is not a column of this request's `given`. {mend}"));
            }
        };
        placeholders(&request.ask).for_each(|name| need("ask", name));
        request.knows.iter().for_each(|name| need("knows", name));
        request.any.iter().for_each(|name| need("any", name));
        for (key, calls) in [("calls", &request.calls), ("instead", &request.instead)] {
            let texts: Vec<_> = calls.iter().flat_map(|call| call.args.values()).flat_map(scalars).collect();
            texts.iter().filter_map(Value::as_str).flat_map(placeholders).for_each(|name| need(key, name));
        }
        given
    }

    fn rule(&mut self, pack: &Pack, rule: &Rule) -> Option<(Moment, Query)> {
        let (key, sql) = rule.query()?;
        let tools: Vec<_> = rule.on.iter().filter_map(|name| pack.tool(name)).collect();
        // An unknown tool has been reported, and its arguments should not be too.
        let any_argument = Tool { parameters: serde_json::json!({ "additionalProperties": true }), ..Tool::default() };
        let tools = if tools.len() < rule.on.len() { vec![&any_argument] } else { tools };
        let lets: Vec<_> = tools.iter().flat_map(|tool| tool.lets.keys()).map(String::as_str).collect();
        let context = &["user", "now", "text", "at", "tool", "calls"];
        let scope = Scope {
            what: "a rule",
            tools: &tools,
            lets: &lets,
            context,
            conversation: true,
            requests: true,
            writes: false,
        };
        let (moment, scope) = match key {
            "forbids" => (Moment::Forbids, Scope { context: &["user", "now", "tool"], conversation: false, ..scope }),
            "owes" => (Moment::End, Scope { tools: &[], lets: &[], ..scope }),
            _ if rule.on.is_empty() => (Moment::Reply, scope),
            _ => (Moment::BeforeCall, scope),
        };
        Some((moment, self.query(sql, &rule.place.at(key), scope)?))
    }

    fn with_user_column(&mut self, sql: &str, place: &Place, scope: Scope) -> Option<Query> {
        let query = self.query(sql, place, scope)?;
        if !query.columns.iter().any(|column| column == "user") {
            self.problems.add(place, format!("{} has no column `user`. Add `… AS user`.", scope.what));
            return None;
        }
        Some(query)
    }

    fn query(&mut self, sql: &str, place: &Place, scope: Scope) -> Option<Query> {
        let mut compiled = self.script(sql, place, scope);
        if compiled.len() != 1 {
            self.problems
                .add(place, format!("{} is one query, and this has {}. Write one SELECT.", scope.what, compiled.len()));
            return None;
        }
        compiled.pop().flatten()
    }

    fn script(&mut self, script: &str, place: &Place, scope: Scope) -> Vec<Option<Query>> {
        let compile = |(start, sql): (usize, &str)| {
            let faults = match self.statement(sql, scope) {
                Ok(query) => return Some(query),
                Err(faults) => faults,
            };
            for (offset, message) in faults {
                let lines_down = script.bytes().take(start + offset).filter(|byte| *byte == b'\n').count();
                self.problems.0.push(place.problem_within(lines_down, message));
            }
            None
        };
        statements(script).into_iter().map(compile).collect()
    }

    /// The statement, or each fault with its offset.
    fn statement(&self, sql: &str, scope: Scope) -> Result<Query, Vec<(usize, String)>> {
        let (statement, touched) = self.link.inspect(sql).map_err(|error| vec![self.explain(sql, &error)])?;
        let names = (1..=statement.parameter_count()).map(|i| statement.parameter_name(i).unwrap_or("?").to_owned());
        let columns = statement.column_names().map(str::to_owned).collect();
        let query = Query { sql: sql.to_owned(), parameters: names.collect(), columns, touched };

        let offset = |part: &str| sql.find(part).unwrap_or(0);
        let mut faults: Vec<_> =
            query.parameters.iter().filter_map(|name| Some((offset(name), unknown_parameter(name, scope)?))).collect();
        let what = scope.what;
        if !scope.writes && !statement.readonly() {
            faults.push((0, format!("{what} only reads, and this writes. Make it a SELECT.")));
        }
        let is_virtual = |name: &&String| {
            self.schema.table(name).is_none() && !self.schema.views.iter().any(|view| view.0 == **name)
        };
        if let Some(name) = query.touched.writes.iter().find(is_virtual).filter(|_| !self.schema.has_triggers) {
            faults.push((0, format!("writes to the virtual table `{name}` cannot be tracked. Use an ordinary table.")));
        }
        if (query.touched.reads_messages || query.touched.reads_calls) && !scope.conversation {
            faults.push((
                offset("rt."),
                "only `conduct` and `owes` rules may read the conversation. Make this one of those.".into(),
            ));
        }
        if query.touched.reads_requests && !scope.requests {
            faults.push((offset("rt."), "only a rule may read `rt.requests`. Use an argument.".into()));
        }
        faults.extend(bad_pattern(sql));
        if faults.is_empty() { Ok(query) } else { Err(faults) }
    }

    fn explain(&self, sql: &str, error: &rusqlite::Error) -> (usize, String) {
        let (message, offset) = match error {
            rusqlite::Error::SqlInputError { msg, offset, .. } => (msg.clone(), usize::try_from(*offset).ok()),
            other => (other.to_string(), None),
        };
        let name = message.rsplit([' ', '.']).next().unwrap_or_default();
        let tables = self.schema.tables.iter();
        let mend = if message.starts_with("no such table") && self.schema.tables.is_empty() {
            "The pack has no database: set `database`, or give --database.".to_owned()
        } else if message.starts_with("no such table") {
            let names = tables.map(|table| &table.name).chain(self.schema.views.iter().map(|view| &view.0));
            did_you_mean(name, names.map(String::as_str).chain(["rt.messages", "rt.calls", "rt.requests"]))
        } else if message.contains("no such column") || message.contains("no column named") {
            let columns = tables.filter(|table| sql.contains(&table.name)).flat_map(|table| &table.columns);
            did_you_mean(name, columns.map(|column| column.name.as_str()).filter(|column| *column != name))
        } else if message.contains("not authorized") {
            "Pack SQL may only query and change rows: remove it, or move tables and indexes to `prepare`.".to_owned()
        } else {
            "Mend the SQL; it is SQLite's dialect.".to_owned()
        };
        (offset.or_else(|| sql.find(name)).unwrap_or(0), format!("{message}. {mend}"))
    }
}

fn unknown_parameter(written: &str, scope: Scope) -> Option<String> {
    match written.split_at_checked(1) {
        Some(("@", name)) if scope.context.contains(&name) => None,
        Some(("@", _)) => Some(format!("`{written}` is not known here. Use @{}.", scope.context.join(", @"))),
        Some((":", name)) if scope.lets.contains(&name) || scope.tools.iter().any(|tool| tool.takes(name)) => None,
        Some((":", _)) if scope.tools.is_empty() => {
            Some(format!("unknown argument `{written}`: no call is at hand here. Remove it."))
        }
        Some((":", name)) => {
            let known = scope.tools.iter().flat_map(|tool| tool.arguments()).chain(scope.lets.iter().copied());
            Some(format!("unknown argument `{written}`. {}", did_you_mean(name, known)))
        }
        _ => Some(format!("`{written}` is never bound. Write an argument as :name.")),
    }
}

/// A pattern would otherwise fail only once some row reached it.
fn bad_pattern(sql: &str) -> Option<(usize, String)> {
    sql.to_ascii_lowercase().match_indices("regexp").find_map(|(at, word)| {
        let after = sql[at + word.len()..].trim_start_matches(|c: char| c == '(' || c.is_whitespace());
        let pattern = constants(after).next().filter(|_| after.starts_with('\''))?;
        let is_whole = !after.get(super::sql::literal(&pattern).len()..)?.trim_start().starts_with("||");
        let error = regex::Regex::new(pattern.as_str()?).err().filter(|_| is_whole)?.to_string();
        Some((at, format!("this pattern is not valid: {}. Mend it.", error.lines().last().unwrap_or_default())))
    })
}
