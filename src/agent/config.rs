//! Goes from the agent's name in the settings, or a pack's `[agent]` table, to one checked configuration.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http_endpoint::FORM;
use super::{command_line, template};
use crate::llm::secrets;
use crate::text::line_at;
use crate::types::{CommandLine, ExternalAgentConfig, HttpMethod, RunSettings, ToolAccess};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// In a body, a field with a shorter name, such as `code` or `key`, is usually no credential.
const MIN_SECRET_FIELD_NAME_LENGTH: usize = 5;

/// The external agent that the settings ask for. None if the agent is a model.
pub fn from_settings(settings: &RunSettings) -> Result<Option<ExternalAgentConfig>> {
    // The pack's table is stored with the run even if another agent is chosen.
    if let Some(config) = &settings.outside_agent {
        refuse_secrets(config).context("[agent]")?;
    }
    let name = settings.models.agent.model.trim();
    let mut config = match parse_shorthand(name)? {
        Some(config) => config,
        None if name == "pack" => settings.outside_agent.clone().context("the pack has no [agent] table")?,
        None if name.ends_with(".toml") => read_file(Path::new(name)).with_context(|| format!("cannot use {name}"))?,
        None => return Ok(None),
    };
    refuse_secrets(&config)?;
    check_one_transport(&config)?;
    if let Some(function) = &config.python {
        config = ExternalAgentConfig {
            command: Some(python_command(function)),
            shared: true,
            notify_end: true,
            tools: ToolAccess::Own,
            ..config
        };
    }
    check_pointers(&config)?;
    check_keys_suit_transport(&config)?;
    config.body = parsed_body(&config)?;
    if config.method == HttpMethod::Get {
        // The default body is too long for a query, so all that is sent may be in the URL.
        config.body.get_or_insert(json!({}));
    }
    check_encoding(&config)?;
    check_templates(&config)?;
    Ok(Some(config))
}

/// The command by which the Python package serves a function. A wheel puts redtape beside its own interpreter.
pub fn python_command(function: &str) -> CommandLine {
    let beside = std::env::current_exe().ok().map(|path| path.with_file_name(format!("python{EXE_SUFFIX}")));
    let beside = beside.filter(|path| path.is_file()).map(|path| path.to_string_lossy().into_owned());
    let python = std::env::var("REDTAPE_PYTHON").ok().or(beside).unwrap_or_else(|| "python3".to_owned());
    CommandLine::Words(vec![python, "-m".into(), "redtape_eval".into(), function.into()])
}

/// Parses `python:FUNCTION`, `cmd:LINE`, `a2a:URL`, `http:URL` or a bare URL. All but the first may have `+calls`,
/// `+mcp` or `+own` before the colon.
fn parse_shorthand(name: &str) -> Result<Option<ExternalAgentConfig>> {
    let Some((prefix, rest)) = name.split_once(':') else { return Ok(None) };
    let (transport, access) = prefix.split_once('+').unwrap_or((prefix, "calls"));
    let address = if rest.starts_with("//") { format!("{transport}:{rest}") } else { rest.to_owned() };
    let mut config = ExternalAgentConfig::default();
    match transport {
        "cmd" => config.command = Some(CommandLine::Line(rest.to_owned())),
        "python" if prefix == transport => config.python = Some(rest.to_owned()),
        "a2a" => config.a2a = Some(address),
        "http" | "https" => config.url = Some(address),
        _ => return Ok(None),
    }
    config.tools = serde_json::from_value(access.into()).with_context(|| format!("in `{prefix}:`"))?;
    Ok(Some(config))
}

/// Reads an agent's own file. Its `folder` is relative to that file.
fn read_file(path: &Path) -> Result<ExternalAgentConfig> {
    if std::fs::metadata(path)?.len() > MAX_FILE_BYTES {
        bail!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    }
    let text = crate::data::read_text(path)?;
    let mut config = parse_toml(&text).map_err(|error| without_source_line(&error, &text))?;
    let file_folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    config.folder = Some(file_folder.join(config.folder.unwrap_or_default()));
    Ok(config)
}

/// The text holds an `[agent]` table, or only that table's keys.
fn parse_toml(text: &str) -> Result<ExternalAgentConfig, toml::de::Error> {
    #[derive(Deserialize)]
    struct File {
        agent: ExternalAgentConfig,
    }
    if toml::from_str::<toml::Table>(text)?.contains_key("agent") {
        Ok(toml::from_str::<File>(text)?.agent)
    } else {
        toml::from_str(text)
    }
}

/// The parser's own message quotes the line, which may hold a key.
fn without_source_line(error: &toml::de::Error, text: &str) -> anyhow::Error {
    anyhow!("line {}: {}", line_at(text, error.span().map_or(0, |span| span.start)), error.message())
}

/// The body's template, which may have been written as a table or as JSON text.
fn parsed_body(config: &ExternalAgentConfig) -> Result<Option<Value>> {
    let Some(Value::String(text)) = &config.body else { return Ok(config.body.clone()) };
    serde_json::from_str(text).context("`body` is not JSON. A placeholder goes in quotes: \"{messages}\"")
}

