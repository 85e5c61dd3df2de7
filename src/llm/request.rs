//! A chat request's body, written straight from borrowed messages.

use std::borrow::Cow;

use async_openai::types::chat::{ResponseFormat, ResponseFormatJsonSchema};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::types::{Call, ChatRequest, Message, Row, Speaker, ToolSpec};

const SCHEMA_PROMPT: &str = include_str!("schema_prompt.md");

/// How a structured reply is asked for, from the strongest way to the one that every server takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Structure {
    Schema,
    JsonMode,
    Instructions,
}

impl Structure {
    pub fn weaker(self) -> Option<Self> {
        match self {
            Self::Schema => Some(Self::JsonMode),
            Self::JsonMode => Some(Self::Instructions),
            Self::Instructions => None,
        }
    }

    fn format(self, schema: &Value) -> Option<ResponseFormat> {
        match self {
            Self::Schema => Some(ResponseFormat::JsonSchema {
                json_schema: ResponseFormatJsonSchema {
                    name: "reply".into(),
                    description: None,
                    schema: schema.clone(),
                    strict: is_strict(schema).then_some(true),
                },
            }),
            Self::JsonMode => Some(ResponseFormat::JsonObject),
            Self::Instructions => None,
        }
    }
}

/// Whether every object is closed and needs all its properties, without which strict mode is refused.
fn is_strict(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            let properties = schema["properties"].as_object().map_or(0, Row::len);
            let is_closed = schema["additionalProperties"] == false
                && schema["required"].as_array().map_or(0, Vec::len) == properties;
            (schema["type"] != "object" || is_closed) && fields.values().all(is_strict)
        }
        Value::Array(items) => items.iter().all(is_strict),
        _ => true,
    }
}

/// `fields` are the model's name and settings.
pub fn body(fields: &Row, request: ChatRequest<'_>, structure: Structure) -> Vec<u8> {
    #[derive(Serialize)]
    struct Body<'a, M> {
        #[serde(flatten)]
        fields: &'a Row,
        messages: M,
        #[serde(skip_serializing_if = "Option::is_none")]
        tools: Option<&'a RawValue>,
        #[serde(skip_serializing_if = "Option::is_none")]
        response_format: Option<ResponseFormat>,
    }
    let messages = request.messages.iter().enumerate().map(|(at, message)| {
        let mut wire = WireMessage::new(message);
        // Even beside a schema: some servers ignore it, and others enforce it without showing it to the model.
        if let Some(schema) = request.schema.filter(|_| at == 0) {
            wire.content = Some(format!("{}\n\n{SCHEMA_PROMPT}{schema}", message.text).into());
        }
        wire
    });
    let tools = if request.written_tools.is_none() { written_tools(request.tools) } else { None };
    let body = Body {
        fields,
        messages: Each(messages),
        tools: request.written_tools.or(tools.as_deref()),
        response_format: request.schema.and_then(|schema| structure.format(schema)),
    };
    let text: usize = request.messages.iter().map(|message| message.text.len() * 9 / 8 + 128).sum();
    let mut bytes = Vec::with_capacity(text + 640 * request.tools.len() + 256);
    // Writing strings and JSON values to memory cannot fail.
    let _ = serde_json::to_writer(&mut bytes, &body);
    bytes
}

/// Messages in OpenAI's form.
pub fn wire_messages<'a>(messages: impl Iterator<Item = &'a Message> + Clone) -> impl Serialize {
    Each(messages.map(WireMessage::new))
}

/// Tools in OpenAI's form.
pub fn wire_tools(tools: &[ToolSpec]) -> impl Serialize {
    #[derive(Serialize)]
    struct Tool<'a> {
        r#type: &'static str,
        function: &'a ToolSpec,
    }
    Each(tools.iter().map(|function| Tool { r#type: "function", function }))
}

/// The same as JSON text. None for no tools, since servers refuse an empty list.
pub fn written_tools(tools: &[ToolSpec]) -> Option<Box<RawValue>> {
    if tools.is_empty() { None } else { to_raw_value(&wire_tools(tools)).ok() }
}

/// A JSON array that is never built in memory.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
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
        let content = match message.role {
            _ if !message.text.is_empty() => Some(message.text.as_str()),
            Speaker::Assistant if !message.calls.is_empty() => None,
            // Several servers refuse a history in which the assistant says nothing at all.
            Speaker::Assistant => Some("…"),
            _ => Some(""),
        };
        Self {
            role: message.role.name(),
            content: content.map(Cow::from),
            tool_calls: message.calls.iter().map(WireCall::new).collect(),
            tool_call_id: &message.call_id,
            echo: message.echo.as_deref(),
        }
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
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let name = match call.tool.as_str() {
            "" => "unnamed".into(),
            name if name.len() <= 64 && name.chars().all(is_allowed) => name.into(),
            name => name.chars().take(64).map(|c| if is_allowed(c) { c } else { '_' }).collect(),
        };
        let arguments = match &call.args {
            Value::Object(_) => serde_json::to_string(&call.args).unwrap_or_default(),
            other => json!({ "unreadable_arguments": other }).to_string(),
        };
        Self {
            id: &call.id,
            r#type: "function",
            function: WireFunction { name, arguments },
            echo: call.echo.as_deref(),
        }
    }
}
