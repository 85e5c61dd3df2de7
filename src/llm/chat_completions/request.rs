//! Writes the body of a Chat Completions request, straight from borrowed messages.

use std::borrow::Cow;

use async_openai::types::chat::{ResponseFormat, ResponseFormatJsonSchema};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::llm::api::{EncodedTools, SchemaMode};
use crate::types::{Call, ChatRequest, Message, Row, Speaker, ToolSpec};

const SCHEMA_PROMPT: &str = include_str!("schema_prompt.md");
const MAX_TOOL_NAME_LENGTH: usize = 64;

/// `settings` are the model's name and settings, which come first in the body.
pub fn encode(settings: &Row, request: ChatRequest<'_>, tools: &EncodedTools, mode: SchemaMode) -> Vec<u8> {
    let messages = request.messages.iter().enumerate().map(|(index, message)| match request.schema {
        // The prompt has the schema in every mode: some servers ignore it, and others enforce it without showing it
        // to the model.
        Some(schema) if index == 0 => WireMessage::with_schema(message, schema),
        _ => WireMessage::new(message),
    });
    let body = Body {
        settings,
        messages: LazyArray(messages),
        tools: tools.0.as_deref(),
        response_format: request.schema.and_then(|schema| response_format(schema, mode)),
    };
    let mut bytes = Vec::with_capacity(estimate_size(request));
    // Writing strings and JSON values to memory cannot fail.
    let _ = serde_json::to_writer(&mut bytes, &body);
    bytes
}

/// Messages in OpenAI's form.
pub fn openai_messages<'a>(messages: impl Iterator<Item = &'a Message> + Clone) -> impl Serialize {
    LazyArray(messages.map(WireMessage::new))
}

/// Tools in OpenAI's form.
pub fn openai_tools(tools: &[ToolSpec]) -> impl Serialize {
    LazyArray(tools.iter().map(|function| WireTool { r#type: "function", function }))
}

/// A generous guess at the body's size, so that its buffer seldom has to grow.
fn estimate_size(request: ChatRequest<'_>) -> usize {
    const BYTES_AROUND_MESSAGE: usize = 128;
    const BYTES_PER_TOOL: usize = 640;
    const BYTES_OF_SETTINGS: usize = 256;
    // Escapes add about an eighth to a text.
    let messages: usize =
        request.messages.iter().map(|message| message.text.len() * 9 / 8 + BYTES_AROUND_MESSAGE).sum();
    messages + BYTES_PER_TOOL * request.tools.len() + BYTES_OF_SETTINGS
}

fn response_format(schema: &Value, mode: SchemaMode) -> Option<ResponseFormat> {
    match mode {
        SchemaMode::Schema => Some(ResponseFormat::JsonSchema {
            json_schema: ResponseFormatJsonSchema {
                name: "reply".into(),
                description: None,
                schema: schema.clone(),
                strict: allows_strict_mode(schema).then_some(true),
            },
        }),
        SchemaMode::JsonMode => Some(ResponseFormat::JsonObject),
        SchemaMode::Instructions => None,
    }
}

/// Servers refuse strict mode unless every object in the schema is closed and requires all its properties.
fn allows_strict_mode(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            let property_count = schema["properties"].as_object().map_or(0, Row::len);
            let required_count = schema["required"].as_array().map_or(0, Vec::len);
            let is_closed = schema["additionalProperties"] == false && required_count == property_count;
            (schema["type"] != "object" || is_closed) && fields.values().all(allows_strict_mode)
        }
        Value::Array(items) => items.iter().all(allows_strict_mode),
        _ => true,
    }
}

#[derive(Serialize)]
struct Body<'a, M> {
    #[serde(flatten)]
    settings: &'a Row,
    messages: M,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<ResponseFormat>,
}

/// A JSON array that is written from an iterator, and never built in memory.
struct LazyArray<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for LazyArray<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct WireTool<'a> {
    r#type: &'static str,
    function: &'a ToolSpec,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    tool_call_id: &'a str,
    #[serde(flatten)]
    echo: Option<&'a Row>,
}

impl<'a> WireMessage<'a> {
    fn new(message: &'a Message) -> Self {
        Self {
            role: message.role.name(),
            content: content(message).map(Cow::from),
            tool_calls: message.calls.iter().map(WireCall::new).collect(),
            tool_call_id: &message.call_id,
            echo: message.echo.as_deref(),
        }
    }

    /// The message, followed by an instruction to answer in this schema.
    fn with_schema(message: &'a Message, schema: &Value) -> Self {
        let content = format!("{}\n\n{SCHEMA_PROMPT}{schema}", message.text);
        Self { content: Some(content.into()), ..Self::new(message) }
    }
}

fn content(message: &Message) -> Option<&str> {
    if message.role != Speaker::Assistant || !message.text.is_empty() {
        Some(&message.text)
    } else if message.calls.is_empty() {
        // Several servers refuse a history in which the assistant says nothing at all.
        Some("…")
    } else {
        None
    }
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: &'a str,
    r#type: &'static str,
    function: WireFunction<'a>,
    #[serde(flatten)]
    echo: Option<&'a Row>,
}

#[derive(Serialize)]
struct WireFunction<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

impl<'a> WireCall<'a> {
    /// Servers check the history too, so a call that the agent got wrong goes back in a form that passes.
    fn new(call: &'a Call) -> Self {
        let arguments = match &call.args {
            Value::Object(_) => serde_json::to_string(&call.args).unwrap_or_default(),
            other => json!({ "unreadable_arguments": other }).to_string(),
        };
        Self {
            id: &call.id,
            r#type: "function",
            function: WireFunction { name: valid_tool_name(&call.tool), arguments },
            echo: call.echo.as_deref(),
        }
    }
}

fn valid_tool_name(name: &str) -> Cow<'_, str> {
    if name.is_empty() {
        return "unnamed".into();
    }
    if name.len() <= MAX_TOOL_NAME_LENGTH && name.chars().all(is_allowed_in_name) {
        return name.into();
    }
    name.chars().take(MAX_TOOL_NAME_LENGTH).map(|c| if is_allowed_in_name(c) { c } else { '_' }).collect()
}

fn is_allowed_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
