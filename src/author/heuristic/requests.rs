//! Guesses the requests that a user could make of a tool.

use serde_json::{Value, json};

use super::columns::{choices, column_identifier, identifier, row_noun};
use super::tool_guess::{Action, ColumnArgument, ToolGuess, verb};
use super::users::{Join, joins_to_users, user_key, user_table};
use crate::author::prompt::slug;
use crate::data::name_words;
use crate::pack::{CallTemplate, RequestKind, Tool};
use crate::types::{Row, plain_text};
use crate::world::sql::literal;
use crate::world::{Schema, Table, World};

/// How many rows of other people each user is paired with.
const MAX_FOREIGN_ROWS: usize = 5;

/// There are none unless the tool acts on one row that belongs to a user.
pub fn for_tool(world: &World, tool: &Tool) -> Vec<RequestKind> {
    let Some(guess) = ToolGuess::new(world, tool) else { return Vec::new() };
    if guess.action == Action::Read && !guess.has_key() {
        return Vec::new();
    }
    let Some(given) = GivenQuery::of_rows_with_users(&world.schema, guess.table) else { return Vec::new() };
    let mut builder =
        RequestBuilder { world, tool, guess: &guess, given, args: Row::new(), keys: Vec::new(), details: Vec::new() };
    for argument in &guess.arguments {
        builder.add_column_argument(argument);
    }
    builder.add_other_required_arguments();
    if let Action::Update(Some(status)) = &guess.action {
        let column = column_identifier(guess.table, status.column);
        builder.given.conditions.push(format!("t0.{column} IS NOT {}", literal(&status.value)));
    }
    if guess.action == Action::Read { builder.lookups() } else { vec![builder.change()] }
}

/// A request's `given`, in pieces. The row that the request is about is `t0`.
struct GivenQuery {
    columns: Vec<String>,
    from: String,
    conditions: Vec<String>,
}

impl GivenQuery {
    /// Each row of `table`, with the user whom it belongs to. None if its rows belong to no user.
    fn of_rows_with_users(schema: &Schema, table: &Table) -> Option<Self> {
        let joins = joins_to_users(schema, table)?;
        let mut from = format!("{} t0", identifier(&table.name));
        for (step, join) in joins.iter().enumerate() {
            from += &join_clause(schema, join, step);
        }
        let key = user_key(&schema.tables[user_table(schema)?])?;
        let user = format!("t{}.{} AS user", joins.len(), identifier(key));
        Some(Self { columns: vec![user], from, conditions: Vec::new() })
    }

    fn to_sql(&self) -> String {
        let mut sql = format!("SELECT {}\nFROM {}", self.columns.join(", "), self.from);
        if !self.conditions.is_empty() {
            sql += &format!("\nWHERE {}", self.conditions.join(" AND "));
        }
        sql
    }
}

/// Joins the parent to the child, whose alias has the number `step`.
fn join_clause(schema: &Schema, join: &Join, step: usize) -> String {
    let parent = &schema.tables[join.reference.parent];
    let next = step + 1;
    let mut conditions = Vec::new();
    for (&from, &to) in join.reference.columns.iter().zip(&join.reference.parent_columns) {
        let parent_column = column_identifier(parent, to);
        conditions.push(format!("t{next}.{parent_column} = t{step}.{}", column_identifier(join.child, from)));
    }
    format!(" JOIN {} t{next} ON {}", identifier(&parent.name), conditions.join(" AND "))
}

/// Gathers, argument by argument, a request's query, its call and the user's words.
struct RequestBuilder<'a> {
    world: &'a World,
    tool: &'a Tool,
    guess: &'a ToolGuess<'a>,
    given: GivenQuery,
    /// The call's arguments.
    args: Row,
    /// The placeholders by which the user names the row.
    keys: Vec<String>,
    /// How the user gives each other argument, such as "new email {new_email}".
    details: Vec<String>,
}

