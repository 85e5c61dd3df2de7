//! What `qa` and `facts` share: both ask one thing of the agent, and check its answer.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Exit;
use super::launch::{Launch, RunFlags};
use super::output::{print_json, print_text, say};
use crate::data::ending;
use crate::journal::Store;
use crate::kinds::answers::check::AnswerCheck;
use crate::llm::Author;
use crate::meaning;
use crate::meaning::needs_model;
use crate::report::Format;
use crate::runner::Planner;
use crate::text::{count, one_line};
use crate::types::{Case, Step, TextCheck};

pub fn author(launch: &Launch, flags: &RunFlags) -> Result<Option<Author>> {
    Ok(launch.author()?.map(|model| Author { model, jobs: flags.models.calls_at_once() }))
}

/// Loads the models that these checks need, now and not under the live screen. Says what it means if one is absent.
pub async fn prepare<'a>(checks: impl Iterator<Item = (&'a TextCheck, &'a str)>) -> Option<String> {
    let mut ready = Vec::new();
    for (check, reference) in checks {
        if !ready.contains(&check.name()) && needs_model(check, reference) {
            if let Err(error) = meaning::prepare(check).await {
                let note = format!("A reply in other words than the expected ones is left unscored: {error:#}.");
                say(&note);
                return Some(note);
            }
            ready.push(check.name());
        }
    }
    None
}

/// `--out results.xlsx` asks for the results as a sheet, and not for a journal of that name.
pub fn take_results(flags: &mut RunFlags, input: Option<&Path>) -> Result<Option<(Format, PathBuf)>> {
    let format = flags.out.as_deref().and_then(|file| Format::of_ending(&ending(file)));
    let Some(format) = format.filter(|format| matches!(format, Format::Xlsx | Format::Csv)) else { return Ok(None) };
    let place = |file: Option<&Path>| file?.canonicalize().ok();
    let is_input = place(input).is_some() && place(input) == place(flags.out.as_deref());
    ensure!(!is_input, "--out names the sheet that is being read. Name another file");
    Ok(flags.out.take().map(|file| (format, file)))
}

pub async fn play(
    launch: Launch,
    cases: &[Case],
    notes: Vec<String>,
    results: Option<(Format, PathBuf)>,
) -> Result<Exit> {
    let id = launch.header.id.clone();
    let plan = |plan: &mut Planner| {
        cases.iter().try_for_each(|case| plan.add(case).map(drop))?;
        notes.into_iter().try_for_each(|note| plan.note(note))
    };
    let exit = launch.play(plan).await?;
    if let Some((format, file)) = results {
        super::report::save(&Store::default().open(&id)?, format, &file)?;
    }
    Ok(exit)
}

/// Prints each case's one message, and what is expected in reply.
pub fn list(cases: &[Case], notes: &[String], as_json: bool) -> Result<Exit> {
    let listed =
        cases.iter().filter_map(|case| match (case.plan.steps.first()?, case.checks.first()?.get::<AnswerCheck>()?) {
            (Step::Say(message), check) => Some((&case.meta, message, check)),
            _ => None,
        });
    let (mut documents, mut text) = (Vec::new(), String::new());
    for (meta, message, check) in listed {
        let (document, expected) = match &check {
            AnswerCheck::Question(expected) => {
                let (answer, check) = (&expected.reference, expected.check.name());
                let document = json!({
                    "id": meta.id, "question": message, "answer": answer, "category": meta.tags.get("category"),
                    "check": check, "rewords": (*message != expected.question).then_some(&expected.question),
                });
                (document, format!("{check}: {}", one_line(answer)))
            }
            AnswerCheck::Fields(fields) => {
                let row: Value = fields.iter().map(|field| (field.column.clone(), json!(field.value))).collect();
                (json!({ "id": meta.id, "message": message, "fields": row }), row.to_string())
            }
        };
        documents.push(document);
        let tags: String = meta.tags.values().map(|value| format!("  {value}")).collect();
        text += &format!("{}{tags}\n  {}\n  → {expected}\n", meta.id, message.replace('\n', "\n  "));
    }
    if as_json { print_json(&json!({ "cases": documents, "notes": notes })) } else { print_text(&text) }?;
    notes.iter().chain([&format!("{}.", count(cases.len(), "case"))]).for_each(say);
    Ok(Exit::Passed)
}
