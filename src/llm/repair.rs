//! Asks a model, and asks again with what was wrong for as long as its answers are of no use.

use std::borrow::Cow;

use serde_json::Value;

use crate::types::{ChatModel, ChatRequest, Message, ModelError};

/// A conversation in which a model has a limited number of tries to give a usable answer.
///
/// The caller reads each answer from [`next_answer`](Self::next_answer), and calls [`repair`](Self::repair) if it
/// will not do. The answers end once one is accepted, the tries are used up, or the model fails.
pub struct RepairLoop<'a> {
    model: &'a dyn ChatModel,
    messages: Vec<Message>,
    schema: Option<Cow<'a, Value>>,
    trial: u32,
    repairs_left: usize,
    keeps_only_text: bool,
    /// Whether the last message has yet to be sent.
    has_question: bool,
}

impl<'a> RepairLoop<'a> {
    /// `tries` counts the first request as well as the repairs.
    pub fn new(model: &'a dyn ChatModel, messages: Vec<Message>, tries: usize) -> Self {
        Self {
            model,
            messages,
            schema: None,
            trial: 0,
            repairs_left: tries.saturating_sub(1),
            keeps_only_text: false,
            has_question: true,
        }
    }

    /// Requires every answer to meet a JSON Schema.
    pub fn with_schema(mut self, schema: &'a Value) -> Self {
        self.schema = Some(Cow::Borrowed(schema));
        self
    }

    /// See [`ChatRequest::trial`].
    pub fn with_trial(mut self, trial: u32) -> Self {
        self.trial = trial;
        self
    }

    /// Shows the model only the text of its earlier answers, without any reasoning that came with them.
    pub fn keeping_only_text(mut self) -> Self {
        self.keeps_only_text = true;
        self
    }

    /// Changes the JSON Schema for the answers still to come.
    pub fn set_schema(&mut self, schema: Value) {
        self.schema = Some(Cow::Owned(schema));
    }

    /// The text of the model's next answer. None if nothing has been asked since the last one.
    pub async fn next_answer(&mut self) -> Option<Result<String, ModelError>> {
        if !self.has_question {
            return None;
        }
        self.has_question = false;
        Some(self.ask().await)
    }

    /// Tells the model what was wrong with its last answer. Returns false, and asks nothing, if no try is left.
    pub fn repair(&mut self, complaint: impl Into<String>) -> bool {
        if self.repairs_left == 0 {
            return false;
        }
        self.repairs_left -= 1;
        self.follow_up(complaint);
        true
    }

    /// Asks something more, without using up a try.
    pub fn follow_up(&mut self, question: impl Into<String>) {
        self.messages.push(Message::user(question.into()));
        self.has_question = true;
    }

    async fn ask(&mut self) -> Result<String, ModelError> {
        let request = ChatRequest {
            messages: &self.messages,
            schema: self.schema.as_deref(),
            trial: self.trial,
            ..ChatRequest::default()
        };
        let answer = self.model.chat(request).await?.message;
        let text = answer.text.clone();
        self.messages.push(if self.keeps_only_text { Message::assistant(answer.text) } else { answer });
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;

    use super::*;
    use crate::types::ChatReply;

    /// Answers with the texts that it was sent, in brackets, and fails when it is told to.
    struct Parrot;

    #[async_trait]
    impl ChatModel for Parrot {
        async fn chat(&self, request: ChatRequest<'_>) -> Result<ChatReply, ModelError> {
            let texts: Vec<&str> = request.messages.iter().map(|message| message.text.as_str()).collect();
            if texts.contains(&"fail") {
                return Err(ModelError::Blocked("told to".into()));
            }
            Ok(ChatReply { message: Message::assistant(format!("[{}]", texts.join(" "))), ..ChatReply::default() })
        }
    }

    #[tokio::test]
    async fn a_repair_is_sent_after_the_answer_until_the_tries_are_used_up() {
        let mut dialogue = RepairLoop::new(&Parrot, vec![Message::user("task")], 2);
        let mut answers = Vec::new();
        while let Some(answer) = dialogue.next_answer().await {
            answers.push(answer.unwrap());
            dialogue.repair("wrong");
        }
        assert_eq!(answers, ["[task]", "[task [task] wrong]"]);
    }

    #[tokio::test]
    async fn an_accepted_answer_or_a_failure_is_the_last_and_a_follow_up_is_free() {
        let mut dialogue = RepairLoop::new(&Parrot, vec![Message::user("task")], 2);
        assert!(dialogue.next_answer().await.is_some());
        assert_eq!(dialogue.next_answer().await, None);
        dialogue.follow_up("more");
        assert_eq!(dialogue.next_answer().await, Some(Ok("[task [task] more]".into())));
        assert!(dialogue.repair("fail"));
        assert_eq!(dialogue.next_answer().await, Some(Err(ModelError::Blocked("told to".into()))));
        assert_eq!(dialogue.next_answer().await, None);
    }
}
