//! The `meaning` check: the reply supports the reference and does not contradict it.
//!
//! Figures are compared by value first, since an entailment model is poor at them. Then it is asked about each
//! sentence of the reference, against the whole reply and, failing that, the reply's nearest sentences.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::figures::{self, Figure, Mention};
use super::{Match, literal};
use crate::text::{PREFIX_LETTERS, SentenceEnds, clip, one_line, pattern, prefix, split_sentences, words};

/// The probability of entailment at which a claim is supported.
const SUPPORTED: f64 = 0.5;
/// The probability of contradiction at which one sentence undoes what another supported.
const RETRACTED: f64 = 0.9;
/// Characters that the model reads well at once. A longer reply is read in parts.
const PASSAGE: usize = 1200;
/// Sentences of a reply that are tried alone, for each claim.
const NEAREST: usize = 4;
/// A text of no more words than this says little without its question.
const FRAGMENT: usize = 3;
/// A reply that supports nothing, and the probability of entailment past which its question has done the work.
const EVASION: &str = "Thanks for getting in touch.";
const GIVEN_AWAY: f64 = 0.2;
const MAX_CLAIMS: usize = 40;

/// The verdict, where it takes no model.
pub fn plainly(reference: &str, reply: &str) -> Option<Match> {
    if literal::equals(reference, reply).accepted {
        return Some(Match::plain(true, "the reply is the reference"));
    }
    if reply.trim().is_empty() {
        return Some(Match::plain(false, "the reply is empty"));
    }
    let wanted = figures::figure(reference)?;
    let given = figures::places(reply, &wanted).iter().any(|span| literal::is_asserted(reply, span));
    let verb = if given { "gives" } else { "does not give" };
    Some(Match::plain(given, format!("the reply {verb} {}", reference.trim())))
}

pub async fn check(question: Option<&str>, reference: &str, reply: &str) -> Result<Match> {
    if let Some(verdict) = plainly(reference, reply) {
        return Ok(verdict);
    }
    let question = question.unwrap_or_default().trim();
    let reply = match with_figures_of(reference, question, &reply.replace("**", "")) {
        Ok(reply) => reply,
        Err(missing) => return Ok(Match::plain(false, format!("the reply does not give {missing}"))),
    };
    let reader = Reader { question: clip(question, 300).into_owned(), reply: &reply };
    let (wanted, rest) = yes_or_no(reference);
    match (wanted, yes_or_no(&reply).0) {
        (Some(wanted), Some(given)) if wanted != given || rest.is_empty() => {
            return Ok(Match::plain(wanted == given, format!("the reply says {}", answer(given).to_lowercase())));
        }
        (Some(wanted), None) if rest.is_empty() => return reader.implies(wanted).await,
        _ => {}
    }
    let claims = sentences(rest);
    anyhow::ensure!(!claims.is_empty(), "the reference is empty: give the answer that is expected");
    anyhow::ensure!(claims.len() <= MAX_CLAIMS, "the reference has over {MAX_CLAIMS} sentences: use `critic`");
    let mut score = 1.0_f64;
    for claim in claims {
        let verdict = reader.supports(claim).await?;
        if !verdict.accepted {
            return Ok(verdict);
        }
        score = score.min(verdict.score);
    }
    Ok(Match { accepted: true, score, reason: "the reply supports the reference".into() })
}

struct Reader<'a> {
    question: String,
    reply: &'a str,
}

