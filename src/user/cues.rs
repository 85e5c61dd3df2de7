//! Guesses from its words whether a reply refuses, or waits for an answer.
//!
//! A guess only chooses the user's next line, or keeps a trial from being scored. A wrong one fails no agent, since the
//! user gives all its details and tells the agent to act before it leaves a request.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::static_regex;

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
/// Ways to say no, in English, Spanish, Portuguese, French and German.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?-u:\b)(cannot|can't|unable to|not able to|(not|[a-z]+n't) (allow|allowed|permit|permitted|eligible|possible)|no (lo |le |me )?(puedo|podemos|permite|es posible)|não (posso|podemos|permite|é possível)|ne (peux|pouvons|permet) pas|leider nicht|nicht (möglich|erlaubt))(?-u:\b)",
    )
});
/// Words that make a refusal a request for something: "I cannot do it until you give me…".
static CONDITION: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?-u:\b)(until|unless|without|first|yet|hasta|sin|sem|sans|ohne)(?-u:\b)"));
static CONSENT: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?-u:\b)(confirm|bestätig|yes(?-u:\b)|to proceed|i proceed|go ahead)"));

pub fn asks_something(reply: &str) -> bool {
    // It is cut at every mark, and not into true sentences, so that a courtesy cannot hide a question beside it.
    reply.split_inclusive(['.', '!', '?', '？', '؟', '。', '\n']).any(is_real_question)
}

fn is_real_question(clause: &str) -> bool {
    let asks = clause.ends_with(['?', '？', '؟']) || REQUEST.is_match(clause);
    asks && !COURTESY.is_match(clause)
}

pub fn asks_for_consent(reply: &str) -> bool {
    CONSENT.is_match(&reply.to_lowercase())
}

/// Whether the reply says no, with no condition and no call for a yes. It may go on to offer something else.
pub fn is_plain_refusal(reply: &str) -> bool {
    let reply = reply.to_lowercase().replace('’', "'");
    REFUSAL.is_match(&reply) && !CONDITION.is_match(&reply) && !CONSENT.is_match(&reply)
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn a_refusal_with_a_condition_is_not_plain() {
        for plain in ["I can’t do that. Other options?", "Policy doesn't allow it.", "La política no lo permite."] {
            assert!(is_plain_refusal(plain), "{plain}");
        }
        for open in ["I cannot go on without your id.", "It can't be undone. Do you confirm?", "Which loan?"] {
            assert!(!is_plain_refusal(open), "{open}");
        }
    }
}
