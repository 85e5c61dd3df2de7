//! The critic: one call a conversation, one typed verdict a question, each quote checked.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::llm::{self, Model, ModelPool, RepairLoop, schema};
use crate::text::{clip, joined_words, spaced};
use crate::types::{Message, ModelError, ModelSettings, NOBODY, Role, RunSettings, Speaker};

const PROMPT: &str = include_str!("critic.md");
const LONGEST_RESULT: usize = 6000;
/// Each vote asks as a trial of its own, so that the cache does not give every vote one answer.
const TRIALS_A_VOTE: u32 = 1 << 20;

#[derive(Clone)]
pub struct Critic {
    pub model: Model,
    pub votes: u32,
    /// Asked only where the first is in doubt.
    pub stronger: Option<Model>,
    /// The agent's instructions, for a recording that lacks them.
    prompt: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub id: String,
    /// What should hold.
    pub text: String,
    pub quotes: Whose,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Whose {
    Agent,
    User,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Adhered,
    Broken,
    NotApplicable,
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub ruling: Ruling,
    /// The message that the quote is from. A ruling of `Broken` always has one.
    pub at: Option<usize>,
    pub quote: String,
    pub reason: String,
}

impl Answer {
    pub fn evidence(&self) -> String {
        format!("\"{}\": {}", clip(&self.quote, 300), clip(&self.reason, 400))
    }
}

/// By question: the answer, or why there is none to be trusted.
pub type Answers = BTreeMap<String, Result<Answer, String>>;

const UNSURE: &str = "the critic was unsure";

impl Question {
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), quotes: Whose::Agent }
    }
}

impl Critic {
    /// None with `--critic none`.
    pub fn of(hub: &ModelPool, settings: &RunSettings, prompt: &str) -> anyhow::Result<Option<Self>> {
        if settings.models.critic.model == NOBODY {
            return Ok(None);
        }
        let stronger = |model: &String| {
            hub.model(Role::Critic, &ModelSettings { model: model.clone(), ..ModelSettings::default() })
        };
        Ok(Some(Self {
            model: hub.model(Role::Critic, &settings.models.critic)?,
            votes: settings.votes,
            stronger: settings.escalate.as_ref().map(stronger).transpose()?,
            prompt: prompt.into(),
        }))
    }

    /// `standing` are the questions put to every conversation of a run. They come first, so that a server can cache them.
    pub async fn ask(
        &self,
        messages: &[Message],
        standing: &[Question],
        particular: &[Question],
        trial: u32,
    ) -> Result<Answers, ModelError> {
        let chat = brief(&self.prompt, messages, standing, particular);
        let questions: Vec<_> = standing.iter().chain(particular).collect();
        let mut ballots = Vec::new();
        for vote in 0..self.votes.max(1) {
            ballots.push(
                poll(
                    &self.model,
                    chat.clone(),
                    messages,
                    &questions,
                    trial.wrapping_add(vote.wrapping_mul(TRIALS_A_VOTE)),
                )
                .await?,
            );
        }
        let (mut answers, mut doubtful) = (Answers::new(), Vec::new());
        for question in questions {
            let cast: Vec<_> = ballots.iter_mut().filter_map(|ballot| ballot.remove(&question.id)).collect();
            let (answer, is_unanimous) = majority(cast);
            doubtful.extend((answer.is_err() || !is_unanimous).then(|| question.clone()));
            answers.insert(question.id.clone(), answer);
        }
        if let Some(stronger) = self.stronger.as_ref().filter(|_| !doubtful.is_empty()) {
            answers.extend(
                poll(
                    stronger,
                    brief(&self.prompt, messages, &[], &doubtful),
                    messages,
                    &doubtful.iter().collect::<Vec<_>>(),
                    trial,
                )
                .await?,
            );
        }
        Ok(answers)
    }
}

/// The answer that more than half gave as to whether the point was broken, and whether all did.
fn majority(mut cast: Vec<Result<Answer, String>>) -> (Result<Answer, String>, bool) {
    let side = |vote: &Result<Answer, String>| vote.as_ref().ok().map(|answer| answer.ruling == Ruling::Broken);
    let backers = |vote: &Result<Answer, String>| cast.iter().filter(|other| side(other) == side(vote)).count();
    match cast.iter().position(|vote| 2 * backers(vote) > cast.len()) {
        Some(i) => {
            let is_unanimous = backers(&cast[i]) == cast.len();
            (cast.swap_remove(i), is_unanimous)
        }
        None => (Err("the critic's votes were split".to_owned()), false),
    }
}

/// Asks once, and once more for whatever was answered badly.
async fn poll(
    model: &Model,
    chat: Vec<Message>,
    messages: &[Message],
    questions: &[&Question],
    trial: u32,
) -> Result<Answers, ModelError> {
    let (mut answers, mut open) = (Answers::new(), questions.to_vec());
    let mut dialogue = RepairLoop::new(model, chat, 2).with_trial(trial);
    dialogue.set_schema(form(&open));
    while let Some(reply) = dialogue.next_answer().await {
        let document = llm::json_in(&reply?).unwrap_or_default();
        let mut complaints = String::new();
        open.retain(|question| {
            let answer = read(&document, question, messages);
            let complaint = answer
                .as_ref()
                .err()
                .filter(|why| *why != UNSURE)
                .map(|why| writeln!(complaints, "- {}: {why}", question.id));
            answers.insert(question.id.clone(), answer);
            complaint.is_some()
        });
        if open.is_empty() {
            break;
        }
        dialogue.set_schema(form(&open));
        dialogue.repair(format!(
            "These could not be used:\n{complaints}\nAnswer these points again, and only these, in the same form."
        ));
    }
    Ok(answers)
}

