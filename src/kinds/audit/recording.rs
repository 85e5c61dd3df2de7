//! Makes a case, with its messages, from each record of a log.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use super::check::RecordCheck;
use super::{dialects, files};
use crate::kinds::events::check::{PoliciesCheck, RulesCheck};
use crate::text::fingerprint;
use crate::types::{Case, CaseMeta, Check, Message, Speaker, plain_text};
use crate::world::World;

// Where a record may keep each thing, as JSON pointers. The first that has a value is taken.
const USER_POINTERS: &[&str] = &["/user", "/user_id", "/info/task/user_id", "/metadata/user_id"];
const REWARD_POINTERS: &[&str] = &["/reward", "/reward_info/reward"];
/// The fields that are added to a case's title, each as a label and a JSON pointer.
const TITLE_FIELDS: [(&str, &str); 3] = [("id", "/id"), ("task", "/task_id"), ("trial", "/trial")];

/// A benchmark passed a conversation if its reward is above this, which is 1 but for rounding.
const PASSING_REWARD: f64 = 0.999;

/// One recorded conversation.
pub struct Recording {
    pub case: Case,
    /// The messages after the case's opening; or why the record could not be read, with its place.
    pub messages: Result<Vec<Message>, String>,
}

impl Recording {
    /// A record that cannot be read is still a recording, so that it keeps its place in the run.
    fn new(world: &World, record: Result<Value>, meta: CaseMeta) -> Self {
        match record.and_then(|record| read_record(world, &record, meta.clone())) {
            Ok(recording) => recording,
            Err(error) => Self {
                messages: Err(format!("{}: {error:#}", meta.title)),
                case: Case { meta, system: Some(String::new()), ..Case::default() },
            },
        }
    }
}

/// Calls `visit` with each conversation in these files, in order. A file with none that can be read is an error.
pub fn each_recording(
    world: &World,
    files: &[impl AsRef<Path>],
    mut visit: impl FnMut(Recording) -> Result<()>,
) -> Result<()> {
    // Records are numbered across all the files, since two files may have the same name.
    let mut number = 0;
    for path in files.iter().map(AsRef::as_ref) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut has_readable_record = false;
        let mut first_error = None;
        files::each_record(path, |line, record| {
            let meta = CaseMeta {
                id: format!("{stem}-{number}"),
                title: format!("{}:{line}", path.display()),
                ..CaseMeta::default()
            };
            number += 1;
            let recording = Recording::new(world, record, meta);
            match &recording.messages {
                Ok(_) => has_readable_record = true,
                Err(error) if first_error.is_none() => first_error = Some(error.clone()),
                Err(_) => {}
            }
            visit(recording)
        })?;
        if !has_readable_record {
            let cause = first_error.as_deref().unwrap_or("it is empty");
            bail!(
                "{} holds no conversation that can be read ({cause}). docs/audit.md shows the forms that can",
                path.display()
            );
        }
    }
    Ok(())
}

fn read_record(world: &World, record: &Value, mut meta: CaseMeta) -> Result<Recording> {
    let mut messages = dialects::messages(record)?;
    let prompt = take_system_prompt(&mut messages);
    // The pack's prompt is stored once for the run, not once for each conversation.
    let system = if prompt == world.pack.prompt { None } else { Some(prompt) };

    let user = user_of(world, record);
    let setup = setup_of(record)?;
    // The setup is run here only to refuse one that does not work.
    world.set_up(&setup)?;

    let rewarded = first_field(record, REWARD_POINTERS).and_then(Value::as_f64).map(|reward| reward > PASSING_REWARD);
    if let Some(passed) = rewarded {
        let outcome = if passed { "pass" } else { "fail" };
        meta.tags.insert("benchmark's reward".to_owned(), outcome.to_owned());
    }
    for (label, pointer) in TITLE_FIELDS {
        if let Some(value) = first_field(record, &[pointer]) {
            meta.title += &format!(", {label} {}", plain_text(value));
        }
    }

    let digest = fingerprint(serde_json::to_vec(&messages)?);
    let checks = vec![Check::new(RulesCheck), Check::new(PoliciesCheck), Check::new(RecordCheck { rewarded, digest })];
    let case = Case { meta, user, setup, system, checks, ..Case::default() };
    Ok(Recording { case, messages: Ok(messages) })
}

/// Removes the opening system message, and returns its text. It is empty where there is none.
fn take_system_prompt(messages: &mut Vec<Message>) -> String {
    let has_prompt = messages.first().is_some_and(|first| first.role == Speaker::System && !first.text.is_empty());
    if has_prompt { messages.remove(0).text } else { String::new() }
}

fn first_field<'a>(record: &'a Value, pointers: &[&str]) -> Option<&'a Value> {
    pointers.iter().find_map(|pointer| record.pointer(pointer).filter(|value| !value.is_null()))
}

/// The id of the record's user, or null where it names none.
///
/// It is given the type of the pack's ids: a log may spell the id 7 as "7", and a rule's `<>` would tell the two apart.
fn user_of(world: &World, record: &Value) -> Value {
    let Some(user) = first_field(record, USER_POINTERS).filter(|user| user.is_string() || user.is_number()) else {
        return Value::Null;
    };
    match world.users.first().map(|row| &row["user"]) {
        Some(Value::String(_)) => Value::String(plain_text(user)),
        Some(Value::Number(_)) => match user.as_str().and_then(|id| id.parse::<i64>().ok()) {
            Some(id) => Value::from(id),
            None => user.clone(),
        },
        _ => user.clone(),
    }
}

/// The SQL statements that lead from the pack's database to the one in which the conversation began.
fn setup_of(record: &Value) -> Result<Vec<String>> {
    match &record["setup"] {
        Value::Null => Ok(Vec::new()),
        Value::String(script) => Ok(vec![script.clone()]),
        Value::Array(statements) if statements.iter().all(Value::is_string) => {
            Ok(statements.iter().map(plain_text).collect())
        }
        _ => bail!("`setup` is not SQL. Give a list of statements"),
    }
}
