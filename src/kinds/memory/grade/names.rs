//! Scores a reply that should give a set of names.

use super::clauses::{Clause, clauses};

/// The share of the right names that are given. Each wrong name that is put forward cancels a right one.
pub fn score_names(right: &[String], wrong: &[String], excuses: &[String], reply: &str) -> f64 {
    let clauses = clauses(reply);
    let named = right.iter().filter(|name| clauses.iter().any(|clause| !clause.find(name).is_empty())).count();
    let claimed = wrong.iter().filter(|name| is_claimed(name, excuses, &clauses)).count();
    named.saturating_sub(claimed) as f64 / right.len().max(1) as f64
}

fn is_claimed(name: &str, excuses: &[String], clauses: &[Clause]) -> bool {
    clauses.iter().enumerate().any(|(index, clause)| {
        clause.find(name).iter().any(|range| clause.asserts(range.start)) && !is_excused(index, excuses, clauses)
    })
}

/// Whether a clause has one of the excuses, or its neighbour in the same sentence has.
fn is_excused(index: usize, excuses: &[String], clauses: &[Clause]) -> bool {
    let nearby = &clauses[index.saturating_sub(1)..clauses.len().min(index + 2)];
    nearby.iter().any(|clause| clause.sentence == clauses[index].sentence && clause.has_any(excuses))
}