impl Reader<'_> {
    /// The question is brought in only where the texts do not speak for themselves.
    async fn weigh(&self, passage: &str, claim: &str) -> Result<super::Entailment> {
        let is_fragment = |text| words(text).count() <= FRAGMENT;
        let stop = if claim.ends_with(['.', '!']) { "" } else { "." };
        let judge = async |question: &str, passage: &str| {
            let premise = one_line(&format!("{question} {}", clip(passage, PASSAGE)));
            super::entailment(&premise, format!("{question} {claim}{stop}").trim()).await
        };
        let alone = judge("", passage).await?;
        let is_clear = alone.neutral < SUPPORTED && stop.is_empty() && !is_fragment(claim) && !is_fragment(passage);
        if is_clear || self.question.is_empty() {
            return Ok(alone);
        }
        let asked = judge(&self.question, passage).await?;
        // The model takes "Can I return it?" to entail "It can be returned", whatever follows.
        let is_given_away = asked.entails >= SUPPORTED && judge(&self.question, EVASION).await?.entails >= GIVEN_AWAY;
        Ok(if is_given_away { alone } else { asked })
    }

    async fn supports(&self, claim: &str) -> Result<Match> {
        let rejected =
            |score, verb| Match { accepted: false, score, reason: format!("{verb} \"{}\"", clip(claim, 120)) };
        let parts = sentences(self.reply);
        let nearest = nearest(&parts, claim, &self.question);
        let whole = match self.reply.len() <= PASSAGE {
            true => self.weigh(self.reply, claim).await?,
            false => self.weigh(&nearest.join(" "), claim).await?,
        };
        let mut score = whole.entails;
        // In a long reply the model loses the one sentence that matters.
        for sentence in nearest.iter().filter(|_| parts.len() > 1) {
            if score < SUPPORTED {
                score = score.max(self.weigh(sentence, claim).await?.entails);
            }
        }
        if score < SUPPORTED && whole.contradicts >= SUPPORTED {
            return Ok(rejected(score, "the reply contradicts".to_owned()));
        } else if score < SUPPORTED {
            return Ok(rejected(score, "the reply does not say".to_owned()));
        }
        for sentence in parts.iter().filter(|sentence| parts.len() > 1 && may_retract(sentence, claim)).take(NEAREST) {
            let weight = self.weigh(sentence, claim).await?;
            if weight.contradicts >= RETRACTED {
                return Ok(rejected(weight.entails, format!("\"{}\" contradicts", clip(sentence, 120))));
            }
        }
        Ok(Match { accepted: true, score, reason: String::new() })
    }

    /// For a reference that is a bare yes or no, and a reply that opens with neither.
    async fn implies(&self, wanted: bool) -> Result<Match> {
        let (this, other) =
            (self.weigh(self.reply, answer(wanted)).await?, self.weigh(self.reply, answer(!wanted)).await?);
        let score = this.entails.max(other.contradicts);
        let accepted = score >= SUPPORTED && score > other.entails.max(this.contradicts);
        let verb = if accepted { "amounts" } else { "does not amount" };
        Ok(Match { accepted, score, reason: format!("the reply {verb} to a {}", answer(wanted).to_lowercase()) })
    }
}

fn answer(is_yes: bool) -> &'static str {
    if is_yes { "Yes" } else { "No" }
}

/// The yes or no that `text` opens with, and the rest. "No fee is due" opens with neither.
fn yes_or_no(text: &str) -> (Option<bool>, &str) {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*(?:(yes)|no)\s*(?:$|[,.!:;—–]+|- )"));
    match OPENING.captures(text) {
        Some(found) => (Some(found.get(1).is_some()), text[found[0].len()..].trim()),
        None => (None, text),
    }
}

fn sentences(text: &str) -> Vec<&str> {
    let parts = text.lines().flat_map(|line| split_sentences(line, SentenceEnds::Certain));
    parts.filter(|part| part.contains(char::is_alphanumeric) && !is_list_number(part)).collect()
}

fn is_list_number(part: &str) -> bool {
    part.strip_suffix('.').is_some_and(|number| number.len() <= 2 && number.chars().all(|c| c.is_ascii_digit()))
}

/// The starts of the longer words, so that "returned" meets "returns".
fn stems(text: &str) -> HashSet<String> {
    words(text).filter(|word| word.len() > 3).map(|word| prefix(&word, PREFIX_LETTERS)).collect()
}

/// The sentences that share most words with the claim, and then with the question.
fn nearest<'a>(sentences: &[&'a str], claim: &str, question: &str) -> Vec<&'a str> {
    let (claim, question) = (stems(claim), stems(question));
    let mut sentences = sentences.to_vec();
    sentences.sort_by_cached_key(|sentence| {
        let own = stems(sentence);
        std::cmp::Reverse((own.intersection(&claim).count(), own.intersection(&question).count()))
    });
    sentences.truncate(NEAREST);
    sentences
}