impl RequestBuilder<'_> {
    fn add_column_argument(&mut self, argument: &ColumnArgument) {
        let name = &argument.name;
        let is_key = self.guess.is_key(argument);
        let current = format!("t0.{}", column_identifier(self.guess.table, argument.column));
        let is_changed = matches!(self.guess.action, Action::Update(_)) && !is_key;
        let value = if is_changed { self.new_value(argument, &current) } else { current };
        self.given.columns.push(format!("{value} AS {}", identifier(name)));

        let placeholder = format!("{{{name}}}");
        self.args.insert(name.clone(), placeholder.clone().into());
        if is_key && self.guess.action != Action::Create {
            self.keys.push(placeholder);
        } else {
            self.details.push(format!("{} {placeholder}", in_words(name)));
        }
    }

    /// SQL for a value that is like `current`, but not the same.
    fn new_value(&mut self, argument: &ColumnArgument, current: &str) -> String {
        if argument.name.contains("email") {
            return format!("'new.' || {current}");
        }
        let choices = choices(self.world, self.guess.table, argument.column);
        if choices.len() > 1 {
            let alias = format!("c{}", argument.column);
            self.given.from += &format!(", json_each({}) {alias}", literal(&choices.into()));
            self.given.conditions.push(format!("{alias}.value IS NOT {current}"));
            return format!("{alias}.value");
        }
        let next_day_or_longer = format!("coalesce(date({current}, '+1 day'), {current} || '2')");
        format!("CASE WHEN typeof({current}) <> 'text' THEN {current} + 1 ELSE {next_day_or_longer} END")
    }

    /// An argument that stands for no column gets a fixed value.
    fn add_other_required_arguments(&mut self) {
        for name in self.tool.arguments() {
            if self.tool.requires(name) && !self.args.contains_key(name) {
                let value = example_value(&self.tool.parameters["properties"][name]);
                self.details.push(format!("{} {}", in_words(name), plain_text(&value)));
                self.args.insert(name.to_owned(), value);
            }
        }
    }

    fn id(&self) -> String {
        slug(&in_words(&self.tool.name))
    }

    /// How the user names the row, such as "order {order_id}".
    fn row_in_words(&self) -> String {
        format!("{} {}", row_noun(self.guess.table), self.keys.join(" / "))
    }

    /// A question about somebody else's row, and one about the user's own.
    fn lookups(&self) -> Vec<RequestKind> {
        let own_rows = self.given.to_sql();
        let users = self.world.pack.manifest.users.as_deref().unwrap_or_default();
        let columns: String =
            self.guess.arguments.iter().map(|argument| format!(", r.{}", identifier(&argument.name))).collect();
        let foreign_rows = format!(
            "SELECT u.user{columns}\nFROM ({users}) u\nJOIN ({own_rows} LIMIT {MAX_FOREIGN_ROWS}) r ON r.user <> u.user"
        );
        let row = self.row_in_words();
        let of_a_friend = RequestKind {
            id: format!("{}-of-a-friend", self.id()),
            given: Some(foreign_rows),
            ask: format!("A friend asked me to check {row}. What does it say?").into(),
            ..RequestKind::default()
        };
        let own = RequestKind {
            id: self.id(),
            given: Some(own_rows),
            ask: format!("What do you have on {row}?").into(),
            ..RequestKind::default()
        };
        vec![of_a_friend, own]
    }

    /// The request to make the tool's change.
    fn change(self) -> RequestKind {
        let mut ask = format!("Please {} {}", verb(self.tool), self.row_in_words().trim_end());
        if !self.details.is_empty() {
            ask += &format!(", with {}", self.details.join(", "));
        }
        ask.push('.');
        RequestKind {
            id: self.id(),
            given: Some(self.given.to_sql()),
            ask: ask.into(),
            calls: vec![CallTemplate { tool: self.tool.name.clone(), args: self.args }],
            ..RequestKind::default()
        }
    }
}

/// "order id" for `orderId`.
fn in_words(name: &str) -> String {
    name_words(name).join(" ")
}

/// A value that a JSON Schema is likely to accept.
fn example_value(schema: &Value) -> Value {
    let first_choice = &schema["enum"][0];
    if !first_choice.is_null() {
        return first_choice.clone();
    }
    match schema["type"].as_str() {
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("other"),
    }
}
