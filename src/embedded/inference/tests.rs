//! Tests that run the real models.

use serde_json::{Value, json};

use super::chat::chat_model;
use super::encoders::{entailment, sentence_vectors};
use super::{chat, generate, grammar};
use crate::types::{Call, ChatRequest, Message, ModelError, ModelSettings, ToolSpec};

fn reference(part: &str) -> Vec<Value> {
    let outputs: Value = serde_json::from_str(include_str!("../../../tests/fixtures/encoders.json")).unwrap();
    let samples = outputs[part].as_array().unwrap().clone();
    assert!(!samples.is_empty());
    samples
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

#[tokio::test]
#[ignore = "needs a download"]
async fn embeddings_agree_with_pytorch() {
    for sample in reference("embeddings") {
        let ours = sentence_vectors(vec![text(&sample["text"])]).await.unwrap().remove(0);
        let theirs: Vec<f32> = serde_json::from_value(sample["vector"].clone()).unwrap();
        assert_eq!(ours.len(), theirs.len());
        assert!(ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-4), "{}", sample["text"]);
    }
}

#[tokio::test]
#[ignore = "needs a download"]
async fn entailment_agrees_with_pytorch() {
    for sample in reference("entailments") {
        let ours = entailment(text(&sample["premise"]), text(&sample["hypothesis"])).await.unwrap();
        for (label, ours) in
            [("entailment", ours.entails), ("neutral", ours.neutral), ("contradiction", ours.contradicts)]
        {
            assert!((ours - sample[label].as_f64().unwrap()).abs() < 1e-4, "{label} is {ours} for {sample}");
        }
    }
}

async fn ask(request: ChatRequest<'_>) -> Result<Message, ModelError> {
    // A call is checked exactly, so none is left to chance.
    let temperature = Some(if request.tools.is_empty() { 0.8 } else { 0.0 });
    let settings = ModelSettings { max_tokens: Some(30), temperature, ..ModelSettings::default() };
    Ok(chat_model(None, &settings).unwrap().chat(request).await?.message)
}

fn tools() -> [ToolSpec; 1] {
    let parameters =
        json!({"type": "object", "required": ["order_id"], "properties": {"order_id": {"type": "integer"}}});
    [ToolSpec { name: "cancel_order".into(), description: "Cancel an order.".into(), parameters }]
}

#[tokio::test]
#[ignore = "needs a download"]
async fn it_calls_a_tool_and_does_not_repeat_the_call() {
    let mut messages = vec![Message::system("You work the desk of a shop."), Message::user("Please cancel order 731.")];
    let first = ask(ChatRequest { messages: &messages, tools: &tools(), ..ChatRequest::default() }).await.unwrap();
    assert_eq!(first.calls.iter().map(Call::to_string).collect::<Vec<_>>(), [r#"cancel_order({"order_id":731})"#]);
    // A result far past the window is shortened.
    messages.extend([first.clone(), Message::result("", "Error: busy, call it again. ".repeat(9000), true)]);
    let second = ask(ChatRequest { messages: &messages, tools: &tools(), ..ChatRequest::default() }).await.unwrap();
    assert!(second.calls.iter().all(|call| call.args != first.calls[0].args));
}

async fn story(trial: u32) -> Message {
    let messages = [Message::user("Make up a story about a fox.")];
    ask(ChatRequest { messages: &messages, trial, ..ChatRequest::default() }).await.unwrap()
}

#[tokio::test]
#[ignore = "needs a download"]
async fn a_reply_depends_on_the_request_and_the_trial_alone() {
    let cold = story(0).await;
    let other = story(1).await;
    let cached = story(0).await;
    assert_eq!(cold, cached);
    assert_ne!(cold, other);
}

#[tokio::test]
#[ignore = "needs a download"]
async fn json_meets_its_schema() {
    let properties = json!({"colour": {"enum": ["red", "blue"]}, "sure": {"type": "boolean"}});
    let schema = json!({"type": "object", "required": ["colour", "sure"], "properties": properties});
    let messages = [Message::user("What colour is the sky?")];
    let reply =
        ask(ChatRequest { messages: &messages, schema: Some(&schema), ..ChatRequest::default() }).await.unwrap();
    assert!(jsonschema::is_valid(&schema, &serde_json::from_str(&reply.text).unwrap()), "{}", reply.text);
}

#[tokio::test]
#[ignore = "needs a download"]
async fn a_prompt_past_the_window_overflows() {
    let messages = [Message::user("word ".repeat(9000))];
    let reply = ask(ChatRequest { messages: &messages, ..ChatRequest::default() }).await;
    assert!(matches!(reply, Err(ModelError::ContextOverflow(_))), "{reply:?}");
}

#[tokio::test]
#[ignore = "needs a download"]
async fn an_abandoned_step_stops() {
    let generator = chat::generator(&chat::source(None).unwrap()).await.unwrap();
    let abandoned = tokio_util::sync::CancellationToken::new();
    let mut sampler =
        generate::Sampler { temperature: 0.0, rng: crate::types::seeded_rng(0, ""), abandoned: abandoned.clone() };
    let grammar = grammar::any_text(&generator.grammars).unwrap();
    let prompt = generator.vocabulary.encode("One, two, three,");
    let written = generator.generate(&prompt, grammar, &mut sampler, &|_, tokens| {
        assert!(tokens <= 2, "it went on");
        if tokens == 2 {
            abandoned.cancel();
        }
        false
    });
    assert!(written.is_err_and(|cause| cause.to_string().contains("nobody is waiting")));
}