fn refuse_secrets(config: &ExternalAgentConfig) -> Result<()> {
    for url in [&config.url, &config.a2a, &config.mcp_url].into_iter().flatten() {
        secrets::refuse_in_url(url)?;
    }
    if let Some(command) = &config.command {
        command_line::refuse_credentials(command)?;
    }
    for (name, value) in &config.headers {
        refuse_literal_secret(name, value)?;
    }
    if let Ok(Some(Value::Object(fields))) = parsed_body(config) {
        for (name, value) in &fields {
            if name.len() >= MIN_SECRET_FIELD_NAME_LENGTH
                && let Value::String(value) = value
            {
                refuse_literal_secret(name, value)?;
            }
        }
    }
    Ok(())
}

fn refuse_literal_secret(name: &str, value: &str) -> Result<()> {
    if secrets::is_literal_secret(name, value) {
        bail!("`{name}` seems to hold a key, which would be stored with each run. Write `${{VARIABLE}}` in its place");
    }
    Ok(())
}

fn check_one_transport(config: &ExternalAgentConfig) -> Result<()> {
    let given = [config.command.is_some(), config.python.is_some(), config.url.is_some(), config.a2a.is_some()];
    if given.into_iter().filter(|is_given| *is_given).count() != 1 {
        bail!("give exactly one of `command`, `url` and `a2a`, or else `python`");
    }
    Ok(())
}

/// Catches a path such as `$.choices[0].text`, and suggests the JSON pointer for it.
fn check_pointers(config: &ExternalAgentConfig) -> Result<()> {
    for (key, pointer) in [("reply", &config.reply), ("calls", &config.calls), ("session", &config.session)] {
        let pointer = pointer.as_deref().unwrap_or_default();
        if !pointer.is_empty() && !pointer.starts_with('/') {
            let steps = pointer.split(['.', '[', ']', '$']).filter(|step| !step.is_empty());
            let suggestion: String = steps.map(|step| format!("/{step}")).collect();
            bail!("`{key}` must be a JSON pointer. Write \"{suggestion}\"");
        }
    }
    Ok(())
}

fn check_keys_suit_transport(config: &ExternalAgentConfig) -> Result<()> {
    if !config.headers.is_empty() && config.command.is_some() {
        bail!("`headers` is for `url` and `a2a`");
    }
    if config.shared && (config.command.is_none() || config.body.is_some()) {
        bail!("`shared` is for a `command` with no `body`");
    }
    if config.notify_end && config.a2a.is_some() {
        bail!("`notify_end` is not for `a2a`");
    }
    if (config.event.is_some() || config.cumulative) && config.url.is_none() {
        bail!("`event` and `cumulative` are for `url`");
    }
    if config.method != HttpMethod::Post && config.url.is_none() {
        bail!("`method` is for `url`");
    }
    if (config.reply.is_some() || config.session.is_some()) && config.a2a.is_some() {
        bail!("`reply` and `session` are not for `a2a`");
    }
    if (config.mcp_listen.is_some() || config.mcp_url.is_some()) && config.tools != ToolAccess::Mcp {
        bail!("the `mcp_` keys need tools = \"mcp\"");
    }
    Ok(())
}

/// Checks that the body can be written in the way that the method and the headers ask for.
fn check_encoding(config: &ExternalAgentConfig) -> Result<()> {
    let header = config.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    let content_type = header.map(|(_, value)| value.to_lowercase()).unwrap_or_default();
    if content_type.starts_with("multipart/") {
        bail!("a multipart body cannot be sent. Most servers that take one also take the Content-Type {FORM}");
    }
    let is_form = config.method == HttpMethod::Get || content_type.starts_with(FORM);
    if is_form && config.body.as_ref().is_some_and(|body| !body.is_object()) {
        bail!("for a form or a GET, `body` must be a table, as in {{ text = \"{{message}}\" }}");
    }
    Ok(())
}

/// Checks that every placeholder exists, and that the templates pass on all that the agent needs.
fn check_templates(config: &ExternalAgentConfig) -> Result<()> {
    let placeholders = template::checked_placeholders(config)?;
    if config.body.is_none() {
        return Ok(());
    }
    let used: Vec<&str> = placeholders.iter().map(String::as_str).collect();
    // A program also finds these in its environment.
    if config.command.is_none() {
        if config.tools == ToolAccess::Mcp && !(used.contains(&"mcp_url") && used.contains(&"mcp_token")) {
            bail!("with tools = \"mcp\", the request must pass on {{mcp_url}} and {{mcp_token}}");
        }
        if config.tools == ToolAccess::Own && !used.contains(&"database") {
            bail!("with tools = \"own\", the request must pass on {{database}}");
        }
    }
    if config.a2a.is_none() && !["message", "messages", "dialogue"].iter().any(|field| used.contains(field)) {
        bail!(
            "the request never passes on what the user said. Put {{message}}, {{messages}} or {{dialogue}} in `body`"
        );
    }
    Ok(())
}
