//! What went wrong with one request, sorted by what can be done about it.

use std::time::Duration;

use serde_json::Value;

use crate::text::{clip, joined_words, one_line};
use crate::types::{ModelError, plain};

#[derive(Debug, Clone, PartialEq)]
pub enum Trouble {
    /// The request never arrived.
    Unreachable(String),
    /// The server is not taking requests yet, and did not act on this one.
    Declined {
        cause: String,
        after: Option<Duration>,
    },
    /// The server has too many, and did not act on this one.
    Busy {
        cause: String,
        after: Option<Duration>,
    },
    /// It may go better next time.
    Passing {
        cause: String,
        after: Option<Duration>,
    },
    /// The server will not take the request as it is written.
    Rejected(String),
    Final(ModelError),
}

impl Trouble {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self::Passing { cause: cause.into(), after: None }
    }

    pub fn timed_out(limit: Duration) -> Self {
        Self::passing(format!("no reply within {limit:?}; --timeout allows longer"))
    }

    /// Whether the server gave no answer that settles the request.
    pub fn may_pass(&self) -> bool {
        !matches!(self, Self::Rejected(_) | Self::Final(_))
    }

    /// The fault that ends the call, laid at the door of `who`.
    pub fn blame(self, who: &str) -> ModelError {
        match self {
            Self::Final(ModelError::Fatal(cause)) => ModelError::Fatal(format!("{who}: {cause}")),
            Self::Final(ModelError::Unavailable(_)) => ModelError::Unavailable(format!("{who}: {self}")),
            Self::Final(fault) => fault,
            _ => ModelError::Unavailable(format!("{who}: {self}")),
        }
    }
}

impl From<ModelError> for Trouble {
    fn from(fault: ModelError) -> Self {
        Self::Final(fault)
    }
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unreachable(cause) | Self::Rejected(cause) => f.write_str(cause),
            Self::Declined { cause, .. } | Self::Busy { cause, .. } | Self::Passing { cause, .. } => f.write_str(cause),
            Self::Final(fault) => fault.fmt(f),
        }
    }
}

// Servers agree on neither codes nor statuses, so each kind is known by any of its marks, in the code or the message.
const NO_QUOTA: &[&str] = &[
    "insufficient quota",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "credit balance",
    "out of credits",
    "billing hard limit",
    "billing not active",
    "budget exceeded",
    "budget has been exceeded",
    "api usage limits",
];
const BAD_KEY: &[&str] = &[
    "invalid api key",
    "api key invalid",
    "incorrect api key",
    "valid api key",
    "api key not valid",
    "api key expired",
];
const NO_MODEL: &[&str] = &[
    "model not found",
    "deploymentnotfound",
    "not a valid model",
    "invalid model",
    "unknown model",
    "model not exist",
    "model decommissioned",
];
const NO_TOOLS: &[&str] =
    &["not support tool", "tools is not supported", "tool calling is not supported", "auto tool choice", "jinja flag"];
const BAD_SETTING: &[&str] = &["unsupported parameter", "unsupported value", "unrecognized request argument"];
const OVERFLOW: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum context",
    "max model len",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "too many tokens",
    "too many input tokens",
    "maximum number of tokens",
    "reduce the length",
    "request too large",
];
const BLOCKED: &[&str] = &[
    "content filter",
    "content policy",
    "content management policy",
    "responsibleaipolicy",
    "prohibited content",
    "data inspection failed",
    "content exists risk",
    "flagged",
    "moderation",
];

/// A server's error, from a status or from inside a 200.
pub struct Complaint {
    status: u16,
    /// The server's own words, on one line.
    said: String,
    /// Its codes and words, in lower case, with spaces for punctuation.
    marks: String,
}

