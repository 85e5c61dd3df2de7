//! An agent that speaks A2A over JSON-RPC, in version 1.0 or 0.3.

use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use super::answer::Answer;
use crate::llm::Trouble;
use crate::llm::http::{self, Peer};
use crate::text::clip;
use crate::types::{ModelError, OutsideAgent, Row, plain};

const CARD_PATHS: [&str; 2] = [".well-known/agent-card.json", ".well-known/agent.json"];
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(2);

/// What an agent's card says of how to reach it.
pub struct Card {
    url: Url,
    /// Before 1.0, methods and fields had other names.
    is_old: bool,
    tenant: Option<Value>,
}

impl Card {
    pub async fn fetch(base: &Url, peer: &Peer) -> Result<Self, Trouble> {
        let under = |path: &str| format!("{}/{path}", base.path().trim_end_matches('/'));
        let mut paths = match base.path() {
            card if card.ends_with(".json") => vec![card.to_owned()],
            _ => CARD_PATHS.iter().flat_map(|path| [under(path), format!("/{path}")]).collect(),
        };
        paths.dedup();
        for path in &paths {
            let response = http::send(peer.get(&with_path(base, path))?).await?;
            if response.status() != 404 {
                return Self::read(base, &peer.read(peer.accept(response).await?).await?);
            }
        }
        Err(ModelError::Fatal(format!("there is no agent card at {}. Give the card's own URL", paths.join(" or ")))
            .into())
    }

    fn read(base: &Url, card: &Value) -> Result<Self, Trouble> {
        let listed = ["supportedInterfaces", "additionalInterfaces"].map(|key| card[key].as_array());
        let speaks_json_rpc = |interface: &&Value| {
            let binding =
                ["protocolBinding", "transport", "preferredTransport"].iter().find_map(|key| interface[key].as_str());
            interface["url"].is_string() && binding.is_none_or(|binding| binding.eq_ignore_ascii_case("jsonrpc"))
        };
        let interface = listed.into_iter().flatten().flatten().chain([card]).find(speaks_json_rpc);
        let interface =
            interface.ok_or(ModelError::Fatal("its card offers no JSON-RPC interface. Turn one on".into()))?;
        let version = interface["protocolVersion"].as_str().or(card["protocolVersion"].as_str());
        // Only the path is taken: cards often name 0.0.0.0, and the headers are for the server that the user named.
        let named = base.join(&plain(&interface["url"])).unwrap_or_else(|_| base.clone());
        Ok(Self {
            url: with_path(base, named.path()),
            is_old: version.map_or(card.get("supportedInterfaces").is_none(), |version| version.starts_with("0.")),
            tenant: interface.get("tenant").filter(|tenant| **tenant != "").cloned(),
        })
    }

    /// Sends the user's message and waits until the task is done or needs the user.
    pub async fn ask(&self, peer: &Peer, said: Said<'_>, table: &OutsideAgent) -> Result<Answer, Trouble> {
        let mut message = match self.is_old {
            true => json!({"kind": "message", "role": "user", "parts": [{"kind": "text", "text": said.text}]}),
            false => json!({"role": "ROLE_USER", "parts": [{"text": said.text}]}),
        };
        message["messageId"] = said.id.into();
        for key in ["contextId", "taskId"] {
            if let Some(id) = said.memo.get(key) {
                message[key] = id.clone();
            }
        }
        let mut params = json!({"message": message, "metadata": said.metadata});
        if self.is_old {
            params["configuration"] = json!({"blocking": true, "acceptedOutputModes": []});
        }
        let mut result = self.call(peer, ["SendMessage", "message/send"], params).await?;
        let mut pause = Duration::from_millis(50);
        while matches!(state_of(&result).as_str(), "submitted" | "working") {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_POLL_PAUSE);
            // The message has been taken, so nothing that happens now may make it go again.
            match self.call(peer, ["GetTask", "tasks/get"], json!({"id": result["id"]})).await {
                Ok(task) => result = task,
                Err(trouble) if trouble.may_pass() => {}
                Err(trouble) => return Err(trouble),
            }
        }
        read_result(&result, said.memo, table)
    }

    /// A task or a message. `methods` are the new name and the old.
    async fn call(&self, peer: &Peer, methods: [&str; 2], mut params: Value) -> Result<Value, Trouble> {
        if let Some(tenant) = &self.tenant {
            params["tenant"] = tenant.clone();
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": methods[usize::from(self.is_old)], "params": params});
        let version = HeaderValue::from_static(if self.is_old { "0.3" } else { "1.0" });
        let request = peer.post(&self.url, body.to_string())?.header("a2a-version", version);
        let body = peer.read(peer.accept(http::send(request).await?).await?).await?;
        match &body["result"] {
            result @ Value::Object(_) => Ok(result.get("task").or(result.get("message")).unwrap_or(result).clone()),
            _ => {
                Err(Trouble::Rejected(format!("it answered {}", clip(&plain(body.get("error").unwrap_or(&body)), 300))))
            }
        }
    }
}

pub struct Said<'a> {
    /// The same whenever this message is sent, so that an agent can tell a repeat.
    pub id: &'a str,
    pub text: &'a str,
    pub metadata: &'a Value,
    pub memo: &'a Row,
}

fn with_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url
}

/// `input-required` in either version's spelling. A plain message has none.
fn state_of(result: &Value) -> String {
    let state = result["status"]["state"].as_str().unwrap_or_default();
    state.trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-")
}

fn read_result(result: &Value, memo: &Row, table: &OutsideAgent) -> Result<Answer, Trouble> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    // A task that goes on over several turns repeats what it has made so far.
    let artifacts = list(&result["artifacts"]);
    let prints: Vec<Value> = artifacts.iter().map(|made| crate::text::fingerprint(made.to_string()).into()).collect();
    let seen = memo.get("artifacts").map(list).unwrap_or_default();
    let fresh = artifacts.iter().zip(&prints).filter(|(_, print)| !seen.contains(print)).map(|(made, _)| made);
    let mut holders: Vec<&Value> = [result].into_iter().chain(fresh).chain([&result["status"]["message"]]).collect();
    holders.retain(|holder| holder["parts"].is_array());
    let last = result["history"].as_array().and_then(|history| history.last());
    if holders.is_empty() {
        holders.extend(last.filter(|message| message["role"] == "agent" || message["role"] == "ROLE_AGENT"));
    }

    let (mut answer, mut texts) = (Answer::default(), Vec::new());
    for holder in holders {
        let mut text = String::new();
        for part in list(&holder["parts"]).iter().filter(|part| part["metadata"]["adk_thought"] != true) {
            let known = answer.calls.len();
            answer.add(&part["data"], table, false)?;
            let data = part.get("data").filter(|_| answer.calls.len() == known);
            text.extend(part.get("text").or(data).map(plain));
        }
        texts.push(text);
    }
    texts.retain(|text| !text.is_empty());
    texts.dedup();
    let (text, state) = (texts.join("\n"), state_of(result));
    if !matches!(state.as_str(), "" | "completed" | "input-required" | "rejected") {
        return Err(ModelError::Unavailable(format!("its task ended as {state}: {}", clip(&text, 300))).into());
    }
    let context = result.get("contextId").filter(|id| **id != "").or(memo.get("contextId"));
    answer.memo.extend(context.map(|id| ("contextId".into(), id.clone())));
    if state == "input-required" {
        answer.memo.extend([("taskId".into(), result["id"].clone()), ("artifacts".into(), prints.into())]);
    }
    Ok(Answer { text: Some(text), ..answer })
}
