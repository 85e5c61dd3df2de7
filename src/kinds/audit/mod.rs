//! Conversations that happened elsewhere, as cases that need only be graded.

pub mod check;
mod dialects;
mod files;
pub mod grade;

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::kinds::audit::check::RecordCheck;
use crate::kinds::events::check::{PoliciesCheck, RulesCheck};
use crate::text::fingerprint;
use crate::types::Check;
use crate::types::{Case, CaseMeta, Message, Speaker, plain};
use crate::world::World;

pub struct Recording {
    pub case: Case,
    /// The messages after the case's opening; or why the record could not be read, with its place.
    pub messages: Result<Vec<Message>, String>,
}

/// Each conversation in these files, in order.
pub fn each_recording(
    world: &World,
    files: &[impl AsRef<Path>],
    mut visit: impl FnMut(Recording) -> Result<()>,
) -> Result<()> {
    let mut number = 0;
    for path in files.iter().map(AsRef::as_ref) {
        let (stem, mut readable, mut first_fault) = (path.file_stem().unwrap_or_default().to_string_lossy(), 0, None);
        files::each_record(path, |place, record| {
            let meta = CaseMeta {
                id: format!("{stem}-{number}"),
                title: format!("{}:{place}", path.display()),
                ..CaseMeta::default()
            };
            let recording = match record.and_then(|record| read(world, &record, meta.clone())) {
                Ok(recording) => recording,
                Err(error) => {
                    let messages = Err(format!("{}: {error:#}", meta.title));
                    Recording { case: Case { meta, system: Some(String::new()), ..Case::default() }, messages }
                }
            };
            (number, readable) = (number + 1, readable + usize::from(recording.messages.is_ok()));
            first_fault = first_fault.take().or(recording.messages.as_ref().err().cloned());
            visit(recording)
        })?;
        if readable == 0 {
            let cause = first_fault.unwrap_or_else(|| "it is empty".to_owned());
            bail!(
                "{} holds no conversation that can be read ({cause}). docs/audit.md shows the forms that can",
                path.display()
            );
        }
    }
    Ok(())
}

fn read(world: &World, record: &Value, mut meta: CaseMeta) -> Result<Recording> {
    let mut messages = dialects::messages(record)?;
    // The pack's prompt is stored once for the run, not once for each conversation.
    let system = messages
        .first()
        .filter(|first| first.role == Speaker::System && !first.text.is_empty())
        .map(|first| first.text.clone());
    messages.drain(..usize::from(system.is_some()));

    let field = |pointers: &[&str]| {
        pointers.iter().find_map(|pointer| record.pointer(pointer).filter(|value| !value.is_null()))
    };
    let named = field(&["/user", "/user_id", "/info/task/user_id", "/metadata/user_id"])
        .filter(|user| user.is_string() || user.is_number());
    // A log may spell the id 7 as "7", and a rule's `<>` would tell the two apart.
    let user = named.map_or(Value::Null, |user| match (world.users.first().map(|row| &row["user"]), user) {
        (Some(Value::Number(_)), Value::String(id)) => id.parse::<i64>().map_or_else(|_| user.clone(), Value::from),
        (Some(Value::String(_)), _) => plain(user).into(),
        _ => user.clone(),
    });
    let setup: Vec<_> = match &record["setup"] {
        Value::Null => Vec::new(),
        Value::String(script) => vec![script.clone()],
        Value::Array(all) if all.iter().all(Value::is_string) => all.iter().map(plain).collect(),
        _ => bail!("`setup` is not SQL. Give a list of statements"),
    };
    world.set_up(&setup)?;

    let rewarded = field(&["/reward", "/reward_info/reward"]).and_then(Value::as_f64).map(|reward| reward > 0.999);
    meta.tags.extend(
        rewarded.map(|passed| ("benchmark's reward".to_owned(), if passed { "pass" } else { "fail" }.to_owned())),
    );
    for (label, key) in [("id", "/id"), ("task", "/task_id"), ("trial", "/trial")] {
        meta.title.extend(field(&[key]).map(|value| format!(", {label} {}", plain(value))));
    }
    let compared = Check::new(RecordCheck { rewarded, digest: fingerprint(serde_json::to_vec(&messages)?) });
    let system = Some(system.unwrap_or_default()).filter(|system| *system != world.pack.prompt);
    let case = Case {
        meta,
        user,
        setup,
        system,
        checks: vec![Check::new(RulesCheck), Check::new(PoliciesCheck), compared],
        ..Case::default()
    };
    Ok(Recording { case, messages: Ok(messages) })
}
