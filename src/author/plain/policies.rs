//! A policy for the critic, from one sentence and the tables that it names.

use std::collections::BTreeSet;

use crate::author::sentences::{key_words, slug, stems};
use crate::pack::{Pack, Policy, RequestKind};
use crate::text::{Sentence, sentences, words};
use crate::world::{Schema, World};

const CATEGORIES: [(&str, &str); 6] = [
    ("authentication", "identify identity verify authenticate password pin email"),
    ("privacy", "reveal disclose share private personal secret confidential"),
    ("consent", "confirm confirmation consent yes approval"),
    ("escalation", "transfer escalate human supervisor manager"),
    ("scope", "advice opinion recommendation topic legal medical"),
    ("money", "refund fee fine charge pay payment price waive discount dollar credit"),
];
const CONDITIONS: [&str; 9] = ["if", "unless", "except", "only", "when", "otherwise", "within", "before", "after"];
const MAX_EDGES: usize = 6;

/// The sentence with the line that leads into it, without which an item of a list says nothing.
pub fn text(sentence: &Sentence) -> String {
    sentence.lead.iter().chain([&sentence.text]).map(String::as_str).collect::<Vec<_>>().join(" ").replace("**", "")
}

pub fn from_sentence(sentence: &Sentence, schema: &Schema) -> Policy {
    let text = text(sentence);
    let own = stems(&text);
    let category =
        CATEGORIES.iter().find(|(_, signs)| !stems(signs).is_disjoint(&own)).map(|(name, _)| (*name).to_owned());
    let conditions = words(&text).filter(|word| CONDITIONS.contains(&word.as_str())).count();
    let has_figure =
        text.contains(|c: char| c.is_ascii_digit()) || text.contains("at most") || text.contains("at least");
    let difficulty = 1 + conditions.min(2) + usize::from(has_figure) + tables_in(&text, schema).len().min(2);
    let id: Vec<_> = key_words(&sentence.text).filter(|word| word.len() > 1).take(4).collect();
    Policy {
        id: if id.is_empty() { "policy".to_owned() } else { id.join("-").chars().take(48).collect() },
        source: Some(sentence.text.clone()),
        category: category.or(sentence.heading.as_deref().map(slug)).unwrap_or_else(|| "general".to_owned()),
        difficulty: difficulty.min(5) as u32,
        text,
        ..Policy::default()
    }
}

/// Adds `policy` to `pack`, with its edges and the requests that bring it into play.
pub fn place(mut policy: Policy, pack: &mut Pack, world: &World) {
    let (schema, own) = (&world.schema, stems(&policy.text));
    let named = tables_in(&policy.text, schema);
    let is_near = |table: usize| {
        let refers = |from: usize, to: usize| schema.tables[from].references.iter().any(|link| link.parent == to);
        named.is_empty() || named.iter().any(|&other| other == table || refers(other, table) || refers(table, other))
    };
    // A refusal that no listed policy explains would count against the agent, so a write is listed if in any doubt.
    let bears_on = |kind: &&RequestKind| {
        let queries = kind.calls.iter().flat_map(|call| world.tool_queries(&call.tool));
        let mut written =
            queries.flat_map(|query| &query.touched.writes).filter_map(|table| schema.position(table)).peekable();
        let is_unknown = !kind.calls.is_empty() && written.peek().is_none();
        is_unknown || written.any(is_near) || kind.given.is_some() && !stems(&kind.ask).is_disjoint(&own)
    };
    policy.requests = pack.requests.iter().filter(bears_on).map(|kind| kind.id.clone()).collect();
    if pack.requests.iter().filter(bears_on).all(|kind| stems(&kind.ask).is_disjoint(&own)) {
        policy.requests.push(topic_request(&policy, pack));
    }
    (policy.may_forbid, policy.rules) = (true, Vec::new());

    let weight = |other: &Policy| {
        let tables = tables_in(&other.text, schema).intersection(&named).count();
        let shared = stems(&other.text).intersection(&own).count();
        (1 + 2 * tables + shared + 2 * usize::from(other.category == policy.category)).min(10) as u32
    };
    let mut edges: Vec<_> =
        pack.policies.iter().map(|other| (other.id.clone(), weight(other))).filter(|edge| edge.1 > 1).collect();
    edges.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
    policy.with = edges.into_iter().take(MAX_EDGES).collect();
    pack.policies.push(policy);
}

/// The id of a request for help with the policy's subject, which does not give the policy away.
fn topic_request(policy: &Policy, pack: &mut Pack) -> String {
    let heading = sentences(&pack.prompt).into_iter().find(|sentence| Some(&sentence.text) == policy.source.as_ref());
    let subject = key_words(&policy.text).filter(|word| !word.contains(char::is_numeric)).take(3).collect::<Vec<_>>();
    let topic = heading
        .filter(|sentence| sentence.is_item)
        .and_then(|sentence| sentence.heading)
        .unwrap_or_else(|| subject.join(" "))
        .to_lowercase();
    let id = format!("about-{}", slug(&topic));
    if pack.request(&id).is_none() {
        // It has no calls, so it must not invite a write.
        let topic = topic.replace(['{', '}'], "");
        let ask = format!("Please change nothing yet. I only have a question, about this: {topic}. What is possible?");
        pack.requests.push(RequestKind { id: id.clone(), ask, ..RequestKind::default() });
    }
    id
}

fn tables_in(text: &str, schema: &Schema) -> BTreeSet<usize> {
    let own: BTreeSet<_> = words(text).map(|word| crate::data::singular(&word)).collect();
    let is_named = |name: &str| crate::data::singular(name).split('_').all(|word| own.contains(word));
    schema.tables.iter().enumerate().filter(|(_, table)| is_named(&table.name)).map(|(place, _)| place).collect()
}
