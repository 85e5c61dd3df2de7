//! One conversation with the author: a task, and then its faults fed back.

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::llm::Author;
use crate::llm::{Model, RepairLoop};
use crate::pack::{CallTemplate, Policy, Problems, RequestKind, Tool, read_toml};
use crate::text::{clip, one_line};
use crate::types::{Message, ModelError};

const REPAIRS: usize = 2;

/// Any answer. Each job takes the keys that it asked for.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    pub now: Option<String>,
    pub users: Option<String>,
    pub prepare: Option<String>,
    pub frozen: Option<Vec<String>>,
    pub generated: Option<Vec<String>>,
    pub sensitive: Option<Vec<String>>,
    pub tool: Vec<Tool>,
    pub example: Vec<CallTemplate>,
    pub request: Vec<RequestKind>,
    pub policy: Vec<Policy>,
    /// A review found nothing to change.
    pub sound: bool,
}

/// Something asked of the author. It sees no other job's work, so that a second run asks the same and finds it cached.
pub trait Job: Send + 'static {
    fn task(&self) -> String;

    /// Keeps what is sound in an answer, and says what is still wrong or missing.
    fn admit(&mut self, answer: Answer) -> Vec<String>;

    /// A request for a second look at what was admitted.
    fn review(&self) -> Option<String> {
        None
    }
}

/// A job after its conversation, with the faults that were never mended.
pub struct Done<J> {
    pub job: J,
    pub faults: Vec<String>,
}

pub async fn converse_all<J: Job>(author: &Author, briefing: &str, jobs: Vec<J>) -> Result<Vec<Done<J>>> {
    author.all(jobs.into_iter().map(|job| converse(&author.model, briefing, job))).await
}

pub async fn converse<J: Job>(author: &Model, briefing: &str, mut job: J) -> Result<Done<J>> {
    let task = format!("{briefing}\n{}", job.task());
    let messages = vec![Message::system(include_str!("prompts/system.md")), Message::user(task)];
    let mut dialogue = RepairLoop::new(author, messages, 1 + REPAIRS).keeping_only_text();
    let mut faults = Vec::new();
    let mut reviewed = false;
    while let Some(answer) = dialogue.next_answer().await {
        let text = match answer {
            Ok(text) => text,
            Err(ModelError::Fatal(cause) | ModelError::OverBudget(cause) | ModelError::Unavailable(cause)) => {
                bail!(
                    "the author stopped: {cause}\nIts answers so far are cached, so the same command goes on from here"
                )
            }
            Err(fault) => return Ok(Done { job, faults: vec![fault.to_string()] }),
        };
        (job, faults) = match read_answer(&text) {
            // Looking for witnesses takes a while, and the other conversations must go on.
            Ok(answer) => tokio::task::spawn_blocking(move || (job.admit(answer), job)).await.map(|(f, j)| (j, f))?,
            Err(faults) => (job, faults),
        };
        if !faults.is_empty() {
            let list: Vec<_> = faults.iter().map(|fault| format!("- {}", clip(fault, 900))).collect();
            if dialogue.repair(include_str!("prompts/repair.md").replace("{faults}", &list.join("\n"))) {
                continue;
            }
        }
        if let Some(review) = job.review().filter(|_| !reviewed) {
            reviewed = true;
            dialogue.follow_up(review);
        }
    }
    Ok(Done { job, faults })
}

fn read_answer(text: &str) -> Result<Answer, Vec<String>> {
    let (mut fenced, mut inside) = (Vec::new(), false);
    for line in text.lines() {
        if line.trim_start().starts_with("```") {
            inside = !inside;
        } else if inside {
            fenced.push(line);
        }
    }
    let toml = if fenced.is_empty() { text.to_owned() } else { fenced.join("\n") };
    let mut problems = Problems::default();
    match read_toml::<Answer>("the answer", &toml, &mut problems) {
        Some((answer, _)) if problems.0.is_empty() => Ok(answer),
        _ => {
            let line = |number: usize| one_line(toml.lines().nth(number.saturating_sub(1)).unwrap_or_default());
            let faults = problems.0.iter().map(|at| format!("`{}`: {}", clip(&line(at.line), 80), at.message));
            Err(faults.chain(["This last answer could not be read, so nothing in it was kept.".to_owned()]).collect())
        }
    }
}