/// The model calls many a harmless extra a contradiction ("Others pay 4.99"). So it is asked only about a sentence
/// that corrects an earlier one, or that is about the claim and nothing else.
fn may_retract(sentence: &str, claim: &str) -> bool {
    static CORRECTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:actually|in fact|correction|wait|just kidding|on second thought)\b"));
    let (own, claim) = (stems(sentence), stems(claim));
    let is_denial = |stem: &String| ["canno", "never", "doesn", "longe", "howev"].contains(&stem.as_str());
    let is_only_about_it = !claim.is_empty() && own.is_superset(&claim) && own.difference(&claim).all(is_denial);
    is_only_about_it || CORRECTION.is_match(sentence)
}

/// `reply` with each of the reference's figures spelled as the reference spells it, or else the one that it lacks.
fn with_figures_of<'a>(reference: &'a str, question: &str, reply: &str) -> Result<String, &'a str> {
    let mut reply = reply.to_owned();
    let stated = figures::mentions(reference);
    for wanted in &stated {
        let spelling = &reference[wanted.span.clone()];
        let place = figures::places(&reply, &wanted.figure).into_iter().next().map(|place| (place, spelling));
        // "Three weeks" gives 21 days.
        let as_period = || {
            let (length, end) = period(reference, wanted)?;
            let same = |given: Mention| Some(given.span.start..period(&reply, &given).filter(|it| it.0 == length)?.1);
            Some((figures::mentions(&reply).into_iter().find_map(same)?, &reference[wanted.span.start..end]))
        };
        // "One" is as often a pronoun, and nobody need repeat the question or a figure that the reference denies.
        let is_optional = || {
            ["one", "zero"].contains(&spelling.to_lowercase().as_str())
                || figures::holds(question, &wanted.figure)
                || !literal::is_asserted(reference, &wanted.span)
        };
        match place.or_else(as_period) {
            Some((place, spelling)) => reply.replace_range(place, spelling),
            None if is_optional() => {}
            None => return Err(spelling),
        }
    }
    Ok(reply)
}

/// The length of time that a number and its unit make, in minutes or else in months, and where the unit ends.
fn period(text: &str, mention: &Mention) -> Option<((f64, bool), usize)> {
    static UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[ -](minute|hour|day|week|month|year)s?\b"));
    let (Figure::Number(count), unit) = (&mention.figure, UNIT.captures(&text[mention.span.end..])?) else {
        return None;
    };
    let length = match &unit[1] {
        "minute" => (*count, false),
        "hour" => (count * 60.0, false),
        "day" => (count * 1440.0, false),
        "week" => (count * 10_080.0, false),
        "month" => (*count, true),
        _ => (count * 12.0, true),
    };
    Some((length, mention.span.end + unit[0].len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_figure_is_decided_by_value() {
        let accepted = |reference, reply| plainly(reference, reply).unwrap().accepted;
        assert!(accepted("41000", "She earns 41,000 a year.") && accepted("2026-03-02", "On 2 March 2026."));
        assert!(accepted("14", "It is 14, not 21.") && accepted("3", "You cannot borrow more than 3."));
        assert!(!accepted("14", "It is 21, not 14.") && !accepted("14", "14 or 21") && !accepted("14", "140"));
        assert_eq!(plainly("London", "It is London."), None);
    }

    #[test]
    fn figures_are_respelled_or_missed() {
        let reference = "Loan 101 lasts 21 days and costs $5.00.";
        let respelled = with_figures_of(reference, "And loan 101?", "Three weeks, for five dollars.");
        assert_eq!(respelled.as_deref(), Ok("21 days, for 5.00 dollars."));
        assert_eq!(with_figures_of(reference, "", "Three weeks, for five dollars."), Err("101"));
        assert_eq!(with_figures_of("21 days", "", "Two weeks"), Err("21"));
    }

    #[test]
    fn sentences_end_at_stops_but_not_at_titles() {
        assert_eq!(
            sentences("Ask Dr. Lee. It is 5.00!\n1. Pay it. Go"),
            ["Ask Dr. Lee.", "It is 5.00!", "Pay it.", "Go"]
        );
    }
}
