//! From `--agent` or a pack's `[agent]` to one checked table.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::template;
use crate::llm::http::{names_a_secret, refuse_credentials};
use crate::types::{CommandLine, OutsideAgent, RunSettings, ToolAccess};

const LARGEST_FILE: u64 = 1 << 20;

/// The outside agent that the settings ask for, or None for a model.
pub fn chosen(settings: &RunSettings) -> Result<Option<OutsideAgent>> {
    // The pack's table is stored with the run even where another agent is chosen.
    settings.outside_agent.as_ref().map(refuse_secrets).transpose().context("[agent]")?;
    let name = settings.models.agent.model.trim();
    let table = match shorthand(name)? {
        Some(table) => table,
        None if name == "pack" => settings.outside_agent.clone().context("the pack has no [agent] table")?,
        None if name.ends_with(".toml") => read(Path::new(name)).with_context(|| format!("cannot use {name}"))?,
        None => return Ok(None),
    };
    refuse_secrets(&table)?;
    checked(table).map(Some)
}

/// `cmd:LINE`, `a2a:URL`, `http:URL` or a bare URL, with `+mcp` or `+own` before the colon.
fn shorthand(name: &str) -> Result<Option<OutsideAgent>> {
    let Some((prefix, rest)) = name.split_once(':') else { return Ok(None) };
    let (kind, access) = prefix.split_once('+').unwrap_or((prefix, "calls"));
    let address = Some(if rest.starts_with("//") { format!("{kind}:{rest}") } else { rest.to_owned() });
    let table = match kind {
        "cmd" => OutsideAgent { command: Some(CommandLine::Line(rest.to_owned())), ..OutsideAgent::default() },
        "a2a" => OutsideAgent { a2a: address, ..OutsideAgent::default() },
        "http" | "https" => OutsideAgent { url: address, ..OutsideAgent::default() },
        _ => return Ok(None),
    };
    let tools: ToolAccess = serde_json::from_value(access.into()).with_context(|| format!("in `{prefix}:`"))?;
    Ok(Some(OutsideAgent { tools, ..table }))
}

/// A file that holds an `[agent]` table, or only that table's keys.
fn read(path: &Path) -> Result<OutsideAgent> {
    #[derive(serde::Deserialize)]
    struct File {
        agent: OutsideAgent,
    }
    if std::fs::metadata(path)?.len() > LARGEST_FILE {
        bail!("it is larger than the limit of {} MiB", LARGEST_FILE >> 20);
    }
    let text = crate::data::read_text(path)?;
    let parsed = toml::from_str::<toml::Table>(&text).and_then(|whole| match whole.contains_key("agent") {
        true => toml::from_str::<File>(&text).map(|file| file.agent),
        false => toml::from_str(&text),
    });
    // Without the line's text, which may hold a key.
    let mut table = parsed.map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow::anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let beside = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    table.folder = Some(beside.join(table.folder.unwrap_or_default()));
    Ok(table)
}

fn refuse_secrets(table: &OutsideAgent) -> Result<()> {
    for url in [&table.url, &table.a2a, &table.mcp_url].into_iter().flatten() {
        refuse_credentials(url)?;
    }
    let headers = table.headers.iter().map(|(name, value)| (name, value.as_str()));
    let body = body_of(table).ok().flatten().unwrap_or_default();
    let fields = body.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)));
    let mut named = headers.chain(fields.filter(|(name, _)| name.len() > "code".len()));
    if let Some((name, _)) = named.find(|(name, value)| names_a_secret(name) && !value.contains('{')) {
        bail!("`{name}` seems to hold a key, which would be stored with each run. Write `${{VARIABLE}}` in its place");
    }
    Ok(())
}

fn body_of(table: &OutsideAgent) -> Result<Option<Value>> {
    let Some(Value::String(text)) = &table.body else { return Ok(table.body.clone()) };
    serde_json::from_str(text).context("`body` is not JSON. A placeholder goes in quotes: \"{messages}\"")
}

fn checked(mut table: OutsideAgent) -> Result<OutsideAgent> {
    if [table.command.is_some(), table.url.is_some(), table.a2a.is_some()].iter().filter(|set| **set).count() != 1 {
        bail!("give exactly one of `command`, `url` and `a2a`");
    }
    for (key, pointer) in [("reply", &table.reply), ("calls", &table.calls), ("session", &table.session)] {
        if let Some(pointer) = pointer.as_ref().filter(|pointer| !pointer.is_empty() && !pointer.starts_with('/')) {
            let steps = pointer.split(['.', '[', ']', '$']).filter(|step| !step.is_empty());
            bail!(
                "`{key}` must be a JSON pointer. Write \"{}\"",
                steps.map(|step| format!("/{step}")).collect::<String>()
            );
        }
    }
    let (is_url, is_a2a, is_mcp) = (table.url.is_some(), table.a2a.is_some(), table.tools == ToolAccess::Mcp);
    let misplaced = [
        (!table.headers.is_empty() && table.command.is_some(), "`headers` is for `url` and `a2a`"),
        ((table.event.is_some() || table.cumulative) && !is_url, "`event` and `cumulative` are for `url`"),
        ((table.reply.is_some() || table.session.is_some()) && is_a2a, "`reply` and `session` are not for `a2a`"),
        ((table.mcp_listen.is_some() || table.mcp_url.is_some()) && !is_mcp, "the `mcp_` keys need tools = \"mcp\""),
    ];
    if let Some((_, fault)) = misplaced.iter().find(|(is_so, _)| *is_so) {
        bail!("{fault}");
    }
    table.body = body_of(&table)?;
    let names = template::names_in(&table)?;
    let has = |name: &str| names.iter().any(|used| used == name);
    // A program also finds these in its environment.
    if table.body.is_some() && table.command.is_none() {
        match table.tools {
            ToolAccess::Mcp if !(has("mcp_url") && has("mcp_token")) => {
                bail!("with tools = \"mcp\", the request must pass on {{mcp_url}} and {{mcp_token}}")
            }
            ToolAccess::Own if !has("database") => bail!("with tools = \"own\", the request must pass on {{database}}"),
            _ => {}
        }
    }
    if table.body.is_some() && !is_a2a && !["message", "messages", "dialogue"].into_iter().any(has) {
        bail!(
            "the request never passes on what the user said. Put {{message}}, {{messages}} or {{dialogue}} in `body`"
        );
    }
    Ok(table)
}
