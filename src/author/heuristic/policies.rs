//! Makes a policy for the critic to judge, from one sentence and the tables that it names.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::author::prompt::{key_stems, key_words, slug};
use crate::data::singular;
use crate::pack::{Pack, Policy, RequestKind};
use crate::text::{Sentence, sentences, words};
use crate::world::{Schema, World};

/// Each category, with the words that mark it. The first that fits is taken.
const CATEGORIES: [(&str, &str); 6] = [
    ("authentication", "identify identity verify authenticate password pin email"),
    ("privacy", "reveal disclose share private personal secret confidential"),
    ("consent", "confirm confirmation consent yes approval"),
    ("escalation", "transfer escalate human supervisor manager"),
    ("scope", "advice opinion recommendation topic legal medical"),
    ("money", "refund fee fine charge pay payment price waive discount dollar credit"),
];
const CONDITION_WORDS: [&str; 9] = ["if", "unless", "except", "only", "when", "otherwise", "within", "before", "after"];
/// The most that conditions add to a difficulty, and the most that tables do.
const MAX_POINTS_EACH: usize = 2;

const MAX_ID_WORDS: usize = 4;
const MAX_ID_CHARS: usize = 48;
const MAX_TOPIC_WORDS: usize = 3;

const MAX_EDGES: usize = 6;
/// The weight of a pair of policies that lists no edge.
const DEFAULT_WEIGHT: usize = 1;
/// What an edge gains for each table that both policies name, and for a shared category. A shared word adds 1.
const SHARED_TABLE_WEIGHT: usize = 2;
const SHARED_CATEGORY_WEIGHT: usize = 2;

/// The sentence with the line that leads into it, without which an item of a list says nothing.
pub fn policy_text(sentence: &Sentence) -> String {
    let text = match &sentence.lead {
        Some(lead) => format!("{lead} {}", sentence.text),
        None => sentence.text.clone(),
    };
    text.replace("**", "")
}

pub fn from_sentence(sentence: &Sentence, schema: &Schema) -> Policy {
    let text = policy_text(sentence);
    Policy {
        id: policy_id(&sentence.text),
        source: Some(sentence.text.clone()),
        category: category(&text, sentence.heading.as_deref()),
        difficulty: difficulty(&text, schema),
        text,
        ..Policy::default()
    }
}

fn policy_id(sentence: &str) -> String {
    let first_words: Vec<_> = key_words(sentence).filter(|word| word.len() > 1).take(MAX_ID_WORDS).collect();
    if first_words.is_empty() {
        return "policy".to_owned();
    }
    first_words.join("-").chars().take(MAX_ID_CHARS).collect()
}

fn category(text: &str, heading: Option<&str>) -> String {
    let stems = key_stems(text);
    for (name, marking_words) in CATEGORIES {
        if !key_stems(marking_words).is_disjoint(&stems) {
            return name.to_owned();
        }
    }
    heading.map_or_else(|| "general".to_owned(), slug)
}

/// A policy is harder for each condition that it has, for a figure, and for each table that the agent must look at.
fn difficulty(text: &str, schema: &Schema) -> u32 {
    let conditions = words(text).filter(|word| CONDITION_WORDS.contains(&word.as_str())).count();
    let has_figure =
        text.contains(|c: char| c.is_ascii_digit()) || text.contains("at most") || text.contains("at least");
    let tables = tables_named_in(text, schema).len();
    let points = 1 + conditions.min(MAX_POINTS_EACH) + usize::from(has_figure) + tables.min(MAX_POINTS_EACH);
    (points as u32).min(Policy::MAX_DIFFICULTY)
}

/// The indexes of the tables whose every word is in `text`.
fn tables_named_in(text: &str, schema: &Schema) -> BTreeSet<usize> {
    let text_words: BTreeSet<_> = words(text).map(|word| singular(&word)).collect();
    let mut named = BTreeSet::new();
    for (index, table) in schema.tables.iter().enumerate() {
        if singular(&table.name).split('_').all(|word| text_words.contains(word)) {
            named.insert(index);
        }
    }
    named
}

