//! Reads the tagged values of a report, as models really write them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{pattern, words};

struct Tag {
    field: usize,
    closes: bool,
    is_empty: bool,
    start: usize,
    end: usize,
}

/// What the report gives for each of `names`. Case and separators in a tag do not matter, and its last use counts.
pub fn values<'a>(report: &'a str, names: &[&str]) -> Vec<Option<&'a str>> {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"<\s*([/\\]?)([^<>\n]{1,200}?)(?:\s+\w+="[^"<>]*")*\s*(/?)>"#));
    let key = |name: &str| words(name).collect::<String>();
    let fields: HashMap<_, _> = names.iter().enumerate().map(|(i, name)| (key(name), i)).collect();
    let read = |found: regex::Captures| {
        let (field, whole) = (*fields.get(&key(&found[2]))?, found.get(0)?);
        Some(Tag {
            field,
            closes: !found[1].is_empty(),
            is_empty: !found[3].is_empty(),
            start: whole.start(),
            end: whole.end(),
        })
    };
    let tags: Vec<_> = TAG.captures_iter(report).filter_map(read).collect();
    let (mut closed, mut unclosed, mut i) = (vec![None; names.len()], vec![None; names.len()], 0);
    while let Some(tag) = tags.get(i) {
        i += 1;
        let same = |at: usize| tags.get(at).filter(|next| next.field == tag.field);
        // `<a> … <a>value</a>` first only speaks of the tag; `<a>value<a>` closes it without a slash.
        let closer = same(i).filter(|next| next.closes || !same(i + 1).is_some_and(|after| after.closes));
        match closer {
            _ if tag.closes || tag.is_empty => {}
            Some(closer) => {
                let value = report[tag.end..closer.start].trim();
                closed[tag.field] = Some(value).filter(|value| !value.is_empty()).or(closed[tag.field]).or(Some(""));
                i += 1;
            }
            None => {
                let rest = &report[tag.end..tags.get(i).map_or(report.len(), |next| next.start)];
                let line = rest.trim_start_matches([':', ' ']).lines().next().unwrap_or_default();
                unclosed[tag.field] = line.split("</").next().map(str::trim);
            }
        }
    }
    closed.into_iter().zip(unclosed).map(|(closed, unclosed)| closed.or(unclosed)).collect()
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
        assert_eq!(values(report, &["name", "net_pay", "city"]), [Some("Ann"), Some("5 < 6"), None], "{report}");
    }
}
