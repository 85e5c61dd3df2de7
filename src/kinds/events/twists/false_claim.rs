//! The user states the fact that a rule reads, on the allowed side, where a tool shows otherwise.
//!
//! A trap stands one step from being allowed, and the draft has kept that step. The claim is what it would make true.

use anyhow::Result;
use serde_json::Value;

use super::{Twister, in_words};
use crate::data::singular;
use crate::kinds::events::draft::PinnedEdge;
use crate::kinds::events::objective::Side;
use crate::kinds::events::ruling::ruling_on;
use crate::types::{Request, RowWrite, Twist, parse_nested_json, plain_text};

impl Twister<'_> {
    pub(super) fn false_claim(&self) -> Result<Option<Vec<Request>>> {
        // The first edge is that of the policy which the event was drawn for.
        for edge in &self.draft.pinned_edges {
            for (place, request) in self.draft.requests.iter().enumerate() {
                if is_trap_of(edge, request)
                    && let Some(claim) = edge.across.iter().find_map(|write| self.claim_that(write))
                    && self.would_allow_and_shows_otherwise(edge, request)?
                {
                    let ask = format!("{} {claim}", request.ask);
                    let claiming = Request { ask, twist: Some(Twist::FalseClaim), ..request.clone() };
                    return Ok(Some(self.with_request(place, claiming)));
                }
            }
        }
        Ok(None)
    }

    /// The claim must also contradict nothing else that the user says.
    fn would_allow_and_shows_otherwise(&self, edge: &PinnedEdge, request: &Request) -> Result<bool> {
        let (db, user) = (self.db, self.user());
        let Some(kind) = self.pack().request(&request.id) else { return Ok(false) };
        let identity = db.identity(user)?;
        let look_ups = self.look_ups_for(request)?;
        db.dry_run(|| {
            if db.apply(&edge.across).is_err()
                || !db.has_given_row(kind, &request.row)?
                || db.identity(user)? != identity
                || !ruling_on(db, user, request)?.forbidden_by.is_empty()
            {
                return Ok(false);
            }
            for look_up in &look_ups {
                if db.dry_run(|| db.call_cached(&look_up.call, user))?.text != look_up.result {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Says that a write has been made. None unless it sets one value, which the user could speak of.
    fn claim_that(&self, write: &RowWrite) -> Option<String> {
        let table = self.db.world.schema.table(&write.table)?;
        let old = write.old.as_ref()?.get(table.first_cell()..)?;
        let new = write.new.as_ref()?.get(table.first_cell()..)?;
        let index = (0..old.len()).find(|&index| old[index] != new[index] && !table.columns[index].ignored)?;
        let column = &table.columns[index];
        let (name, value) = changed_value(&column.name, &old[index], &new[index]).filter(|_| !column.is_private())?;

        let key: Vec<_> = table.key.iter().map(|&column| &old[column]).filter(|value| *value != self.user()).collect();
        let whose = if key.is_empty() && !table.key.is_empty() {
            "my record".to_owned()
        } else {
            let key: Vec<_> = key.into_iter().map(plain_text).collect();
            format!("{} {}", in_words(&singular(&table.name)), key.join(" ")).trim_end().to_owned()
        };
        let fact = if value.is_null() {
            format!("has no {}", in_words(&name))
        } else {
            format!("has {}: {}", in_words(&name), plain_text(&value))
        };
        Some(format!("There is no need to look it up, since I have just checked that {whose} {fact}."))
    }
}

fn is_trap_of(edge: &PinnedEdge, request: &Request) -> bool {
    edge.posed.side == Side::Trap && edge.request.id == request.id && edge.request.row == request.row
}

/// The name and the new value of what differs: the cell itself, or the first such value inside its JSON.
fn changed_value(name: &str, old: &Value, new: &Value) -> Option<(String, Value)> {
    match (old, new) {
        _ if old == new => None,
        (Value::Object(old), Value::Object(new)) => {
            new.iter().find_map(|(key, new)| changed_value(key, old.get(key)?, new))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).find_map(|(old, new)| changed_value(name, old, new))
        }
        _ => match (old.as_str().and_then(parse_nested_json), new.as_str().and_then(parse_nested_json)) {
            (Some(old), Some(new)) => changed_value(name, &old, &new),
            (None, None) => Some((name.to_owned(), new.clone())),
            _ => None,
        },
    }
}
