//! Finds the records in a file. JSON Lines is streamed; any other JSON is read whole.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::data;

const LONGEST_RECORD: u64 = 64 << 20;
/// Where a document that wraps many conversations keeps them.
const LISTS: [&str; 4] = ["simulations", "conversations", "results", "data"];

/// Shows `visit` each record with the line that it starts on.
pub fn each_record(path: &Path, mut visit: impl FnMut(usize, Result<Value>) -> Result<()>) -> Result<()> {
    let open = || File::open(path).map(BufReader::new).with_context(|| format!("cannot read {}", path.display()));
    if is_json_lines(path, open()?)? {
        return each_line(open()?, &mut visit).with_context(|| format!("cannot read {}", path.display()));
    }
    let text = data::read_text(path)?;
    if is_json_lines(path, text.as_bytes())? {
        return each_line(text.as_bytes(), &mut visit);
    }
    let (mut line, mut counted) = (1, 0);
    for document in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let document =
            document.map_err(|error| anyhow!("{} is not valid JSON: {error}. Mend it there", path.display()))?;
        for record in records_in(document) {
            let offset = record.get().as_ptr() as usize - text.as_ptr() as usize;
            (line, counted) = (line + text[counted..offset].matches('\n').count(), offset);
            visit(line, parse(record.get()))?;
        }
    }
    Ok(())
}

/// By its name, or by having a whole value on each of its first lines.
fn is_json_lines(path: &Path, mut reader: impl BufRead) -> Result<bool> {
    let start = reader.fill_buf().with_context(|| format!("cannot read {}", path.display()))?;
    let text = data::decode(start);
    let first_line = text.trim_ascii_start().split('\n').next().unwrap_or_default().trim_ascii_end();
    // UTF-16 and lone carriage returns have no lines until they are decoded. `jq` indents whatever the file is named.
    if start.iter().take(64).any(|byte| *byte == 0) || first_line.contains('\r') || matches!(first_line, "[" | "{") {
        return Ok(false);
    }
    if path
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl") || ending.eq_ignore_ascii_case("ndjson"))
    {
        return Ok(true);
    }
    let lines =
        reader.take(LONGEST_RECORD).split(b'\n').map_while(Result::ok).filter(|line| !line.trim_ascii().is_empty());
    let whole: Vec<_> =
        lines.take(2).map(|line| serde_json::from_str::<&RawValue>(&data::decode(&line)).is_ok()).collect();
    Ok(matches!(whole[..], [true, _]))
}

fn each_line(mut reader: impl BufRead, visit: &mut impl FnMut(usize, Result<Value>) -> Result<()>) -> Result<()> {
    let (mut bytes, mut loose) = (Vec::new(), Vec::new());
    for line in 1.. {
        bytes.clear();
        if reader.by_ref().take(LONGEST_RECORD).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if bytes.len() as u64 == LONGEST_RECORD {
            reader.skip_until(b'\n')?;
            visit(line, Err(anyhow!("the line is longer than {} MiB", LONGEST_RECORD >> 20)))?;
            continue;
        }
        let text = data::decode(&bytes);
        let text = text.trim_ascii();
        match parse(text) {
            _ if text.is_empty() => {}
            // A file may also be one conversation, with a message on each line.
            Ok(message) if is_message(&message) => loose.push((line, message)),
            record => visit(line, record)?,
        }
    }
    match loose.first() {
        Some((line, _)) => visit(*line, Ok(loose.drain(..).map(|(_, message)| message).collect())),
        None => Ok(()),
    }
}

fn is_message(value: &Value) -> bool {
    value.get("role").is_some() && value.get("messages").is_none()
}

fn parse(text: &str) -> Result<Value> {
    match serde_json::from_str(text) {
        Ok(value) => Ok(value),
        Err(error) => bail!("not valid JSON: {}", error.to_string().replace("at line 1 column", "at column")),
    }
}

/// The conversations in a document: its items, those of the list that it wraps, or else itself.
fn records_in(document: &RawValue) -> Vec<&RawValue> {
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(document.get()) {
        let is_one = items.first().is_some_and(|first| parse(first.get()).is_ok_and(|first| is_message(&first)));
        return if is_one { vec![document] } else { items };
    }
    let fields =
        serde_json::from_str::<std::collections::HashMap<String, &RawValue>>(document.get()).unwrap_or_default();
    let list = LISTS
        .iter()
        .filter_map(|name| fields.get(*name))
        .find(|list| list.get().starts_with('[') && !fields.contains_key("messages"));
    list.map_or_else(|| vec![document], |list| records_in(list))
}