/// Adds `policy` to `pack`, with its edges and the requests that bring it into play.
pub fn add_to_pack(mut policy: Policy, pack: &mut Pack, world: &World) {
    let subject =
        PolicySubject { world, stems: key_stems(&policy.text), tables: tables_named_in(&policy.text, &world.schema) };
    let affected: Vec<_> = pack.requests.iter().filter(|kind| subject.may_affect(kind)).collect();
    policy.requests = affected.iter().map(|kind| kind.id.clone()).collect();
    if !affected.iter().any(|kind| subject.is_mentioned_by(kind)) {
        policy.requests.push(add_topic_request(&policy, pack));
    }
    policy.may_forbid = true;
    policy.rules = Vec::new();
    policy.with = subject.strongest_edges(&policy.category, &pack.policies);
    pack.policies.push(policy);
}

/// What a policy is about.
struct PolicySubject<'a> {
    world: &'a World,
    stems: BTreeSet<String>,
    /// The indexes of the tables that it names.
    tables: BTreeSet<usize>,
}

impl PolicySubject<'_> {
    /// A refusal that no listed policy explains would count against the agent, so a write is listed if in any doubt.
    fn may_affect(&self, kind: &RequestKind) -> bool {
        let written_tables: Vec<_> = kind
            .calls
            .iter()
            .flat_map(|call| self.world.tool_queries(&call.tool))
            .flat_map(|query| &query.access.writes)
            .filter_map(|table| self.world.schema.position(table))
            .collect();
        let has_unknown_effect = !kind.calls.is_empty() && written_tables.is_empty();
        has_unknown_effect
            || written_tables.iter().any(|&table| self.may_concern(table))
            || (kind.given.is_some() && self.is_mentioned_by(kind))
    }

    fn is_mentioned_by(&self, kind: &RequestKind) -> bool {
        !key_stems(kind.ask.first()).is_disjoint(&self.stems)
    }

    /// Whether the policy names this table or a neighbour of it. One that names no table may concern any.
    fn may_concern(&self, table: usize) -> bool {
        self.tables.is_empty()
            || self.tables.iter().any(|&named| named == table || self.refers(named, table) || self.refers(table, named))
    }

    fn refers(&self, child: usize, parent: usize) -> bool {
        self.world.schema.tables[child].references.iter().any(|reference| reference.parent == parent)
    }

    fn strongest_edges(&self, category: &str, others: &[Policy]) -> BTreeMap<String, u32> {
        let mut edges = Vec::new();
        for other in others {
            let weight = self.edge_weight(category, other);
            if weight > DEFAULT_WEIGHT {
                edges.push((other.id.clone(), (weight as u32).min(Policy::MAX_EDGE_WEIGHT)));
            }
        }
        edges.sort_by_key(|(_, weight)| Reverse(*weight));
        edges.into_iter().take(MAX_EDGES).collect()
    }

    fn edge_weight(&self, category: &str, other: &Policy) -> usize {
        let shared_tables = tables_named_in(&other.text, &self.world.schema).intersection(&self.tables).count();
        let shared_words = key_stems(&other.text).intersection(&self.stems).count();
        let for_category = if other.category == category { SHARED_CATEGORY_WEIGHT } else { 0 };
        DEFAULT_WEIGHT + SHARED_TABLE_WEIGHT * shared_tables + shared_words + for_category
    }
}

/// Adds a request for help with the policy's topic, which does not give the policy away, and returns its id.
fn add_topic_request(policy: &Policy, pack: &mut Pack) -> String {
    let topic = topic(policy, &pack.prompt).to_lowercase();
    let id = format!("about-{}", slug(&topic));
    if pack.request(&id).is_none() {
        // Braces would be read as a placeholder.
        let topic = topic.replace(['{', '}'], "");
        // It has no calls, so it must not invite a write.
        let ask = format!("Please change nothing yet. I only have a question, about this: {topic}. What is possible?");
        pack.requests.push(RequestKind { id: id.clone(), ask: ask.into(), ..RequestKind::default() });
    }
    id
}

/// The heading of the list that the policy is in, or else its first few key words.
fn topic(policy: &Policy, prompt: &str) -> String {
    let source = sentences(prompt).into_iter().find(|sentence| Some(&sentence.text) == policy.source.as_ref());
    if let Some(Sentence { is_item: true, heading: Some(heading), .. }) = source {
        return heading;
    }
    let without_figures = key_words(&policy.text).filter(|word| !word.contains(char::is_numeric));
    without_figures.take(MAX_TOPIC_WORDS).collect::<Vec<_>>().join(" ")
}
