//! Tool definitions, as OpenAI's API or an MCP server lists them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{json, read_text};
use crate::types::ToolSpec;

pub fn read_tools(path: &Path) -> Result<Vec<ToolSpec>> {
    let (file, text) = (path.display().to_string(), read_text(path)?);
    let mut tools: Vec<ToolSpec> = Vec::new();
    for document in json::documents(&file, &text)? {
        let document: Value = serde_json::from_str(document.get()).context(file.clone())?;
        for definition in definitions(&document) {
            let tool = read_tool(definition).with_context(|| format!("{file}: tool {}", tools.len() + 1))?;
            ensure!(
                tools.iter().all(|other| other.name != tool.name),
                "{file}: two tools are named {}. Remove one",
                tool.name
            );
            tools.push(tool);
        }
    }
    ensure!(!tools.is_empty(), "{file} lists no tool. Give OpenAI function definitions, or an MCP tool list");
    Ok(tools)
}

/// The list, inside whatever request or response it was copied with.
fn definitions(document: &Value) -> &[Value] {
    let inner = ["result", "tools", "functions"].iter().find_map(|key| document.get(key));
    match (document, inner) {
        (Value::Array(list), _) => list,
        (_, Some(inner)) => definitions(inner),
        (one, None) => std::slice::from_ref(one),
    }
}

fn read_tool(definition: &Value) -> Result<ToolSpec> {
    let definition = definition.get("function").unwrap_or(definition);
    let Some(name) = definition["name"].as_str().filter(|name| !name.trim().is_empty()) else {
        bail!("it has no `name`. Give OpenAI function definitions, or an MCP tool list");
    };
    let schema =
        ["parameters", "inputSchema", "input_schema"].iter().map(|key| &definition[key]).find(|s| !s.is_null());
    let mut parameters =
        schema.filter(|schema| **schema != json!({})).cloned().unwrap_or(json!({ "type": "object", "properties": {} }));
    ensure!(parameters.is_object(), "the parameters of {name} are not a JSON Schema object. Mend them");
    if let Err(error) = jsonschema::validator_for(&parameters) {
        bail!("the parameters of {name} are not a valid JSON Schema: {error}. Mend them");
    }
    parameters.as_object_mut().map(|schema| schema.shift_remove("$schema"));
    Ok(ToolSpec {
        name: name.to_owned(),
        description: definition["description"].as_str().unwrap_or_default().to_owned(),
        parameters,
    })
}
