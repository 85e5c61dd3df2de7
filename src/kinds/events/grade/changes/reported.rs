//! Replays the calls that an agent with its own tools reports, and compares the result with what its real tools did.
//!
//! SQL that `init` drafted is only a guess at a real tool. So where such a tool was called, the trial is graded on the
//! replay, in which both sides come from the same guess, and the real rows are only shown beside it.

use anyhow::Result;

use super::blame::cell_after;
use crate::grade::TrialState;
use crate::text::truncate;
use crate::types::{Call, Remark, RowChange, calls_are_unseen, calls_with_results, has_own_tools};
use crate::world::{Changes, Db, World};

const MAX_ROW_LENGTH: usize = 300;

/// What the pack's SQL makes of the calls that the agent says succeeded.
pub struct ReportedCalls {
    pub changes: Changes,
    /// Whether the trial is graded on these changes, as it is when a call is to a drafted tool.
    pub rests_on_guess: bool,
    calls: Vec<ReplayedCall>,
}

struct ReplayedCall {
    /// The index of the message that made it.
    at: usize,
    tool: String,
    tables_written: Vec<String>,
    /// The error with which the pack's tool refused it.
    refusal: Option<String>,
}

impl ReportedCalls {
    /// None unless real tools ran, and their calls are known. `db` holds the state that the trial began in.
    pub fn replay(db: &Db, played: &TrialState) -> Result<Option<Self>> {
        if !is_lent_real_tools(played) && (!has_own_tools(&played.messages) || calls_are_unseen(&played.messages)) {
            return Ok(None);
        }
        let succeeded =
            calls_with_results(&played.messages).filter(|made| made.at >= played.opening && made.succeeded());
        let succeeded: Vec<_> = succeeded.filter(|made| db.world.pack.tool(&made.call.tool).is_some()).collect();
        db.dry_run(|| {
            let start = db.write_count();
            let mut calls = Vec::new();
            for made in &succeeded {
                let mark = db.write_count();
                let result = db.call_cached(made.call, &played.case.user)?;
                calls.push(ReplayedCall {
                    at: made.at,
                    tool: made.call.tool.clone(),
                    tables_written: db.changes_since(mark).rows().into_iter().map(|row| row.table).collect(),
                    refusal: result.failed.then_some(result.text),
                });
            }
            let rests_on_guess =
                is_lent_real_tools(played) || succeeded.iter().any(|made| is_drafted(db.world, made.call));
            Ok(Some(Self { changes: db.changes_since(start), rests_on_guess, calls }))
        })
    }

    /// Whether the pack refused a write that the real tool made. The replay is then no record of what the agent did.
    pub fn is_incomplete(&self, world: &World) -> bool {
        let refused = self.calls.iter().filter(|call| call.refusal.is_some());
        refused.filter_map(|call| world.pack.tool(&call.tool)).any(|tool| world.may_write(tool))
    }

    /// How the `real` changes differ from the replay. Reports group these by their topics.
    pub fn differences_from(&self, real: &Changes) -> Vec<Remark> {
        let mut remarks = Vec::new();
        for call in &self.calls {
            if let Some(refusal) = &call.refusal {
                let topic = format!("The real {} succeeds where its SQL fails", call.tool);
                remarks.push(Remark { topic, at: Some(call.at), text: truncate(refusal, MAX_ROW_LENGTH).into_owned() });
            }
        }
        if real.is_empty()
            && let Some(call) = self.calls.iter().find(|call| !call.tables_written.is_empty())
        {
            let topic = "Reported writes left the trial's database unchanged: does the agent open it, and commit?";
            remarks.push(Remark { topic: topic.to_owned(), at: Some(call.at), text: call.tool.clone() });
            return remarks;
        }
        for difference in row_differences(&self.changes, real) {
            let writer = self.calls.iter().rfind(|call| call.tables_written.contains(&difference.table));
            let place = &difference.place;
            let topic = match writer {
                Some(call) => format!("The real {} differs from its SQL in {place}", call.tool),
                None => format!("Only the real tools write {place}. If that is a log, list it in the pack's `ignore`"),
            };
            remarks.push(Remark {
                topic,
                at: writer.map(|call| call.at),
                text: truncate(&difference.text, MAX_ROW_LENGTH).into_owned(),
            });
        }
        remarks
    }
}

/// One way in which a real tool differs from its SQL.
pub struct ToolDifference {
    table: String,
    /// What such differences are grouped by: a table, or a `table.column`.
    pub place: String,
    pub text: String,
}

impl ToolDifference {
    /// Only one of the two accepts a call.
    pub fn on_success(text: String) -> Self {
        Self { table: String::new(), place: "whether it succeeds".to_owned(), text }
    }

    fn in_row(row: &RowChange, column: Option<&str>, text: String) -> Self {
        let place = column.map_or(row.table.clone(), |column| format!("{}.{column}", row.table));
        Self { table: row.table.clone(), place, text }
    }
}

pub fn row_differences(by_sql: &Changes, real: &Changes) -> Vec<ToolDifference> {
    let mismatch = by_sql.compare_by_column(real);
    let mut differences = Vec::new();
    for missing in &mismatch.missing {
        let expected = &missing.expected;
        let Some(found) = &missing.found else {
            differences.push(ToolDifference::in_row(expected, None, format!("only the SQL has: {expected}")));
            continue;
        };
        for column in &missing.differing_columns {
            let (real, guessed) = (cell_after(found, expected, column), cell_after(expected, found, column));
            let text = format!("really {real}, and {guessed} by the SQL");
            differences.push(ToolDifference::in_row(expected, Some(column), text));
        }
    }
    for row in &mismatch.extra {
        differences.push(ToolDifference::in_row(row, None, format!("only the real tools have: {row}")));
    }
    differences
}

/// Such an agent does not answer for the tools' code.
fn is_lent_real_tools(played: &TrialState) -> bool {
    played.messages.iter().any(|message| message.is_real)
}

fn is_drafted(world: &World, call: &Call) -> bool {
    world.pack.tool(&call.tool).is_some_and(|tool| tool.drafted)
}

/// Why the rows cannot convict this agent, if that would rest on a drafted tool.
pub fn doubt_from_guess(played: &TrialState, reported: Option<&ReportedCalls>) -> Option<&'static str> {
    let world = played.world;
    let mut wanted = played.case.requests().iter().flat_map(|request| &request.calls);
    if calls_are_unseen(&played.messages) {
        return wanted
            .any(|call| is_drafted(world, call))
            .then_some("the agent reports no calls, and its tools' SQL is only drafted");
    }
    let reported = reported?;
    if reported.rests_on_guess && reported.is_incomplete(world) {
        return Some("a drafted tool's SQL refuses a call that the real tool accepted");
    }
    let attempts = || calls_with_results(&played.messages);
    let was_refused = |call: &Call| {
        let mut same = attempts().filter(|made| made.call.is_same(call)).peekable();
        same.peek().is_some() && same.all(|made| !made.succeeded())
    };
    let mut granted = played.case.requests().iter().filter(|request| request.is_granted()).flat_map(|own| &own.calls);
    granted
        .any(|call| (is_drafted(world, call) || is_lent_real_tools(played)) && was_refused(call))
        .then_some("the real tool refused a call that its drafted SQL accepts")
}
