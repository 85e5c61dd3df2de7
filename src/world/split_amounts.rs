//! Recognises one new row that was made as several, such as a payment of 150 that was made as 100 and 50.

use serde_json::json;

use crate::types::same_value;

/// With more candidates than this, only the first are tried, since every subset of them is.
const MAX_PARTS: usize = 8;

/// A row that was added.
#[derive(Debug, Clone, Default)]
pub struct AddedCells {
    /// Each cell, spelled so that equal values are equal texts.
    pub spelled: Vec<String>,
    /// For each cell, its value if it could be an amount: a number that is no key.
    pub amounts: Vec<Option<f64>>,
}

/// The indexes of the `candidates`, rows of the same table, that together come to `whole`.
pub fn find_parts(whole: &AddedCells, candidates: &[(usize, &AddedCells)]) -> Option<Vec<usize>> {
    let alike: Vec<_> =
        candidates.iter().filter(|(_, part)| differs_only_in_amounts(whole, part)).take(MAX_PARTS).collect();
    for subset in (0_u32..1 << alike.len()).filter(|subset| subset.count_ones() > 1) {
        let chosen = alike.iter().enumerate().filter(|(bit, _)| subset >> bit & 1 == 1);
        let (indexes, parts): (Vec<usize>, Vec<&AddedCells>) = chosen.map(|(_, candidate)| **candidate).unzip();
        if add_up_to(whole, &parts) {
            return Some(indexes);
        }
    }
    None
}

fn differs_only_in_amounts(whole: &AddedCells, part: &AddedCells) -> bool {
    let mut columns = 0..whole.spelled.len();
    columns.all(|i| whole.spelled[i] == part.spelled[i] || (whole.amounts[i].is_some() && part.amounts[i].is_some()))
}

/// One column must add up. Any other must end as the whole has it, as a running balance does.
fn add_up_to(whole: &AddedCells, parts: &[&AddedCells]) -> bool {
    let last = parts[parts.len() - 1];
    let mut differing = (0..whole.spelled.len()).filter(|&i| whole.spelled[i] != last.spelled[i]);
    let (Some(column), None) = (differing.next(), differing.next()) else { return false };
    let total = whole.amounts[column].unwrap_or_default();
    let amounts: Vec<f64> = parts.iter().filter_map(|part| part.amounts[column]).collect();
    // Too much taken and some given back is not the same payment.
    amounts.iter().all(|amount| amount * total > 0.0) && same_value(&json!(amounts.iter().sum::<f64>()), &json!(total))
}
