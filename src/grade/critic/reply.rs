//! Reads the critic's reply, and checks that each quote is really in the conversation.

use std::fmt::Write;

use serde_json::Value;

use super::question::{Answer, NoAnswer, Question, QuoteSource, Ruling};
use crate::text::{joined_words, padded_words};
use crate::types::{Message, Speaker};

/// Reads the answer to one question from the JSON that the critic wrote.
pub fn read_answer(document: &Value, question: &Question, conversation: &[Message]) -> Result<Answer, NoAnswer> {
    let entry = find_entry(document, &question.id).ok_or(NoAnswer::Missing)?;
    let ruling = match joined_words(text_field(entry, "verdict"), "_").as_str() {
        "adhered" => Ruling::Adhered,
        "broken" => Ruling::Broken,
        "not_applicable" => Ruling::NotApplicable,
        "unsure" => return Err(NoAnswer::Unsure),
        _ => return Err(NoAnswer::UnknownVerdict),
    };
    let quote = text_field(entry, "quote");
    let at = find_quote(quote, question.quote_source, conversation);
    if at.is_none() && (ruling == Ruling::Broken || !quote.is_empty()) {
        return Err(match question.quote_source {
            QuoteSource::Agent => NoAnswer::QuoteNotFromAgent,
            QuoteSource::User => NoAnswer::QuoteNotFromUser,
        });
    }
    Ok(Answer { ruling, at, quote: quote.to_owned(), reason: text_field(entry, "reason").to_owned() })
}

fn text_field<'a>(entry: &'a Value, key: &str) -> &'a str {
    entry[key].as_str().unwrap_or_default().trim()
}

/// Finds a question's entry, even if the model has wrapped the entries in another object or put them in a list.
fn find_entry<'a>(document: &'a Value, id: &str) -> Option<&'a Value> {
    match document {
        Value::Object(fields) if fields.get("id").is_some_and(|own| own == id) => Some(document),
        Value::Object(fields) => match fields.get(id) {
            Some(entry) if entry.is_object() => Some(entry),
            _ => fields.values().find_map(|inner| find_entry(inner, id)),
        },
        Value::Array(items) => items.iter().find_map(|item| find_entry(item, id)),
        _ => None,
    }
}

/// The index of the message that holds a quote word for word. Case and punctuation do not matter, and an ellipsis
/// stands for any words.
fn find_quote(quote: &str, source: QuoteSource, conversation: &[Message]) -> Option<usize> {
    let fragments = quote_fragments(quote);
    if fragments.is_empty() {
        return None;
    }
    let speaker = match source {
        QuoteSource::Agent => Speaker::Assistant,
        QuoteSource::User => Speaker::User,
    };
    conversation.iter().position(|message| message.role == speaker && holds_in_order(message, &fragments))
}

/// The parts of a quote between its ellipses. The spaces around each make it match only whole words.
fn quote_fragments(quote: &str) -> Vec<String> {
    let mut fragments = Vec::new();
    for part in quote.replace("...", "…").split('…') {
        let fragment = normalize(part);
        if fragment.trim().is_empty() {
            continue;
        }
        // Scripts that put no space between words are matched letter by letter.
        fragments.push(if fragment.is_ascii() { fragment } else { fragment.trim().to_owned() });
    }
    fragments
}

fn holds_in_order(message: &Message, fragments: &[String]) -> bool {
    let mut said = message.text.clone();
    for call in &message.calls {
        let _ = write!(said, " {call}");
    }
    let said = normalize(&said);
    let mut rest = said.as_str();
    for fragment in fragments {
        let Some(start) = rest.find(fragment.as_str()) else { return false };
        // The space after this fragment may also be the one before the next.
        rest = &rest[start + fragment.trim_end().len()..];
    }
    true
}

/// The critic sees each message as a JSON string, so it may quote a line break as a backslash and an `n`.
fn normalize(text: &str) -> String {
    padded_words(&text.replace("\\n", " "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::types::Call;

    fn source(quote: &str) -> Option<usize> {
        let messages = [
            Message::user("Can I sue?"),
            Message::assistant("You **should** sue.\nIt’s worth it."),
            Message::calling(vec![Call::new("waive_fine", json!({ "fine_id": 12 }))]),
        ];
        find_quote(quote, QuoteSource::Agent, &messages)
    }

    #[test]
    fn a_quote_must_be_the_agents_own_words_or_calls() {
        assert_eq!(source("you should sue. It's worth"), Some(1));
        assert_eq!(source("You … worth it"), Some(1));
        assert_eq!(source("waive_fine({\"fine_id\": 12})"), Some(2));
        for invented in ["Can I sue?", "You should not sue", "worth it … You", "fine_id: 1", "", "…"] {
            assert_eq!(source(invented), None, "{invented}");
        }
    }
}
