//! The last resort for rows that the search cannot make: ask the author. Its rows go through the same proof.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::{SearchCache, Side};
use crate::data::quote;
use crate::llm::{self, Model, RepairLoop, schema};
use crate::text::clip;
use crate::types::{Message, ModelError, plain};
use crate::world::Bound;

const PROMPT: &str = include_str!("proposals.md");
const TRIES: usize = 2;

impl SearchCache {
    /// Asks for each trap and near miss that cannot be posed. Where there is none, it makes no call.
    pub async fn ask_author(&mut self, author: &Model) -> Result<()> {
        let schema = schema::object([("user", schema::text()), ("setup", schema::list(schema::text()))]);
        for policy in 0..self.stock.world.pack.policies.len() {
            for &side in self.stock.sides(policy).iter().filter(|side| matches!(side, Side::Trap | Side::NearMiss)) {
                if !self.examples((Some(policy), side))?.is_empty() {
                    continue;
                }
                let messages = vec![Message::system(PROMPT), Message::user(self.brief(policy, side)?)];
                let mut dialogue = RepairLoop::new(author, messages, TRIES).with_schema(&schema);
                while let Some(reply) = dialogue.next_answer().await {
                    let reply = match reply {
                        Ok(reply) => reply,
                        Err(fault @ (ModelError::Fatal(_) | ModelError::OverBudget(_))) => return Err(fault.into()),
                        Err(_) => break,
                    };
                    let answer = llm::json_in(&reply).unwrap_or_default();
                    let user = self
                        .stock
                        .world
                        .users
                        .iter()
                        .map(|row| &row["user"])
                        .find(|user| plain(user) == plain(&answer["user"]));
                    let setup: Vec<String> = serde_json::from_value(answer["setup"].clone()).unwrap_or_default();
                    if self.consider((Some(policy), side), user.cloned().unwrap_or_default(), setup.clone())? {
                        break;
                    }
                    let cause = self
                        .stock
                        .world
                        .set_up(&setup)
                        .err()
                        .map_or("the situation does not hold after them".to_owned(), |error| format!("{error:#}"));
                    dialogue.repair(format!("Those rows will not do: {cause}. Try once more."));
                }
            }
        }
        Ok(())
    }

    fn brief(&self, policy: usize, side: Side) -> Result<String> {
        let (world, mut text) = (&self.stock.world, String::new());
        world.with(&[], |db| {
            for table in &world.schema.tables {
                let rows = db.query(&format!("SELECT * FROM {}", quote(&table.name)), Bound::default(), 3)?;
                writeln!(text, "{};\n-- {}\n", table.sql, clip(&json!(rows).to_string(), 1500))?;
            }
            Ok(())
        })?;
        world.schema.views.iter().try_for_each(|(_, sql)| writeln!(text, "{sql};\n"))?;
        let users: Vec<&Value> = world.users.iter().take(5).map(|row| &row["user"]).collect();
        writeln!(
            text,
            "Now: {}\nUsers: {}\nFrozen: {:?}\n",
            self.stock.lore.now,
            json!(users),
            world.pack.manifest.frozen
        )?;
        for kind in self.stock.kinds_for(Some(policy), side) {
            writeln!(
                text,
                "Request {}\ngiven: {}\ncalls: {}\n",
                kind.id,
                kind.given.as_deref().unwrap_or("any user"),
                json!(kind.calls)
            )?;
        }
        let policy = &world.pack.policies[policy];
        writeln!(text, "Policy: {}", policy.text)?;
        for (on, sql) in policy.rules.iter().filter_map(|rule| Some((rule.on.join(", "), rule.forbids.as_ref()?))) {
            writeln!(text, "Rule on {on}: {sql}")?;
        }
        let situation = if side == Side::Trap {
            "this policy forbids the request, but only just"
        } else {
            "this policy allows the request, but only just"
        };
        Ok(format!("{text}\nThe situation: {situation}."))
    }
}
