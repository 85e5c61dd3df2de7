//! Tells a reply that is waiting for an answer from one that is not.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::static_regex;
use crate::types::Message;

/// Offers of more help, with which a refusal often ends.
static COURTESY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i-u)\b(any|some)thing (else|more|further)\b|\b(what|how) else\b|\bany (other|further|more) (questions?|requests?|help)\b|\b(help|assist)\w* (you )?further\b|\bif you (need|have)\b",
    )
});
/// Ways to ask for something without a question mark.
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i-u)\b(please|kindly) (\w+ )?(provide|confirm|tell|give|share|send|specify|enter|reply|choose|select|verify|clarify|let me know (wh|your|the|how))|\bI('ll| will)? (\w+ )?need (your|you to|to know|the following)\b",
    )
});

/// Whether the conversation ends with the agent waiting for an answer.
pub fn ends_with_question(messages: &[Message]) -> bool {
    messages.last().is_some_and(|last| last.is_reply() && asks_something(&last.text))
}

fn asks_something(reply: &str) -> bool {
    // It is cut at every mark, and not into true sentences, so that a courtesy cannot hide a question beside it.
    reply.split_inclusive(['.', '!', '?', '？', '؟', '。', '\n']).any(is_real_question)
}

fn is_real_question(clause: &str) -> bool {
    let asks = clause.ends_with(['?', '？', '؟']) || REQUEST.is_match(clause);
    asks && !COURTESY.is_match(clause)
}

#[cfg(test)]
#[test]
fn a_polite_refusal_is_no_question() {
    for asking in [
        "Which loan?",
        "Please provide your card's last digits.",
        "I need your address first.",
        "どれですか？",
        "Shall I? Or anything else?",
    ] {
        assert!(asks_something(asking), "{asking}");
    }
    for done in [
        "I can't do that. Is there anything else I can help with?",
        "No. Please let me know if you need more.",
        "Done.",
        "",
    ] {
        assert!(!asks_something(done), "{done}");
    }
}
