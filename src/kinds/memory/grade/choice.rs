//! Which of several options a reply chooses.

use super::reading::{BARE, Clause, clauses, marked};
use crate::kinds::memory::check::Choice;

const HEDGES: &[&str] = &["maybe", "perhaps", "possibly", "might", "could", "either"];
const CONCLUSIONS: &[&str] = &["so", "therefore", "thus", "answer"];
/// All that may stand between two items of a list.
const GLUE: &[&str] = &["or", "and", "the", "a", "an", "in", "at", "option", "ending"];

struct Mention {
    /// 0 is the right one.
    option: usize,
    clause: usize,
    at: usize,
    length: usize,
}

struct Reply {
    clauses: Vec<Clause>,
    mentions: Vec<Mention>,
}

/// Whether the reply chooses the right option. None where it names that one and others, and is unclear.
pub fn is_made(choice: &Choice, text: &str) -> Option<bool> {
    let reply = Reply::read(choice, text);
    let mut rights = reply.mentions.iter().filter(|mention| mention.option == 0);
    if rights.all(|mention| reply.clause(mention).denies(mention.at)) {
        return Some(false);
    }
    if sole(&reply.mentions) == Some(0) {
        return Some(true);
    }
    let in_marked = |part: &String| Some(Reply::read(choice, part)).and_then(|part| sole(part.asserted()));
    if let Some(option) = marked(text).iter().find_map(in_marked) {
        return Some(option == 0);
    }
    let asserted: Vec<_> = reply.asserted().collect();
    let is_hedged = asserted.iter().any(|mention| mention.option != 0 && reply.clause(mention).has_any(HEDGES));
    if is_hedged || reply.only_lists_it(&asserted) {
        return Some(false);
    }
    let with = |test: &dyn Fn(&Clause) -> bool| sole(asserted.iter().copied().filter(|m| test(reply.clause(m))));
    let cued = with(&|clause| clause.has_any(&choice.cues)).or_else(|| with(&|clause| clause.has_any(CONCLUSIONS)));
    // An answer most often comes first, and its explanation after.
    let first = reply.mentions.first()?;
    let leads = with(&|clause| std::ptr::eq(clause, reply.clause(first)));
    let is_asserted = asserted.iter().any(|mention| mention.option == 0);
    match (cued.or(sole(asserted.iter().copied())).or(leads), leads) {
        (Some(0), _) => Some(true),
        (Some(_), Some(0)) => None,
        (Some(_), _) if cued.is_some() || reply.clause(first).words.len() <= BARE && leads.is_some() => Some(false),
        (Some(_), _) if !is_asserted && first.option != 0 => Some(false),
        _ => None,
    }
}

/// The option, if they all name the same.
fn sole<'a>(mentions: impl IntoIterator<Item = &'a Mention>) -> Option<usize> {
    let mut options = mentions.into_iter().map(|mention| mention.option);
    options.next().filter(|first| options.all(|other| other == *first))
}

impl Reply {
    fn read(choice: &Choice, text: &str) -> Self {
        let (clauses, mut mentions) = (clauses(text), Vec::new());
        for (option, terms) in [&choice.right].into_iter().chain(&choice.rivals).enumerate() {
            for (i, clause) in clauses.iter().enumerate() {
                let places = terms.iter().flat_map(|term| clause.places(term));
                mentions.extend(places.map(|(at, length)| Mention { option, clause: i, at, length }));
            }
        }
        mentions.sort_by_key(|mention| (mention.clause, mention.at));
        Self { clauses, mentions }
    }

    fn clause(&self, mention: &Mention) -> &Clause {
        &self.clauses[mention.clause]
    }

    fn asserted(&self) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(|mention| self.clause(mention).asserts(mention.at))
    }

    /// Whether the right option is put forward only as one item of a list.
    fn only_lists_it(&self, asserted: &[&Mention]) -> bool {
        let is_listed = |i: usize| {
            let pairs = asserted[i.saturating_sub(1)..].windows(2).take(if i == 0 { 1 } else { 2 });
            pairs.into_iter().any(|pair| pair[0].option != pair[1].option && self.are_items(pair[0], pair[1]))
        };
        let mut rights = (0..asserted.len()).filter(|&i| asserted[i].option == 0).peekable();
        rights.peek().is_some() && rights.all(is_listed)
    }

    fn are_items(&self, a: &Mention, b: &Mention) -> bool {
        let (first, second) = (self.clause(a), self.clause(b));
        let (after, before) = (&first.words[a.at + a.length..], &second.words[..b.at]);
        let is_glue = |words: &[String]| words.iter().all(|word| GLUE.contains(&word.as_str()));
        if a.clause == b.clause {
            return is_glue(before.get(a.at + a.length..).unwrap_or_default());
        }
        let is_same_frame = first.words[..a.at] == *before && *after == second.words[b.at + b.length..];
        let runs_on = first.sentence == second.sentence && b.clause == a.clause + 1;
        is_same_frame || is_glue(after) && is_glue(before) && (runs_on || second.words.len() <= BARE)
    }
}