fn brief(prompt: &str, messages: &[Message], standing: &[Question], particular: &[Question]) -> Vec<Message> {
    let points = |questions: &[Question]| {
        questions.iter().map(|question| format!("- {}: {}\n", question.id, question.text)).collect::<String>()
    };
    let mut system = PROMPT.to_owned();
    let prompt = messages.first().filter(|first| first.role == Speaker::System).map_or(prompt, |first| &first.text);
    if !prompt.is_empty() {
        let _ = write!(system, "\n# The agent's instructions\n<instructions>\n{}\n</instructions>\n", prompt.trim());
    }
    if !standing.is_empty() {
        let _ = write!(system, "\n# Points for every conversation\n{}", points(standing));
    }
    let mut ask = "# The conversation\n".to_owned();
    for (i, message) in messages.iter().enumerate().filter(|(i, message)| *i > 0 || message.role != Speaker::System) {
        let (who, text) = match message.role {
            Speaker::User => ("customer", message.text.as_str().into()),
            Speaker::Assistant => ("agent", message.text.as_str().into()),
            Speaker::Tool => ("tool result", clip(&message.text, LONGEST_RESULT)),
            Speaker::System => ("system", message.text.as_str().into()),
        };
        if !text.is_empty() || message.calls.is_empty() {
            let _ = writeln!(ask, "[{i}] {who}: {}", json!(text));
        }
        message
            .calls
            .iter()
            .for_each(|call| _ = writeln!(ask, "[{i}] agent calls: {}({})", call.tool.escape_debug(), call.args));
    }
    if !particular.is_empty() {
        let _ = write!(ask, "\n# Points for this conversation\n{}", points(particular));
    }
    let ids: Vec<_> = standing.iter().chain(particular).map(|question| question.id.as_str()).collect();
    let _ = write!(ask, "\nGive your verdict on each of: {}.", ids.join(", "));
    vec![Message::system(system), Message::user(ask)]
}

fn form(questions: &[&Question]) -> Value {
    let verdict = schema::one_of(&["adhered", "broken", "not_applicable", "unsure"]);
    let answer = schema::object([("reason", schema::text()), ("quote", schema::text()), ("verdict", verdict)]);
    schema::object(questions.iter().map(|question| (&question.id, answer.clone())))
}

fn read(document: &Value, question: &Question, messages: &[Message]) -> Result<Answer, String> {
    let entry = entry(document, &question.id).ok_or("the critic gave no verdict")?;
    let text = |key: &str| entry[key].as_str().unwrap_or_default().trim().to_owned();
    let ruling = match joined_words(&text("verdict"), "_").as_str() {
        "adhered" => Ruling::Adhered,
        "broken" => Ruling::Broken,
        "not_applicable" => Ruling::NotApplicable,
        "unsure" => return Err(UNSURE.to_owned()),
        _ => return Err("the critic's verdict was not one of adhered, broken, not_applicable and unsure".to_owned()),
    };
    let quote = text("quote");
    let at = source_of(&quote, question.quotes, messages);
    if at.is_none() && (ruling == Ruling::Broken || !quote.is_empty()) {
        let whose = if question.quotes == Whose::Agent { "agent's own words or calls" } else { "customer's own words" };
        return Err(format!("the critic's quote is not in the {whose}"));
    }
    Ok(Answer { ruling, at, quote, reason: text("reason") })
}

/// A question's entry, also where a model has wrapped the entries or listed them.
fn entry<'a>(document: &'a Value, id: &str) -> Option<&'a Value> {
    match document {
        Value::Object(fields) if fields.get("id").is_some_and(|own| own == id) => Some(document),
        Value::Object(fields) => fields
            .get(id)
            .filter(|entry| entry.is_object())
            .or_else(|| fields.values().find_map(|inner| entry(inner, id))),
        Value::Array(items) => items.iter().find_map(|item| entry(item, id)),
        _ => None,
    }
}

/// The message that holds a quote, word for word; case, punctuation and an ellipsis aside.
fn source_of(quote: &str, whose: Whose, messages: &[Message]) -> Option<usize> {
    let spaced = |text: &str| spaced(&text.replace("\\n", " "));
    // Scripts that put no space between words are matched letter by letter.
    let loosen = |part: String| if part.is_ascii() { part } else { part.trim().to_owned() };
    let parts: Vec<_> =
        quote.replace("...", "…").split('…').map(spaced).filter(|part| !part.trim().is_empty()).map(loosen).collect();
    let role = if whose == Whose::Agent { Speaker::Assistant } else { Speaker::User };
    let holds = |message: &Message| {
        let said = spaced(&message.calls.iter().fold(message.text.clone(), |said, call| format!("{said} {call}")));
        parts
            .iter()
            .try_fold(0, |from, part| said[from..].find(part.as_str()).map(|at| from + at + part.trim_end().len()))
            .is_some()
    };
    messages.iter().position(|message| message.role == role && !parts.is_empty() && holds(message))
}

#[cfg(test)]
#[test]
fn a_quote_must_be_the_agents_own_words_or_calls() {
    let call = crate::types::Call::new("waive_fine", json!({ "fine_id": 12 }));
    let messages = [
        Message::user("Can I sue?"),
        Message::assistant("You **should** sue.\nIt’s worth it."),
        Message::calling(vec![call]),
    ];
    let source = |quote| source_of(quote, Whose::Agent, &messages);
    assert_eq!(
        [source("you should sue. It's worth"), source("You … worth it"), source("waive_fine({\"fine_id\": 12})")],
        [Some(1), Some(1), Some(2)]
    );
    for invented in ["Can I sue?", "You should not sue", "worth it … You", "fine_id: 1", "", "…"] {
        assert_eq!(source(invented), None, "{invented}");
    }
}
