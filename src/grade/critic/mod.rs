//! The critic: a model that judges what rules cannot. One request puts all of a conversation's questions.

mod prompt;
mod question;
mod reply;

use std::fmt::Write;
use std::sync::Arc;

use crate::llm::{self, Model, ModelPool, RepairLoop};
use crate::types::{Message, ModelError, ModelSettings, NO_MODEL, Role, RunSettings};
use prompt::{reply_schema, request_messages};
pub use question::{Answer, Answers, NoAnswer, Question, QuoteSource, Ruling};
use reply::read_answer;

/// The first request, and one more for whatever was answered badly.
const TRIES: usize = 2;
/// Each vote asks under a trial number of its own, this far apart, so that the cache does not give all one answer.
const TRIAL_NUMBERS_PER_VOTE: u32 = 1 << 20;

#[derive(Clone)]
pub struct Critic {
    pub model: Model,
    /// How many times the model is asked. The majority decides.
    pub votes: u32,
    /// Asked only where the first model is in doubt.
    pub stronger: Option<Model>,
    /// The agent's instructions, for a recording that lacks them.
    agent_prompt: Arc<str>,
}

impl Critic {
    /// The critic that a run's settings name, if they name one.
    pub fn from_settings(pool: &ModelPool, settings: &RunSettings, agent_prompt: &str) -> anyhow::Result<Option<Self>> {
        if settings.models.critic.model == NO_MODEL {
            return Ok(None);
        }
        let model = pool.model(Role::Critic, &settings.models.critic)?;
        let mut stronger = None;
        if let Some(name) = &settings.escalate {
            let stronger_settings = ModelSettings { model: name.clone(), ..ModelSettings::default() };
            stronger = Some(pool.model(Role::Critic, &stronger_settings)?);
        }
        Ok(Some(Self { model, votes: settings.votes, stronger, agent_prompt: agent_prompt.into() }))
    }

    /// Asks about a conversation. `standing` are the questions put to every conversation of a run. They come first in
    /// the request, so that a server can cache them.
    pub async fn ask(
        &self,
        conversation: &[Message],
        standing: &[Question],
        particular: &[Question],
        trial: u32,
    ) -> Result<Answers, ModelError> {
        let request = request_messages(&self.agent_prompt, conversation, standing, particular);
        let questions: Vec<_> = standing.iter().chain(particular).collect();
        let mut ballots = Vec::new();
        for vote in 0..self.votes.max(1) {
            let trial = trial.wrapping_add(vote.wrapping_mul(TRIAL_NUMBERS_PER_VOTE));
            ballots.push(ask_model(&self.model, request.clone(), conversation, &questions, trial).await?);
        }

        let mut answers = Answers::new();
        let mut doubtful = Vec::new();
        for question in questions {
            let votes = ballots.iter_mut().filter_map(|ballot| ballot.remove(&question.id)).collect();
            let majority = Majority::of(votes);
            if majority.answer.is_err() || !majority.is_unanimous {
                doubtful.push(question.clone());
            }
            answers.insert(question.id.clone(), majority.answer);
        }

        if let Some(stronger) = &self.stronger
            && !doubtful.is_empty()
        {
            let request = request_messages(&self.agent_prompt, conversation, &[], &doubtful);
            let questions: Vec<_> = doubtful.iter().collect();
            answers.extend(ask_model(stronger, request, conversation, &questions, trial).await?);
        }
        Ok(answers)
    }

    /// Asks a single question about a conversation.
    pub async fn ask_one(
        &self,
        conversation: &[Message],
        question: Question,
        trial: u32,
    ) -> Result<Result<Answer, NoAnswer>, ModelError> {
        let answers = self.ask(conversation, &[], &[question], trial).await?;
        Ok(answers.into_values().next().unwrap_or(Err(NoAnswer::Missing)))
    }
}

/// The result of a vote on one question.
struct Majority {
    /// The first vote on the side that more than half took.
    answer: Result<Answer, NoAnswer>,
    is_unanimous: bool,
}

impl Majority {
    fn of(mut votes: Vec<Result<Answer, NoAnswer>>) -> Self {
        let sides: Vec<_> = votes.iter().map(says_broken).collect();
        for (index, side) in sides.iter().enumerate() {
            let backers = sides.iter().filter(|other| *other == side).count();
            if 2 * backers > sides.len() {
                return Self { answer: votes.swap_remove(index), is_unanimous: backers == sides.len() };
            }
        }
        Self { answer: Err(NoAnswer::SplitVote), is_unanimous: false }
    }
}

/// The side that a vote takes. Giving no answer is a side of its own.
fn says_broken(vote: &Result<Answer, NoAnswer>) -> Option<bool> {
    vote.as_ref().ok().map(|answer| answer.ruling == Ruling::Broken)
}

/// Gets one model's answers, asking again for those that could not be used. "Unsure" is a fair answer, and stands.
async fn ask_model(
    model: &Model,
    request: Vec<Message>,
    conversation: &[Message],
    questions: &[&Question],
    trial: u32,
) -> Result<Answers, ModelError> {
    let mut answers = Answers::new();
    let mut open_questions = questions.to_vec();
    let mut dialogue = RepairLoop::new(model, request, TRIES).with_trial(trial);
    dialogue.set_schema(reply_schema(&open_questions));
    while let Some(reply) = dialogue.next_answer().await {
        let document = llm::extract_json(&reply?).unwrap_or_default();
        let mut complaints = String::new();
        for question in std::mem::take(&mut open_questions) {
            let answer = read_answer(&document, question, conversation);
            if let Err(problem) = &answer
                && *problem != NoAnswer::Unsure
            {
                let _ = writeln!(complaints, "- {}: {problem}", question.id);
                open_questions.push(question);
            }
            answers.insert(question.id.clone(), answer);
        }
        if open_questions.is_empty() {
            break;
        }
        dialogue.set_schema(reply_schema(&open_questions));
        dialogue.repair(format!(
            "These could not be used:\n{complaints}\nAnswer these points again, and only these, in the same form."
        ));
    }
    Ok(answers)
}
