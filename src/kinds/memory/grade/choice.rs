//! Which of several options a reply chooses.

use super::clauses::{Clause, clauses, marked_answers};
use crate::kinds::memory::check::Choice;

/// Options are numbered, and the right one comes first.
const RIGHT: usize = 0;
const HEDGES: &[&str] = &["maybe", "perhaps", "possibly", "might", "could", "either"];
const CONCLUSIONS: &[&str] = &["so", "therefore", "thus", "answer"];
/// All that may stand between two items of a list.
const LIST_FILLERS: &[&str] = &["or", "and", "the", "a", "an", "in", "at", "option", "ending"];

/// Whether the reply chooses the right option. None if it names that one and others, and is unclear.
pub fn chooses_right_option(choice: &Choice, text: &str) -> Option<bool> {
    let reply = Reply::read(choice, text);
    if reply.omits_or_denies_right_option() {
        return Some(false);
    }
    if sole_option(&reply.mentions) == Some(RIGHT) {
        return Some(true);
    }
    for marked in marked_answers(text) {
        if let Some(option) = sole_option(Reply::read(choice, &marked).asserted()) {
            return Some(option == RIGHT);
        }
    }
    if reply.hedges() || reply.only_lists_right_option() {
        return Some(false);
    }
    weigh_clauses(choice, &reply)
}

/// Decides a reply that names several options, by where it puts each.
fn weigh_clauses(choice: &Choice, reply: &Reply) -> Option<bool> {
    let cued = reply.option_beside(&choice.cues).or_else(|| reply.option_beside(CONCLUSIONS));
    // An answer most often comes first, and its explanation after.
    let first = reply.mentions.first()?;
    let leading = sole_option(reply.asserted().filter(|mention| mention.clause == first.clause));
    let chosen = cued.or(sole_option(reply.asserted())).or(leading)?;
    if chosen == RIGHT {
        return Some(true);
    }
    if leading == Some(RIGHT) {
        return None;
    }
    let opens_with_bare_rival = leading.is_some() && reply.clause_of(first).is_short();
    let right_is_afterthought = first.option != RIGHT && reply.asserted().all(|mention| mention.option != RIGHT);
    if cued.is_some() || opens_with_bare_rival || right_is_afterthought { Some(false) } else { None }
}

/// A place where a reply names an option.
struct Mention {
    option: usize,
    /// An index into the reply's clauses.
    clause: usize,
    /// The range of that clause's words.
    start: usize,
    end: usize,
}

/// The option that the mentions name, if they all name the same.
fn sole_option<'a>(mentions: impl IntoIterator<Item = &'a Mention>) -> Option<usize> {
    let mut mentions = mentions.into_iter();
    let option = mentions.next()?.option;
    mentions.all(|mention| mention.option == option).then_some(option)
}

struct Reply {
    clauses: Vec<Clause>,
    /// In the order of the text.
    mentions: Vec<Mention>,
}

impl Reply {
    fn read(choice: &Choice, text: &str) -> Self {
        let clauses = clauses(text);
        let mut mentions = Vec::new();
        for (option, terms) in std::iter::once(&choice.right).chain(&choice.rivals).enumerate() {
            for (index, clause) in clauses.iter().enumerate() {
                for range in terms.iter().flat_map(|term| clause.find(term)) {
                    mentions.push(Mention { option, clause: index, start: range.start, end: range.end });
                }
            }
        }
        mentions.sort_by_key(|mention| (mention.clause, mention.start));
        Self { clauses, mentions }
    }

    fn clause_of(&self, mention: &Mention) -> &Clause {
        &self.clauses[mention.clause]
    }

    /// The mentions that the reply puts forward.
    fn asserted(&self) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(|mention| self.clause_of(mention).asserts(mention.start))
    }

    /// The one option that is put forward in the clauses with any of these words.
    fn option_beside(&self, cues: &[impl AsRef<str>]) -> Option<usize> {
        sole_option(self.asserted().filter(|mention| self.clause_of(mention).has_any(cues)))
    }

    fn omits_or_denies_right_option(&self) -> bool {
        let mut right = self.mentions.iter().filter(|mention| mention.option == RIGHT);
        right.all(|mention| self.clause_of(mention).denies(mention.start))
    }

    /// Whether it offers a wrong option as a possibility.
    fn hedges(&self) -> bool {
        self.asserted().any(|mention| mention.option != RIGHT && self.clause_of(mention).has_any(HEDGES))
    }

    /// Whether the right option is put forward, but only as one item of a list.
    fn only_lists_right_option(&self) -> bool {
        let asserted: Vec<_> = self.asserted().collect();
        let mut is_put_forward = false;
        for (index, mention) in asserted.iter().enumerate() {
            if mention.option != RIGHT {
                continue;
            }
            let follows_item = index > 0 && self.are_list_items(asserted[index - 1], mention);
            let precedes_item = asserted.get(index + 1).is_some_and(|next| self.are_list_items(mention, next));
            if !follows_item && !precedes_item {
                return false;
            }
            is_put_forward = true;
        }
        is_put_forward
    }

    /// Whether two mentions, one after the other, are different items of one list.
    fn are_list_items(&self, a: &Mention, b: &Mention) -> bool {
        if a.option == b.option {
            return false;
        }
        let first = self.clause_of(a);
        let second = self.clause_of(b);
        if a.clause == b.clause {
            return is_list_filler(first.words.get(a.end..b.start).unwrap_or_default());
        }
        let after_a = &first.words[a.end..];
        let before_b = &second.words[..b.start];
        // As in "Your colour is green. Your colour is blue."
        let is_same_wording = first.words[..a.start] == *before_b && *after_a == second.words[b.end..];
        let runs_on = first.sentence == second.sentence && b.clause == a.clause + 1;
        is_same_wording || (is_list_filler(after_a) && is_list_filler(before_b) && (runs_on || second.is_short()))
    }
}

fn is_list_filler(words: &[String]) -> bool {
    words.iter().all(|word| LIST_FILLERS.contains(&word.as_str()))
}
