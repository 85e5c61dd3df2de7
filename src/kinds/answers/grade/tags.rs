//! Reads the tagged values of a report, as models really write them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{static_regex, words};

/// It captures a leading slash, the name, and a trailing slash. Attributes are skipped.
static TAG: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"<\s*([/\\]?)([^<>\n]{1,200}?)(?:\s+\w+="[^"<>]*")*\s*(/?)>"#));

/// A tag in a report that names one of the fields.
struct Tag {
    /// An index into the names that are looked for.
    field: usize,
    is_closing: bool,
    /// As in `<city/>`.
    is_empty: bool,
    start: usize,
    end: usize,
}

/// What the report gives for each of `names`. Case and separators in a tag do not matter, and its last use counts.
/// A tag that is never closed counts only if no other is.
pub fn tagged_values<'a>(report: &'a str, names: &[&str]) -> Vec<Option<&'a str>> {
    let tags = find_tags(report, names);
    let mut closed = vec![None; names.len()];
    let mut unclosed = vec![None; names.len()];
    let mut rest = tags.as_slice();
    while let [tag, later @ ..] = rest {
        rest = later;
        if tag.is_closing || tag.is_empty {
            continue;
        }
        if let Some(closer) = closing_tag(tag, later) {
            let value = report[tag.end..closer.start].trim();
            // An empty pair of tags does not erase an earlier value.
            if !value.is_empty() || closed[tag.field].is_none() {
                closed[tag.field] = Some(value);
            }
            rest = &later[1..];
        } else {
            let end = later.first().map_or(report.len(), |next| next.start);
            unclosed[tag.field] = Some(unclosed_value(&report[tag.end..end]));
        }
    }
    closed.into_iter().zip(unclosed).map(|(closed, unclosed)| closed.or(unclosed)).collect()
}

fn find_tags(report: &str, names: &[&str]) -> Vec<Tag> {
    let fields: HashMap<_, _> = names.iter().enumerate().map(|(field, name)| (normalize(name), field)).collect();
    let mut tags = Vec::new();
    for found in TAG.captures_iter(report) {
        let Some(&field) = fields.get(&normalize(&found[2])) else { continue };
        let whole = found.get_match();
        tags.push(Tag {
            field,
            is_closing: !found[1].is_empty(),
            is_empty: !found[3].is_empty(),
            start: whole.start(),
            end: whole.end(),
        });
    }
    tags
}

fn normalize(name: &str) -> String {
    words(name).collect()
}

/// The next tag, if it closes `tag`. In `<a>value<a>` it does so without a slash, but in `<a> … <a>value</a>` the first
/// tag is only spoken of.
fn closing_tag<'t>(tag: &Tag, later: &'t [Tag]) -> Option<&'t Tag> {
    let next = later.first().filter(|next| next.field == tag.field)?;
    let next_is_closed = later.get(1).is_some_and(|after| after.field == tag.field && after.is_closing);
    if next.is_closing || !next_is_closed { Some(next) } else { None }
}

/// The value runs to the end of its line, or to a closing tag with the wrong name.
fn unclosed_value(after_tag: &str) -> &str {
    let line = after_tag.trim_start_matches([':', ' ']).lines().next().unwrap_or_default();
    line.split("</").next().unwrap_or_default().trim()
}

#[cfg(test)]
#[test]
fn tags_are_read_however_they_are_closed() {
    let reports = [
        "<name>Ann</name> earns <net_pay>5 < 6</net_pay>.",
        "<name>Ann<name> earns <net_pay>5 < 6<net_pay>.",
        "<report><NAME>\nAnn\n</Name><Net Pay unit=\"x\">5 < 6</net-pay></report>",
        "In <name> I put <name>Ann</name>, <city/>\n<net_pay>: 5 < 6\nThat is all.",
        "<name>Bo</name>, or rather <name>Ann</name> <net_pay>5 < 6</pay>",
    ];
    for report in reports {
        assert_eq!(tagged_values(report, &["name", "net_pay", "city"]), [Some("Ann"), Some("5 < 6"), None], "{report}");
    }
}
