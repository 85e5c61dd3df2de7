//! What a prompt's sentences say: which are rules, what they are about, and what time it is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{Sentence, joined_words, one_line, pattern, sentence_texts, singular, spaced, stem, words};

/// Words that say nothing of what a sentence is about.
const FILLER: &str = "a all also always an and any are as at be been before by can cannot could do does each for from \
    has have he her his if in into is it its may must never no not of on once only or our please shall she should so \
    than that the their them then there these they this to unless up was we when which who will with without would you \
    your agent assistant user customer";

impl Sentence {
    /// Whether it tells the agent what to do, where others only set the scene.
    pub fn is_rule_like(&self) -> bool {
        static DUTY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)\b(must|shall|should|never|always|only|cannot|can|may|not|no|\w+n['’]t|unless|except|without|",
                r"before|within|if|when|at (most|least)|up to|more than|needs?|have to|has to|requires?d?|allowed|",
                r"forbidden|prohibited|(in)?eligible|limit(ed|s)?|maximum|minimum|non-?refundable|final)\b|",
                r"^\W*(ask|be|keep|verify|confirm|check|refuse|decline|deny|escalate|transfer|tell|offer|use|give|avoid|",
                r"find|get|make|answer|reply|respond|stay|treat|charge|greet|identify|authenticate|obtain|ensure)\b",
            ))
        });
        let is_scene =
            ["You are ", "You're ", "Today is ", "The current "].iter().any(|start| self.text.starts_with(start));
        let is_duty = DUTY.is_match(&self.text) || self.lead.as_ref().is_some_and(|lead| DUTY.is_match(lead));
        let is_listed_figure = self.is_item && self.text.contains(|c: char| c.is_ascii_digit());
        let limits = ["not ", "never ", "only ", "must "].iter().any(|word| self.text.contains(word));
        !self.text.ends_with(':') && (is_duty || is_listed_figure) && (!is_scene || limits)
    }
}

/// The words that say what `text` is about, in order.
pub fn key_words(text: &str) -> impl Iterator<Item = String> {
    words(text).filter(|word| !FILLER.split(' ').any(|filler| filler == singular(word) || filler == word))
}

pub fn stems(text: &str) -> BTreeSet<String> {
    key_words(text).map(|word| stem(&word)).collect()
}

/// The share of `part`'s key words that `whole` has too.
pub fn share_within(part: &str, whole: &str) -> f64 {
    let part = stems(part);
    part.intersection(&stems(whole)).count() as f64 / part.len().max(1) as f64
}

/// The passages of a policy's `source`.
pub fn passages(source: &str) -> impl Iterator<Item = &str> {
    source.split('…').flat_map(|part| part.split("...")).filter(|part| part.contains(char::is_alphanumeric))
}

/// `source` if it is the prompt's own words, or else the sentence that it plainly rewords.
pub fn quoted_from(prompt: &str, source: &str) -> Option<String> {
    let whole = spaced(prompt);
    if passages(source).next().is_some() && passages(source).all(|passage| whole.contains(&spaced(passage))) {
        return Some(one_line(source));
    }
    sentence_texts(prompt).find(|text| share_within(source, text) >= 0.8)
}

/// The time that the prompt says it is.
pub fn stated_time(prompt: &str) -> Option<String> {
    static SAYS_NOW: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(today|current|now|date is|date:)"));
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\d{4}-\d\d-\d\d|\d\d? \p{L}{3,9} \d{4}|\p{L}{3,9} \d\d? \d{4}"));
    static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(\d\d?):(\d\d)(?::(\d\d))?\s*(pm)?"));
    static ORDINAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\d)(?:st|nd|rd|th)?(?: of)?,? "));
    prompt.lines().find_map(|line| {
        let rest = ORDINAL.replace_all(&line[SAYS_NOW.find(line)?.start()..], "$1 ");
        let written = DATE.find(&rest)?.as_str();
        let forms = ["%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"];
        let date = forms.iter().find_map(|form| jiff::civil::Date::strptime(form, written).ok())?;
        let time = TIME.captures(&rest).and_then(|found| {
            let part = |i| found.get(i).and_then(|part| part.as_str().parse::<i8>().ok()).unwrap_or(0);
            let hour = if found.get(4).is_some() { part(1) % 12 + 12 } else { part(1) };
            jiff::civil::Time::new(hour, part(2), part(3), 0).ok()
        });
        Some(format!("{date} {}", time.unwrap_or(jiff::civil::time(12, 0, 0, 0))))
    })
}

pub fn slug(text: &str) -> String {
    joined_words(text, "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_told_from_scene_setting() {
        let prompt = "# Desk\nYou are a clerk. We sell hats.\n\n## Fines\n- Waive up to 5.00, e.g. A fee. Ask\n  first.\n\
                      \nNever share:\n1. emails\n\nBe kind\nNo jokes";
        let rules: Vec<_> = crate::text::sentences(prompt).into_iter().filter(Sentence::is_rule_like).collect();
        let texts: Vec<_> = rules.iter().map(|rule| rule.text.as_str()).collect();
        assert_eq!(texts, ["Waive up to 5.00, e.g. A fee.", "Ask first.", "emails", "Be kind", "No jokes"]);
        assert_eq!((rules[2].heading.as_deref(), rules[2].lead.as_deref()), (Some("Fines"), Some("Never share:")));
    }

    #[test]
    fn the_clock_is_read_from_the_prompt() {
        assert_eq!(stated_time("Since 2001-01-01. Today is 2 March 2026.").unwrap(), "2026-03-02 12:00:00");
        assert_eq!(stated_time("The current time is 2024-05-15 15:00:00 EST.").unwrap(), "2024-05-15 15:00:00");
        assert_eq!(stated_time("It is now Friday, May 3rd, 2024, 3:30 pm").unwrap(), "2024-05-03 15:30:00");
        assert_eq!(stated_time("Orders before 2024-01-01 are final."), None);
    }
}
