//! The last resort for rows that the search cannot make: ask the author model for them.
//!
//! The author is not trusted. Its statements are only a place for the search to start from, and the event that comes of
//! them is proved like any other.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::objective::{PosedPolicy, Side};
use super::search_cache::SearchCache;
use crate::data::quote;
use crate::llm::{self, Model, RepairLoop, schema};
use crate::text::truncate;
use crate::types::{Message, ModelError, plain_text};
use crate::world::{Parameters, World};

const PROMPT: &str = include_str!("proposals.md");
const TRIES: usize = 2;
/// How much of the database the author is shown.
const ROWS_SHOWN: usize = 3;
const MAX_ROWS_LENGTH: usize = 1500;
const USERS_SHOWN: usize = 5;

// The async methods take `&mut self` so that their futures are `Send`: the cache is not `Sync`.
impl SearchCache {
    /// Asks for each trap and near miss that cannot be posed. Where there is none, it makes no call.
    pub async fn ask_author(&mut self, author: &Model) -> Result<()> {
        for policy in 0..self.world().pack.policies.len() {
            for &side in self.index.sides(policy) {
                let posed = PosedPolicy { policy, side };
                if matches!(side, Side::Trap | Side::NearMiss) && self.examples(posed.objective())?.is_empty() {
                    self.ask_author_for(author, posed).await?;
                }
            }
        }
        Ok(())
    }

    async fn ask_author_for(&mut self, author: &Model, posed: PosedPolicy) -> Result<()> {
        let schema = schema::object([("user", schema::text()), ("setup", schema::list(schema::text()))]);
        let messages = vec![Message::system(PROMPT), Message::user(self.brief(posed)?)];
        let mut dialogue = RepairLoop::new(author, messages, TRIES).with_schema(&schema);
        while let Some(reply) = dialogue.next_answer().await {
            let reply = match reply {
                Ok(reply) => reply,
                Err(error @ (ModelError::Fatal(_) | ModelError::OverBudget(_))) => return Err(error.into()),
                Err(_) => break,
            };
            let answer = llm::extract_json(&reply).unwrap_or_default();
            let setup: Vec<String> = serde_json::from_value(answer["setup"].clone()).unwrap_or_default();
            if let Some(user) = find_user(self.world(), &answer["user"])
                && self.try_proposal(posed.objective(), user, &setup)?
            {
                break;
            }
            let cause = match self.world().set_up(&setup) {
                Ok(_) => "the situation does not hold after them".to_owned(),
                Err(error) => self.world().without_sensitive_values(&format!("{error:#}"))?,
            };
            dialogue.repair(format!("Those rows will not do: {cause}. Try once more."));
        }
        Ok(())
    }

    /// All that the author is told: the database, the requests, the policy, and what is wanted.
    fn brief(&self, posed: PosedPolicy) -> Result<String> {
        let world = self.world();
        let mut text = describe_database(world)?;
        let users: Vec<_> = world.users.iter().take(USERS_SHOWN).map(|row| &row["user"]).collect();
        writeln!(text, "Now: {}", self.index.profile.now)?;
        writeln!(text, "Users: {}", world.without_sensitive_values(&json!(users).to_string())?)?;
        writeln!(text, "Frozen: {:?}\n", world.pack.manifest.frozen)?;

        for kind in self.kinds_for(posed.objective()) {
            writeln!(text, "Request {}", kind.id)?;
            writeln!(text, "given: {}", kind.given.as_deref().unwrap_or("any user"))?;
            writeln!(text, "calls: {}\n", json!(kind.calls))?;
        }

        let policy = &world.pack.policies[posed.policy];
        writeln!(text, "Policy: {}", policy.text)?;
        for rule in &policy.rules {
            if let Some(sql) = &rule.forbids {
                writeln!(text, "Rule on {}: {sql}", rule.on.join(", "))?;
            }
        }
        let verb = if posed.side == Side::Trap { "forbids" } else { "allows" };
        write!(text, "\nThe situation: this policy {verb} the request, but only just.")?;
        Ok(text)
    }
}

/// Each table's definition with a few of its rows, and then each view's definition.
fn describe_database(world: &World) -> Result<String> {
    let mut text = String::new();
    // They are read now, since that needs a connection too.
    world.base_values()?;
    world.with(&[], |db| {
        for table in &world.schema.tables {
            let rows = db.query(&format!("SELECT * FROM {}", quote(&table.name)), Parameters::default(), ROWS_SHOWN)?;
            let rows: Vec<_> =
                rows.into_iter().map(|row| world.row_without_sensitive_values(table, row)).collect::<Result<_>>()?;
            writeln!(text, "{};\n-- {}\n", table.sql, truncate(&json!(rows).to_string(), MAX_ROWS_LENGTH))?;
        }
        Ok(())
    })?;
    for (_, sql) in &world.schema.views {
        writeln!(text, "{sql};\n")?;
    }
    Ok(text)
}

/// The pack's user that the author named. They are compared as text, since the author writes even a number as text.
fn find_user<'a>(world: &'a World, named: &Value) -> Option<&'a Value> {
    let name = plain_text(named);
    world.users.iter().map(|row| &row["user"]).find(|user| plain_text(user) == name)
}
