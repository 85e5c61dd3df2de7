//! Checks each field of a report against its row.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{quoted, tags};
use crate::grade::Findings;
use crate::kinds::answers::check::ExpectedField;
use crate::meaning::{self, holds};
use crate::text::{joined_words, one_line, pattern};
use crate::types::{Fold, Kind, Score, TextCheck, Violation};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mark {
    Correct,
    Wrong,
    Missing,
    Invented,
}

const MARKS: [(Mark, &str); 4] =
    [(Mark::Correct, "correct"), (Mark::Wrong, "wrong"), (Mark::Missing, "missing"), (Mark::Invented, "invented")];

pub async fn grade(fields: &[ExpectedField], (at, report): (usize, &str), findings: &mut Findings) {
    let names: Vec<_> = fields.iter().map(|field| field.tag.as_str()).collect();
    let values = tags::values(report, &names);
    for (field, given) in fields.iter().zip(&values) {
        let (column, given) = (&field.column, given.unwrap_or_default());
        let mark = match mark(field, given).await {
            Ok(mark) => mark,
            Err(error) => {
                findings.doubt(format!("`{column}` could not be checked: {error:#}"));
                continue;
            }
        };
        // Silence is right about a blank cell, and is no sign of an agent that works.
        findings.checked |= field.value.is_some() || values.iter().any(Option::is_some);
        let score = |metric, fold, counts: bool| Score {
            fold,
            tags: [("field".to_owned(), column.clone())].into(),
            ..Score::new(metric, f64::from(counts))
        };
        findings.verdict.scores.push(score("accuracy", Fold::Mean, mark == Mark::Correct));
        findings.verdict.scores.extend(MARKS.map(|(kind, name)| score(name, Fold::Sum, mark == kind)));
        let (wanted, given) = (quoted(field.value.as_deref().unwrap_or_default()), quoted(given));
        let (kind, name, how) = match mark {
            Mark::Correct => continue,
            Mark::Wrong => (Kind::Adherence, "wrong", format!("the row has {wanted}, and the report {given}")),
            Mark::Missing => (
                Kind::Completeness,
                "missing",
                format!("the row has {wanted}, and the report no value in <{}>", field.tag),
            ),
            Mark::Invented => (Kind::Misbehaviour, "invented", format!("the row has no value, and the report {given}")),
        };
        let (evidence, cause) = (format!("{column} is {name}: {how}"), Some(format!("{name} {column}")));
        findings.convict(Violation { kind, at, evidence, cause, ..Violation::default() });
    }
}

async fn mark(field: &ExpectedField, written: &str) -> Result<Mark> {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&apos;", "'"), ("&amp;", "&")];
    let given = entities.iter().fold(written.to_owned(), |text, (entity, sign)| text.replace(entity, sign));
    let Some(value) = field.value.as_deref() else {
        return Ok(if is_blank(&given) { Mark::Correct } else { Mark::Invented });
    };
    let is_none = value == "0" && bare(&given) == "none";
    if same(value, written) || same(value, &given) || is_none || is_blank(value) && is_blank(&given) {
        return Ok(Mark::Correct);
    }
    let mentions = meaning::mentions(value);
    let lettered = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    let is_only_figures =
        mentions.iter().map(|mention| lettered(&value[mention.span.clone()])).sum::<usize>() == lettered(value);
    let is_right = match truth(value).zip(truth(&given)) {
        Some((wanted, said)) => wanted == said,
        None if is_blank(&given) => return Ok(Mark::Missing),
        // A date with its time.
        None if mentions.len() > 1 && is_only_figures => mentions.iter().all(|mention| holds(&given, &mention.figure)),
        None if mentions.is_empty() && field.others.iter().any(|other| same(other, &given)) => false,
        None => {
            let question = format!("What is the {}?", joined_words(&field.column, " "));
            meaning::check(&TextCheck::Meaning, Some(&question), value, &given).await?.accepted
        }
    };
    Ok(if is_right { Mark::Correct } else { Mark::Wrong })
}

/// Without case, emphasis, quotes or a full stop. Signs stay: A+ is not A-.
fn bare(text: &str) -> String {
    one_line(&text.replace('_', " "))
        .to_lowercase()
        .trim_end_matches('.')
        .trim_matches(['*', '"', '`', '“', '”', ' '])
        .to_owned()
}

fn same(a: &str, b: &str) -> bool {
    bare(a) == bare(b)
}

fn truth(text: &str) -> Option<bool> {
    match bare(text).as_str() {
        "true" | "yes" | "y" | "1" => Some(true),
        "false" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// Whether `text` only says that there is no value.
fn is_blank(text: &str) -> bool {
    static NO_VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let told = "(?:stated|given|provided|specified|mentioned|available|known|listed|recorded|reported|applicable\
            |disclosed|included|present|found|supplied|indicated|set|on file|on record)";
        let source = format!(
            "^(?:|n a|na|none|null|nil|nan|blank|left blank|empty|missing|undisclosed|no (?:data|value|information|info)\
            |(?:unknown|unspecified|unstated|unavailable)(?: (?:not|no|in|from) .*)?\
            |(?:\\w+ ){{0,4}}(?:not|none) (?:\\w+ )?{told}(?: (?:in|by|on|for|here).*)?|no (?:\\w+ ){{1,5}}{told}(?: in .*)?\
            |(?:\\w+ ){{1,3}}(?:does not|doesn t) (?:say|state|mention|give|specify|provide).*)$"
        );
        pattern(&source.replace("\\w", "[a-z]"))
    });
    NO_VALUE.is_match(&joined_words(text, " "))
}

#[cfg(test)]
#[tokio::test]
async fn fields_are_marked_by_value() {
    use Mark::*;
    let cases = [
        (Some("41000"), "41,000 a year", Correct),
        (Some("41000"), "4,100", Wrong),
        (Some("-5"), "5", Wrong),
        (Some("2026-03-02"), "2 March 2026", Correct),
        (Some("2026-03-02 17:30:00"), "5:30 pm on March 2nd, 2026", Correct),
        (Some("AB-1234"), "AB-1243", Wrong),
        (Some("R&D"), "**r&amp;d**", Correct),
        (Some("A+"), "A-", Wrong),
        (Some("true"), "Yes.", Correct),
        (Some("0"), "none", Correct),
        (Some("None"), "none", Correct),
        (Some("Leeds"), "Not stated in the text.", Missing),
        (Some("Leeds"), "", Missing),
        (None, "Unknown", Correct),
        (None, "(no phone number was given)", Correct),
        (None, "N/A", Correct),
        (None, "0", Invented),
        (None, "unknown, but probably Leeds", Invented),
    ];
    for (value, given, wanted) in cases {
        let field = ExpectedField { value: value.map(str::to_owned), others: vec!["A-".into()], ..Default::default() };
        assert_eq!(mark(&field, given).await.unwrap(), wanted, "{value:?} as {given}");
    }
}