impl Complaint {
    /// `body` is a string where it was not JSON.
    pub fn new(status: u16, body: &Value) -> Self {
        let error = error_in(body).unwrap_or(body);
        let words = ["message", "detail", "msg"].iter().find_map(|key| error.get(key)).unwrap_or(error);
        let said = one_line(&without_tags(&clip(&plain(words), 4000)));
        let codes = ["/code", "/type", "/status", "/innererror/code", "/metadata/raw", "/metadata/error_type"];
        let codes = codes.iter().filter_map(|place| error.pointer(place)).map(plain);
        let marks = codes.chain([said.clone()]).collect::<Vec<_>>().join(" ");
        let inner = ["code", "status", "status_code"].iter().find_map(|key| plain(error.get(key)?).parse().ok());
        let status = inner.filter(|inner| status < 300 && (400..600).contains(inner)).unwrap_or(status);
        Self { status, said, marks: joined_words(&marks, " ") }
    }

    pub fn mentions(&self, marks: &[&str]) -> bool {
        marks.iter().any(|mark| self.marks.contains(mark))
    }

    /// `key_mend` says how to give this server another key.
    pub fn sort(&self, after: Option<Duration>, key_mend: &str) -> Trouble {
        let status = self.status;
        let said = clip(self.said.trim_end_matches('.'), 400);
        let cause = match status {
            200..300 => format!("it reports an error: {said}"),
            _ if said.is_empty() => format!("HTTP {status}"),
            _ => format!("HTTP {status}: {said}"),
        };
        let fatal = |what: &str, mend: &str| ModelError::Fatal(format!("{what} ({cause}). {mend}")).into();
        match status {
            _ if status == 402 || self.mentions(NO_QUOTA) => {
                fatal("the account has no quota left", "Add credit or raise its limit")
            }
            // No wait makes room for a request that is larger than the whole allowance.
            429 if self.mentions(&["request too large"]) => ModelError::ContextOverflow(cause).into(),
            429 | 529 => Trouble::Busy { cause, after },
            _ if status == 401 || self.mentions(BAD_KEY) => fatal("the key was not accepted", key_mend),
            _ if status == 413 || self.mentions(OVERFLOW) => ModelError::ContextOverflow(cause).into(),
            _ if status < 500 && self.mentions(BLOCKED) => ModelError::Blocked(cause).into(),
            403 | 407 => fatal("the key does not allow this", key_mend),
            _ if self.mentions(NO_TOOLS) => {
                fatal("the model cannot call tools", "Choose another, or turn on the server's tool calling")
            }
            _ if matches!(status, 404 | 405 | 410) || status < 500 && self.mentions(NO_MODEL) => {
                fatal("no such model or address", "Check the name, and the URL (a model's usually ends in /v1)")
            }
            300..400 => fatal("the server redirects elsewhere, where no key is sent", "Give the final URL"),
            400 | 422 if self.mentions(BAD_SETTING) && !self.mentions(&["response format"]) => {
                fatal("the model does not take a setting", "Remove it from the role's settings")
            }
            // A large model takes as long to load as a rate limit does to lift.
            503 if self.mentions(&["loading"]) => Trouble::Busy { cause, after },
            503 => Trouble::Declined { cause, after },
            408 | 409 | 423..=425 | 498 | 499 => Trouble::Passing { cause, after },
            400..=499 | 501 => Trouble::Rejected(cause),
            _ if self.mentions(&["response format", "json schema"]) => Trouble::Rejected(cause),
            _ => Trouble::Passing { cause, after },
        }
    }
}

/// The trouble that a body with a good status reports, if any.
pub fn complaint_in(body: &Value) -> Option<Trouble> {
    error_in(body).map(|_| Complaint::new(200, body).sort(None, "Give it another"))
}

/// The error that a JSON body holds, if it holds one.
pub fn error_in(body: &Value) -> Option<&Value> {
    let body = body.get(0).unwrap_or(body);
    let is_something = |error: &&Value| match error {
        Value::Object(fields) => fields.values().any(|value| !value.is_null()),
        Value::String(text) => !text.is_empty(),
        _ => false,
    };
    body.get("error").filter(is_something).or_else(|| (body["object"] == "error").then_some(body))
}

/// A gateway's error page, as the words on it.
fn without_tags(text: &str) -> String {
    if !text.trim_start().starts_with('<') {
        return text.to_owned();
    }
    text.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect::<Vec<_>>().join(" ")
}
